// Takes the place of host_compiler.cpp and fiber.cpp, which need POSIX. The tests that need the emulator are skipped.
#include "base/error.h"
#include "emulator/fiber.h"
#include "emulator/host_compiler.h"

namespace litefuse::emulator {
namespace {

[[noreturn]] void refuse() { fail("the emulator does not run on this system"); }

}  // namespace

const std::string& host_compiler() {
  static const std::string none;
  return none;
}

std::string host_compiler_identity() { refuse(); }
std::string compile_for_host(const std::string& /*name*/, const std::string& /*text*/) { refuse(); }
HostLibrary load_host_library(const std::string& /*binary*/) { refuse(); }

struct Fiber::Contexts {};

Fiber::Fiber() : stack_(nullptr) {
  static_cast<void>(stack_);
  refuse();
}
Fiber::~Fiber() = default;
void Fiber::start(void (* /*function*/)()) { refuse(); }
void Fiber::resume() { refuse(); }
void Fiber::pause() { refuse(); }

}  // namespace litefuse::emulator

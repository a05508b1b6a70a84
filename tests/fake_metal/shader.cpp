#include "fake_metal/shader.h"

#include "base/error.h"
#include "runtime/exec/kernel_cache.h"

namespace litefuse::fake_metal {
namespace {

constexpr size_t kBufferSlots = 31;
constexpr size_t kTextureSlots = 128;

// Gives what comes before `mark`, and leaves what follows it.
std::string_view take_until(std::string_view& text, std::string_view mark) {
  const size_t end = text.find(mark);
  if (end == std::string_view::npos) fail("expected {}", mark);
  const std::string_view before = text.substr(0, end);
  text.remove_prefix(end + mark.size());
  return before;
}

size_t number_in(std::string_view attribute) {
  return std::stoul(std::string(attribute.substr(attribute.find('(') + 1)));
}

// Notes a parameter, and gives the argument that the entry point passes for it.
std::string add_parameter(Shader& shader, std::string_view declaration, std::string_view attribute) {
  if (attribute == "thread_index_in_threadgroup") return "thread";
  if (attribute == "threadgroup_position_in_grid") return "group";
  if (attribute == "threadgroup(0)") {
    shader.takes_shared_memory = true;
    return "emulator::Address{emulator::kSharedStart}";
  }
  const bool is_texture = attribute.starts_with("texture(");
  if (!is_texture && !attribute.starts_with("buffer(")) fail("unknown attribute {}", attribute);
  declaration.remove_prefix(declaration.find_first_not_of(", \n"));
  const Slot slot{is_texture, number_in(attribute), std::string(declaration.substr(0, declaration.rfind(' ')))};
  if (slot.index >= (is_texture ? kTextureSlots : kBufferSlots)) fail("{} is out of bounds", attribute);
  for (const Slot& other : shader.slots) {
    if (other.is_texture == is_texture && other.index == slot.index) fail("{} is taken twice", attribute);
  }
  shader.slots.push_back(slot);
  if (is_texture) return fmt::format("{{{}}}", shader.slots.size() - 1);
  return fmt::format("emulator::Address{{{} * emulator::kParameterSpacing}}", shader.slots.size());
}

std::string compile_with_cache(const std::string& name, const std::string& text) {
  static const std::string identity = emulator::host_compiler_identity();
  const KernelCache cache(user_cache_folder());
  if (const auto stored = cache.find(identity + text)) return *stored;
  std::string binary = emulator::compile_for_host(name, text);
  cache.store(identity + text, binary);
  return binary;
}

}  // namespace

Shader compile_shader(const std::string& source) {
  Shader shader;
  std::string_view rest = source;
  const std::string_view preamble = take_until(rest, "kernel void ");
  if (const size_t limit = preamble.find("[[max_total_threads_per_threadgroup("); limit != std::string_view::npos) {
    shader.max_threads = number_in(preamble.substr(limit));
  }
  shader.name = take_until(rest, "(");
  std::string arguments;
  while (!rest.starts_with(')')) {
    const std::string_view declaration = take_until(rest, " [[");
    if (!arguments.empty()) arguments += ", ";
    arguments += add_parameter(shader, declaration, take_until(rest, "]]"));
  }
  constexpr std::string_view kProgram = R"(#line 1 "{0}.metal"
{1}
extern "C" __attribute__((visibility("default")))
void emulator_entry(const emulator::Services* services, unsigned group, unsigned thread) {{
  emulator::services = services;
  ::{0}({2});
}})";
  shader.library = emulator::load_host_library(
      compile_with_cache(shader.name, fmt::format(kProgram, shader.name, source, arguments)));
  return shader;
}

}  // namespace litefuse::fake_metal

#include <array>
#include <locale>
#include <sstream>
#include <utility>
#include <variant>

#include "base/error.h"
#include "base/interrupt.h"
#include "litefuse/litefuse.h"
#include "runtime/exec/kernel_cache.h"
#include "runtime/settings.h"

namespace litefuse {
namespace {

using Field = std::variant<std::string Options::*, int64_t Options::*, double Options::*>;

constexpr std::array<std::string_view, 7> kKeys = {"backend", "device", "precision",   "batch",
                                                   "storage", "tune",   "tune_seconds"};
constexpr std::array<Field, kKeys.size()> kFields = {&Options::backend,     &Options::device,  &Options::precision,
                                                     &Options::batch,       &Options::storage, &Options::tune,
                                                     &Options::tune_seconds};

bool parse(const std::string& text, std::string& field) {
  field = text;
  return true;
}

template <typename Number>
bool parse(const std::string& text, Number& field) {
  std::istringstream in(text);
  in.imbue(std::locale::classic());
  Number number{};
  if (!(in >> number) || !in.eof()) return false;
  field = number;
  return true;
}

}  // namespace

void Options::set(const std::string& key, const std::string& value) {
  const Field field = kFields.at(find_choice("option", key, kKeys));
  if (!std::visit([&](auto member) { return parse(value, this->*member); }, field)) {
    reject("option {} is \"{}\", which is not a valid number", key, value);
  }
}

void set_cache_folder(const std::string& folder) { choose_cache_folder(folder); }

InterruptScope::InterruptScope(std::function<void()> check)
    : check_(std::move(check)), outer_(exchange_interrupt_check(&check_)) {}

InterruptScope::~InterruptScope() { exchange_interrupt_check(outer_); }

}  // namespace litefuse

#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace litefuse::lowering {

// A custom op's options by name: a FlexBuffer map, or for a Flex op the attributes of a TensorFlow node.
// Bools count as numbers. Everything here throws an InputError for bytes or values that do not fit.
class CustomOptions {
 public:
  explicit CustomOptions(const std::vector<uint8_t>& bytes);

  // Without a fallback, the option must be present.
  double number(std::string_view key, std::optional<double> fallback = std::nullopt) const;
  int32_t integer(std::string_view key, std::optional<int32_t> fallback = std::nullopt) const;
  std::vector<int64_t> integers(std::string_view key, size_t count) const;
  std::string text(std::string_view key, const std::optional<std::string>& fallback = std::nullopt) const;

 private:
  struct Value {
    std::vector<double> numbers;
    std::optional<std::string> text;
  };

  void read_node(std::span<const uint8_t> node);
  const Value* find(std::string_view key, bool is_required) const;

  std::map<std::string, Value, std::less<>> values_;
};

}  // namespace litefuse::lowering

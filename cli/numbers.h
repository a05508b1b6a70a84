#pragma once

#include <cstddef>
#include <span>
#include <string_view>
#include <vector>

#include "tensor/element_type.h"

// Elements of any real type, as doubles.
namespace litefuse::cli {

// `type` is NumPy's name. Throws an InputError if it is no real type.
std::vector<double> to_doubles(std::string_view type, std::span<const std::byte> bytes);

// Throws an InputError if a value is beyond the type. For an integer type, the values must be integers.
std::vector<std::byte> from_doubles(ElementType type, const std::vector<double>& values);

struct Bounds {
  double lowest;
  double highest;
};

// For int64, the integers that a double holds exactly.
Bounds bounds_of(ElementType type);

}  // namespace litefuse::cli

#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "tensor/element_type.h"
#include "tensor/shape.h"

// NumPy's files.
namespace litefuse::cli {

struct Array {
  std::string type;  // NumPy's name, as in "float32".
  Shape shape;
  std::string data;  // Row-major and little-endian.
};

struct NamedFile {
  std::string name;
  std::string contents;
};

// Takes numbers and bools, in either order of axes and bytes. Throws an InputError.
Array parse_npy(std::string_view file);

// What comes before the data in a .npy file.
std::string npy_header(std::string_view type_name, ElementType stored, const Shape& shape);

// An uncompressed zip file, which is a .npz if the members are .npy files.
std::string zip_archive(const std::vector<NamedFile>& members);

// The members of a zip file, which other data may precede. Throws an InputError.
std::vector<NamedFile> unzip(std::string_view file);

// The low `count` bytes of `value`, little-endian.
inline std::string little_endian(uint64_t value, size_t count) {
  std::string bytes;
  for (size_t i = 0; i < count; ++i) bytes.push_back(static_cast<char>(value >> (8 * i)));
  return bytes;
}

// Of at most 8 bytes.
inline uint64_t read_little_endian(std::string_view bytes) {
  uint64_t value = 0;
  for (size_t i = bytes.size(); i-- > 0;) value = value * 256 + static_cast<uint8_t>(bytes[i]);
  return value;
}

}  // namespace litefuse::cli

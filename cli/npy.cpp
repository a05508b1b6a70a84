#include <algorithm>
#include <array>
#include <charconv>
#include <string_view>

#include "arrays.h"
#include "base/error.h"
#include "base/text.h"
#include "graph/infer.h"

namespace litefuse::cli {
namespace {

constexpr std::string_view kMagic = "\x93NUMPY";

// NumPy's letter for each kind of type, and how the types' names begin.
constexpr std::array<std::pair<char, std::string_view>, 5> kKinds = {
    {{'f', "float"}, {'i', "int"}, {'u', "uint"}, {'c', "complex"}, {'b', "bool"}}};

// The header is a Python dictionary. Gives the rest of it from this key's value on.
std::string_view value_of(std::string_view header, std::string_view key) {
  const size_t colon = header.find(':', header.find(key));
  const size_t start = colon == std::string_view::npos ? colon : header.find_first_not_of(' ', colon + 1);
  if (start == std::string_view::npos) reject("its header lacks \"{}\"", key);
  return header.substr(start);
}

Shape parse_shape(std::string_view text) {
  if (!text.starts_with('(')) reject("its shape is damaged");
  text.remove_prefix(1);
  Shape shape;
  while (true) {
    text.remove_prefix(std::min(text.find_first_not_of(", L"), text.size()));
    if (text.starts_with(')')) break;
    const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), shape.emplace_back());
    if (error != std::errc()) reject("its shape is damaged");
    text.remove_prefix(end - text.data());
  }
  check_shape(shape);
  return shape;
}

struct Element {
  std::string name;
  int64_t bytes = 0;
  bool big_endian = false;
};

// As in '<f4'.
Element parse_element(std::string_view text) {
  const auto* kind = std::find_if(kKinds.begin(), kKinds.end(),
                                  [&](const auto& entry) { return text.size() > 3 && entry.first == text[2]; });
  uint8_t bytes = 0;
  if (kind != kKinds.end()) std::from_chars(&text[3], text.data() + text.size(), bytes);
  if (bytes == 0 || (kind->first == 'b' && bytes != 1) || (kind->first == 'c' && bytes % 2 != 0))
    reject("its type is {}, not a number", text.substr(0, text.find(',')));
  return {kind->first == 'b' ? "bool" : fmt::format("{}{}", kind->second, 8 * bytes), bytes, text[1] == '>'};
}

std::string to_row_major(const std::string& data, const Shape& shape, int64_t element_bytes) {
  const std::vector<int64_t> strides = dense_strides(shape);
  std::string result(data.size(), '\0');
  const int64_t count = element_count(shape);
  for (int64_t from = 0; from < count; ++from) {
    int64_t to = 0;
    int64_t rest = from;
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      to += rest % shape[axis] * strides[axis];
      rest /= shape[axis];
    }
    std::copy_n(&data[from * element_bytes], element_bytes, &result[to * element_bytes]);
  }
  return result;
}

}  // namespace

Array parse_npy(std::string_view file) {
  if (!file.starts_with(kMagic) || file.size() < 12) {
    reject("it is not a .npy file, nor a .npz, PNG or JPEG file; {}",
           file.empty() ? "it is empty" : "it begins with " + quote_first_bytes(file));
  }
  if (file[6] < 1 || file[6] > 3) reject("it has the unknown .npy version {}", static_cast<int>(file[6]));
  const size_t header_start = file[6] == 1 ? 10 : 12;
  const size_t header_size = read_little_endian(file.substr(8, header_start - 8));
  if (header_size > file.size() - header_start) reject("it ends inside its header");
  const std::string_view header = file.substr(header_start, header_size);

  const Element element = parse_element(value_of(header, "descr"));
  Array array{element.name, parse_shape(value_of(header, "shape")),
              std::string(file.substr(header_start + header_size))};
  const int64_t bytes = element_count(array.shape) * element.bytes;
  if (array.data.size() != static_cast<size_t>(bytes)) {
    reject("{} {} takes {} bytes, but it has {}", array.type, to_string(array.shape), bytes, array.data.size());
  }
  if (element.big_endian) {
    const int64_t part = element.name.starts_with("complex") ? element.bytes / 2 : element.bytes;
    for (auto at = array.data.begin(); at != array.data.end(); at += part) std::reverse(at, at + part);
  }
  if (value_of(header, "fortran_order").starts_with("True"))
    array.data = to_row_major(array.data, array.shape, element.bytes);
  return array;
}

std::string npy_header(std::string_view type_name, ElementType stored, const Shape& shape) {
  std::string extents;
  for (const int64_t extent : shape) extents += fmt::format("{}, ", extent);
  const char kind = type_name == "bfloat16" ? 'V' : type_name[0];  // As NumPy saves ml_dtypes' arrays.
  std::string text =
      fmt::format("{{'descr': '<{}{}', 'fortran_order': False, 'shape': ({})}}", kind, byte_size(stored), extents);
  text.append(63 - (10 + text.size()) % 64, ' ').push_back('\n');  // The data begins at a multiple of 64.
  return std::string(kMagic) + little_endian(1, 2) + little_endian(text.size(), 2) + text;
}

}  // namespace litefuse::cli

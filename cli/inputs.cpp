// Gives each of a model's inputs its value from the --input files.
#include <algorithm>
#include <charconv>
#include <filesystem>
#include <optional>

#include "base/error.h"
#include "base/files.h"
#include "base/os.h"
#include "commands.h"
#include "conversion.h"
#include "tensors.h"

namespace litefuse::cli {
namespace {

// A file, or a member of a .npz file.
struct Source {
  std::string label;
  std::string contents;
  std::optional<size_t> input;  // Empty if only its position in the order tells.
};

// The inputs' names in the signature, and then their tensors' names.
std::vector<std::pair<std::string, size_t>> input_names(const Session& session) {
  std::vector<std::pair<std::string, size_t>> names;
  const std::vector<TensorInfo> inputs = session.inputs();
  names.reserve(2 * inputs.size());
  for (size_t i = 0; i < inputs.size(); ++i) names.emplace_back(inputs[i].name, i);
  for (size_t i = 0; i < inputs.size(); ++i) names.emplace_back(details_of(session, inputs[i]).name, i);
  return names;
}

// Names and paths may both hold '=', so this looks for the names that the model has. The label is the path.
Source split_name(const Session& session, const std::string& argument) {
  for (const auto& [name, input] : input_names(session)) {
    if (argument.starts_with(name + '=')) return {argument.substr(name.size() + 1), "", input};
  }
  std::error_code ignored;
  if (const size_t equals = argument.find('=');
      equals != std::string::npos && !std::filesystem::exists(os::native_path(argument), ignored)) {
    reject("{} has no input \"{}\"; its inputs are:{}", session.model().source(), argument.substr(0, equals),
           list_tensors(session, session.inputs()));
  }
  return {argument};
}

// The members that bear the names of inputs; else the only one; else those that np.savez numbered, in order.
std::vector<Source> members_of(const Session& session, const Source& archive) {
  std::vector<NamedFile> members = unzip(archive.contents);
  const auto source = [&](NamedFile& member, std::optional<size_t> input) {
    return Source{fmt::format("{} in {}", member.name, archive.label), std::move(member.contents), input};
  };
  const auto names = input_names(session);
  std::vector<Source> sources;
  std::string listed;
  bool numbered = !archive.input;
  for (size_t i = 0; i < members.size(); ++i) {
    listed += (i == 0 ? "" : ", ") + members[i].name;
    numbered = numbered && members[i].name == fmt::format("arr_{}.npy", i);
    for (const auto& [name, input] : names) {
      if (members[i].name != name + ".npy") continue;
      if (archive.input.value_or(input) == input) sources.push_back(source(members[i], input));
      break;
    }
  }
  if (!sources.empty()) return sources;
  if (members.size() != 1 && !numbered) {
    reject("it is unclear which of its arrays ({}) is for which input:{}", listed,
           list_tensors(session, session.inputs()));
  }
  for (NamedFile& member : members) sources.push_back(source(member, archive.input));
  return sources;
}

template <typename Work>
auto blaming(const Source& source, const Work& work) {
  try {
    return work();
  } catch (const InputError& error) {
    reject("cannot use {}: {}", source.label, error.what());
  }
}

// One for each of the model's inputs.
std::vector<Source> find_sources(const Request& request, const Session& session) {
  std::vector<Source> given;
  for (const std::string& argument : request.inputs) {
    Source file = split_name(session, argument);
    file.contents = read_whole_file(file.label);
    protect(file.label, request.output);
    protect(file.label, mask_path(request, session));
    if (!file.contents.starts_with("PK")) {
      given.push_back(std::move(file));
      continue;
    }
    for (Source& member : blaming(file, [&] { return members_of(session, file); })) given.push_back(std::move(member));
  }
  std::vector<Source> sources(session.inputs().size());
  for (Source& source : given) {
    if (!source.input) continue;
    if (sources[*source.input].input) reject("input \"{}\" is given twice", session.inputs()[*source.input].name);
    std::swap(sources[*source.input].contents, source.contents);
    sources[*source.input].label = source.label;
    sources[*source.input].input = source.input;
  }
  if (given.size() != sources.size()) {
    reject("{} needs one --input for each of its inputs, but got {}:{}", session.model().source(), given.size(),
           list_tensors(session, session.inputs()));
  }
  auto gap = sources.begin();
  for (Source& source : given) {
    if (source.input) continue;
    while (gap->input) ++gap;
    *gap++ = std::move(source);
  }
  return sources;
}

Scaling asked_scaling(const Request& request) {
  if (request.range.empty()) return {request.mean, request.deviation};
  if (request.range.size() != 2) reject("--range takes two numbers, as in 0,1");
  const double deviation = 255 / (request.range[1] - request.range[0]);
  return {{-request.range[0] * deviation}, {deviation}};
}

}  // namespace

Shape parse_shape(const std::string& text) {
  Shape shape;
  const char* const end = text.data() + text.size();
  for (const char* at = text.data();; ++at) {
    const auto [next, error] = std::from_chars(at, end, shape.emplace_back());
    if (error != std::errc() || (next != end && *next != ','))
      reject("\"{}\" is not a shape such as 1,224,224,3", text);
    if (next == end) return shape;
    at = next;
  }
}

void apply_named_shapes(const Request& request, Session& session) {
  std::vector<Source> given;
  std::vector<bool> is_taken(session.inputs().size());
  for (const std::string& argument : request.named_shapes) {
    const Source& shape = given.emplace_back(split_name(session, argument));
    if (!shape.input) continue;
    if (is_taken[*shape.input]) reject("input \"{}\" is given two shapes", session.inputs()[*shape.input].name);
    is_taken[*shape.input] = true;
  }
  if (given.size() > is_taken.size()) reject("--shape gives {} shapes for {} inputs", given.size(), is_taken.size());
  for (const Source& shape : given) {
    const size_t input = shape.input.value_or(std::find(is_taken.begin(), is_taken.end(), false) - is_taken.begin());
    is_taken[input] = true;
    session.resize_input(input, parse_shape(shape.label));
  }
}

Inputs read_inputs(const Request& request, Session& session) {
  const Scaling scaling = asked_scaling(request);
  Inputs inputs;
  for (const Source& source : find_sources(request, session)) {
    const size_t input = inputs.values.size();
    inputs.values.push_back(blaming(source, [&] {
      if (!is_picture(source.contents)) return convert_array(session, input, parse_npy(source.contents));
      const Picture picture = decode_picture(source.contents);
      inputs.picture_bits = std::max(inputs.picture_bits, picture.bits);
      return convert_picture(session, input, picture, scaling);
    }));
  }
  if (inputs.picture_bits == 0 && !scaling.mean.empty())
    reject("--range, --mean and --std scale pictures, but no input is one");
  return inputs;
}

diagnostics::Inputs given_or_random_inputs(const Request& request, Session& session) {
  return request.inputs.empty() ? diagnostics::random_inputs(session) : read_inputs(request, session).values;
}

}  // namespace litefuse::cli

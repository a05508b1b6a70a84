// What web/src/worker.ts calls. web/src/plan.ts declares the objects that come in and go out.
#include <emscripten/bind.h>
#include <emscripten/val.h>
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <new>
#include <utility>

#include "base/text.h"
#include "compiler/compile.h"
#include "device/submissions.h"
#include "litert/file/read.h"
#include "litert/lower/lower.h"
#include "print/dialects.h"
#include "runtime/exec/probes.h"
#include "runtime/model_file.h"
#include "runtime/settings.h"
#include "target/webgpu.h"

namespace litefuse::web {
namespace {

using emscripten::val;

val object_of(std::initializer_list<std::pair<const char*, val>> fields) {
  val object = val::object();
  for (const auto& [key, value] : fields) object.set(key, value);
  return object;
}

template <typename Items, typename Convert>
val list_of(const Items& items, const Convert& convert) {
  val list = val::array();
  for (const auto& item : items) list.call<void>("push", convert(item));
  return list;
}

// An int64_t would become a BigInt.
val number(int64_t value) { return val(static_cast<double>(value)); }
int64_t integer_of(const val& value) { return static_cast<int64_t>(value.as<double>()); }

// In pieces, so that deferred weights are never whole in WebAssembly's memory.
val copy_out(const Bytes& bytes, int64_t size) {
  const val array = val::global("Uint8Array").new_(number(size));
  int64_t offset = 0;
  bytes.any_piece([&](const Bytes& piece) {
    array.call<void>("set", emscripten::typed_memory_view(piece.size(), piece.as<uint8_t>().data()), number(offset));
    offset += static_cast<int64_t>(piece.size());
    return false;
  });
  return array;
}

Bytes copy_in(const val& array) {
  std::vector<uint8_t> bytes(array["length"].as<size_t>());
  val(emscripten::typed_memory_view(bytes.size(), bytes.data())).call<void>("set", array);
  return Bytes::of(std::move(bytes));
}

Target target_of(const val& facts) {
  return describe_webgpu({.name = facts["name"].as<std::string>(),
                          .vendor = facts["vendor"].as<std::string>(),
                          .is_cpu = facts["isCpu"].as<bool>(),
                          .is_discrete = facts["isDiscrete"].as<bool>(),
                          .has_f16 = facts["hasF16"].as<bool>(),
                          .min_subgroup_size = facts["minSubgroupSize"].as<int>(),
                          .max_subgroup_size = facts["maxSubgroupSize"].as<int>(),
                          .max_workgroup_threads = integer_of(facts["maxWorkgroupThreads"]),
                          .max_shared_bytes = integer_of(facts["maxSharedBytes"]),
                          .max_buffers = integer_of(facts["maxBuffers"]),
                          .max_binding_bytes = integer_of(facts["maxBindingBytes"])});
}

val describe_program(const Program& program, const Target& target) {
  const auto allocation = [](const Allocation& each) {
    return object_of({{"bytes", number(each.bytes)},
                      {"contents", each.contents.size() > 0 ? copy_out(each.contents, each.bytes) : val::null()}});
  };
  const auto kernel = [&](const ir::Kernel& each) {
    return object_of({{"name", val(each.name)},
                      {"code", val(print::print_wgsl(each, target))},
                      {"workgroups", number(each.workgroups)},
                      {"writes", list_of(each.parameters, [](const ir::Parameter& p) { return val(p.written); })}});
  };
  const auto binding = [](const Argument& each) {
    return object_of(
        {{"allocation", val(each.allocation)}, {"offset", number(each.offset)}, {"bytes", number(each.bytes)}});
  };
  const auto dispatch = [&](const LaunchPart& part) {
    const Dispatch& each = program.dispatches[part.launch];
    return object_of({{"kernel", val(each.kernel)}, {"bindings", list_of(each.arguments, binding)}});
  };
  std::vector<Launch> launches;
  for (const Dispatch& each : program.dispatches)
    launches.push_back({.workgroups = program.kernels[each.kernel].workgroups, .flops = each.flops});
  const auto submission = [&](const Submission& parts) { return list_of(parts, dispatch); };
  return object_of({{"allocations", list_of(program.allocations, allocation)},
                    {"kernels", list_of(program.kernels, kernel)},
                    {"submissions", list_of(split_between_launches(launches, target), submission)},
                    {"inputs", list_of(program.inputs, number)},
                    {"outputs", list_of(program.outputs, number)}});
}

int subgraph_of(const model::Model& model, const val& key) {
  if (key.isUndefined()) return 0;
  std::vector<std::string> known;
  for (const model::Signature& signature : model.signatures) {
    if (signature.key == key.as<std::string>()) return signature.subgraph;
    known.push_back(fmt::format("\"{}\"", signature.key));
  }
  if (known.empty()) reject("the model has no signatures");
  reject("the model has no signature \"{}\", only {}", key.as<std::string>(), fmt::join(known, ", "));
}

std::vector<Shape> shapes_of(const val& lists) {
  std::vector<Shape> shapes;
  if (lists.isUndefined()) return shapes;
  for (const val& list : emscripten::vecFromJSArray<val>(lists)) {
    Shape& shape = shapes.emplace_back();
    for (const val& extent : emscripten::vecFromJSArray<val>(list)) shape.push_back(integer_of(extent));
  }
  return shapes;
}

// `ids` name the graph's tensors for those of the file, and may go on beyond them.
val describe_tensors(const model::Subgraph& subgraph, const std::vector<IoTensor>& tensors, const Graph& graph,
                     const std::vector<TensorId>& ids) {
  size_t next = 0;
  return list_of(tensors, [&](const IoTensor& io) {
    const model::Tensor& declared = subgraph.tensors[io.tensor];
    const Shape& shape = graph.shape(ids.at(next++));
    const bool has_scale = declared.quantization.scales.size() == 1;
    return object_of({{"name", val(io.key)},
                      {"type", val(declared.type_name)},
                      {"shape", list_of(shape, number)},
                      {"byteLength", number(element_count(shape) * byte_size(io.type))},
                      {"scale", val(has_scale ? declared.quantization.scales[0] : 0.0F)},
                      {"zeroPoint", number(has_scale ? declared.quantization.zero_points.at(0) : 0)}});
  });
}

val compile_model(const val& job) {
  const Target target = judge_probe(target_of(job["device"]), copy_in(job["probe"]).as<std::byte>());
  const val options = job["options"];
  const Settings settings =
      resolve({.precision = options["precision"].as<std::string>(), .batch = integer_of(options["batch"])});
  const std::string source = job["source"].as<std::string>();
  const std::shared_ptr<const ModelFile> file = make_model_file(read_tflite(copy_in(job["model"]), source), source);
  return file->blaming_file([&] {
    const int index = subgraph_of(file->model, options["signature"]);
    const auto [inputs, outputs] = checked_ports(*file, index);
    std::optional<WholeGraph> whole =
        lower_whole(lowering::Outline(file->model), {index, shapes_of(options["inputShapes"]), settings.batch});
    if (!whole) {
      reject(
          "it has state, an empty tensor, control flow that depends on data, or an op that runs on the host, none of "
          "which litefuse runs in a browser");
    }
    Graph& graph = whole->graph;
    const model::Subgraph& subgraph = file->model.subgraphs[index];
    size_t next = outputs.size();
    const auto fault = [&](const std::string& message) {
      const int64_t words = element_count(graph.shape(graph.outputs.at(next++)));
      return object_of({{"message", val(printable(message))}, {"words", number(words)}});
    };
    const bool lacks_f16 = settings.compile.precision == Precision::kF16 && !target.half_arithmetic;
    val plan = object_of({
        {"inputs", describe_tensors(subgraph, inputs, graph, graph.inputs)},
        {"outputs", describe_tensors(subgraph, outputs, graph, graph.outputs)},
        {"faults", list_of(graph.faults, fault)},
        {"precision", val(std::string(name(lacks_f16 ? Precision::kF32F16 : settings.compile.precision)))},
    });
    plan.set("program", describe_program(compile(std::move(graph), target, settings.compile), target));
    return plan;
  });
}

val compile_probe(const val& device) {
  const Target target = target_of(device);
  ProbeLaunch probe = prepare_probe(target);
  const auto input_bytes = static_cast<int64_t>(probe.input.size());
  const auto output_bytes = static_cast<int64_t>(probe.output_bytes);
  const Program program{
      .allocations = {{MemoryKind::kConstant, input_bytes, probe.input}, {MemoryKind::kOutput, output_bytes}},
      .outputs = {1},
      .kernels = {std::move(probe.kernel)},
      .dispatches = {{.arguments = {{0, 0, input_bytes}, {1, 0, output_bytes}}}}};
  return describe_program(program, target);
}

template <val (*Work)(const val&)>
val answer(const val& question) {
  const auto failure = [](const char* code, const char* message) {
    return object_of({{"code", val(code)}, {"message", val(printable(message))}});
  };
  try {
    return object_of({{"value", Work(question)}});
  } catch (const InputError& error) {
    return failure("input", error.what());
  } catch (const RunError& error) {
    return failure("device", error.what());
  } catch (const std::bad_alloc&) {
    return failure("device", "the compiler ran out of memory");
  } catch (const std::exception& error) {
    return failure("internal", error.what());
  }
}

}  // namespace

EMSCRIPTEN_BINDINGS(litefuse) {
  emscripten::function("compileProbe", answer<compile_probe>);
  emscripten::function("compileModel", answer<compile_model>);
}

}  // namespace litefuse::web

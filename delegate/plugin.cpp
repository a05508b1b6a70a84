// LiteRT's external delegate: the two functions that it loads, and the node that runs each claimed partition.

#include "api/front_ends.h"
#include "base/error.h"
#include "base/library.h"
#include "base/os.h"
#include "base/text.h"
#include "claim.h"
#include "litefuse/litefuse.h"

namespace litefuse::delegate {
namespace {

struct Plugin {
  host::Delegate delegate;
  Options options;  // They name one device.
};

class PartitionRunner {
 public:
  PartitionRunner(Excerpt excerpt, const Plugin& plugin)
      : model_(make_model(std::move(excerpt.model), "the delegated ops")),
        options_(plugin.options),
        inputs_(std::move(excerpt.inputs)),
        outputs_(std::move(excerpt.outputs)) {}

  // The host calls this when shapes may have changed, which is before every run if they depend on data. It never does
  // for the decomposition of a claimed composite, so the device is opened only here.
  void prepare(host::Context& context) {
    if (!session_) session_ = std::make_unique<Session>(Session::deferred(DeviceContext(options_), model_, options_));
    const std::vector<TensorInfo> inputs = session_->inputs();
    for (size_t i = 0; i < inputs_.size(); ++i) {
      const host::Tensor& tensor = context.tensors[inputs_[i]];
      if (element_type(tensor) != litefuse::element_type(inputs[i].type))
        fail("LiteRT changed the type of tensor {}", inputs_[i]);
      session_->resize_input(i, shape_of(tensor));
    }
    session_->prepare();
    const std::vector<TensorInfo> outputs = session_->outputs();
    for (size_t i = 0; i < outputs_.size(); ++i) {
      host::Ints* shape = host::make_ints(outputs[i].shape).release();
      check(context.resize_tensor(&context, &context.tensors[outputs_[i]], shape), "resize an output");
    }
  }

  void invoke(host::Context& context) {
    ensure(session_ != nullptr, "LiteRT runs a node that it has not prepared");
    for (size_t i = 0; i < inputs_.size(); ++i) session_->set_input(i, memory_of(context.tensors[inputs_[i]]));
    session_->run();
    for (size_t i = 0; i < outputs_.size(); ++i) session_->get_output(i, memory_of(context.tensors[outputs_[i]]));
  }

 private:
  static std::span<std::byte> memory_of(const host::Tensor& tensor) {
    return {tensor.data, tensor.data == nullptr ? 0 : tensor.bytes};
  }

  Model model_;
  Options options_;
  std::unique_ptr<Session> session_;
  std::vector<int> inputs_;
  std::vector<int> outputs_;
};

// No exception may reach the host.
template <typename Work>
host::Status reporting(host::Context* context, const Work& work) noexcept {
  try {
    work();
    return host::Status::kOk;
  } catch (const std::exception& error) {
    context->report_error(context, "litefuse: %s", printable(error.what()).c_str());
    return host::Status::kError;
  }
}

// The host makes the nodes from within replace_nodes, and passes no data of ours that is not shared between threads.
thread_local const Claim* current_claim = nullptr;

void* make_node(host::Context* context, const char* buffer, size_t /*length*/) {
  PartitionRunner* runner = nullptr;
  reporting(context, [&] {
    const auto& partition = *reinterpret_cast<const host::Partition*>(buffer);
    ensure(current_claim != nullptr, "a node is made outside of a claim");
    runner = new PartitionRunner(current_claim->excerpt(partition), *static_cast<Plugin*>(partition.delegate->data));
  });
  return runner;
}

template <void (PartitionRunner::*Step)(host::Context&)>
host::Status take_step(host::Context* context, host::Node* node) {
  auto* runner = static_cast<PartitionRunner*>(node->user_data);
  return runner == nullptr ? host::Status::kError : reporting(context, [&] { (runner->*Step)(*context); });
}

host::Status claim_ops(host::Context* context, host::Delegate* delegate) {
  constexpr host::Registration kNode = {
      .init = make_node,
      .free = [](host::Context*, void* runner) { delete static_cast<PartitionRunner*>(runner); },
      .prepare = take_step<&PartitionRunner::prepare>,
      .invoke = take_step<&PartitionRunner::invoke>,
      .builtin_code = host::kDelegateOp,
      .custom_name = "litefuse",
      .version = 1};
  return reporting(context, [&] {
    const Claim claim(*context);
    if (const std::string rest = claim.describe_rest(); !rest.empty())
      fmt::print(stderr, "litefuse: {}\n", printable(rest));
    const auto nodes = host::make_ints(claim.nodes());
    current_claim = &claim;
    const host::Status status = context->replace_nodes(context, kNode, nodes.get(), delegate);
    current_claim = nullptr;
    check(status, "hand over its ops");
  });
}

// In a Python package, the library lies beside the one that pip's NVRTC is in.
void look_in_own_package_folder() {
  const auto self = os::library_containing(reinterpret_cast<void*>(claim_ops));
  if (!self) return;
  const std::string folder = os::path_string(os::native_path(*self).parent_path().parent_path());
  if (folder.ends_with("-packages")) set_package_folders({folder});
}

host::Delegate* create(std::span<char* const> keys, char* const* values) {
  look_in_own_package_folder();
  Options options;
  for (size_t i = 0; i < keys.size(); ++i) {
    if (std::string_view(keys[i]) == "cache_dir") {
      set_cache_folder(values[i]);
    } else {
      options.set(keys[i], values[i]);
    }
  }
  if (options.batch != 1) reject("the delegate takes no batch; resize the interpreter's inputs");
  auto plugin = std::make_unique<Plugin>();
  const DeviceInfo device = find_device(options);
  options.backend = device.backend;
  options.device = std::to_string(device.index);
  plugin->options = options;
  plugin->delegate = {.data = plugin.get(), .prepare = claim_ops, .flags = host::kAllowDynamicTensors};
  return &plugin.release()->delegate;
}

}  // namespace
}  // namespace litefuse::delegate

extern "C" litefuse::host::Delegate* tflite_plugin_create_delegate(char** keys, char** values, size_t count,
                                                                   void (*report_error)(const char*)) {
  try {
    // LiteRT's Python passes the count as an int, which leaves the upper half undefined.
    return litefuse::delegate::create({keys, static_cast<uint32_t>(count)}, values);
  } catch (const std::exception& error) {
    const std::string message = "litefuse: " + litefuse::printable(error.what());
    if (report_error != nullptr) {
      report_error(message.c_str());
    } else {
      fmt::print(stderr, "{}\n", message);
    }
    return nullptr;
  }
}

extern "C" void tflite_plugin_destroy_delegate(litefuse::host::Delegate* delegate) {
  if (delegate != nullptr) delete static_cast<litefuse::delegate::Plugin*>(delegate->data);
}

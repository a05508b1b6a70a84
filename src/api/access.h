#pragma once

#include <memory>
#include <vector>

#include "litefuse/litefuse.h"
#include "runtime/engine.h"

namespace litefuse {

// The way from the public classes to what they hold, and back. Only src/api uses it.
struct ApiAccess {
  static const std::shared_ptr<const ModelFile>& file(const Model& model) { return model.file_; }
  static const std::shared_ptr<OpenDevice>& device(const DeviceContext& context) { return context.device_; }
  static const std::shared_ptr<CallerBuffer>& buffer(const TensorBuffer& buffer) { return buffer.buffer_; }
  static Engine& engine(const Session& session) { return *session.engine_; }

  static Model model(std::shared_ptr<const ModelFile> file) { return Model(std::move(file)); }
  static DeviceContext context(std::shared_ptr<OpenDevice> device) { return DeviceContext(std::move(device)); }
};

DeviceInfo describe(const FoundDevice& device);
std::vector<TensorInfo> describe(const Engine& engine, const std::vector<IoTensor>& tensors);

}  // namespace litefuse

#include "backends/webgpu/pipeline.h"

#include <vector>

namespace litefuse::webgpu {
namespace {

// wgpu-native has the subgroup functions, but refuses the standard's line of directives for them.
std::string code_for_library(std::string code) {
  const size_t line = code.find("enable subgroups;");
  if (wgpu().is_wgpu_native && line != std::string::npos) code.erase(line, code.find('\n', line) - line);
  return code;
}

Owned<WGPUBindGroupLayout> create_bindings(const Context& context, const KernelSource& source) {
  std::vector<WGPUBindGroupLayoutEntry> entries;
  entries.reserve(source.parameters.size());
  for (const ir::Parameter& parameter : source.parameters) {
    const auto type = parameter.written ? WGPUBufferBindingType_Storage : WGPUBufferBindingType_ReadOnlyStorage;
    // With a least size here, no dispatch has to check it.
    entries.push_back({.binding = static_cast<uint32_t>(entries.size()),
                       .visibility = WGPUShaderStage_Compute,
                       .buffer = {.type = type, .minBindingSize = 16}});
  }
  const WGPUBindGroupLayoutDescriptor descriptor{.entryCount = entries.size(), .entries = entries.data()};
  return Owned(wgpu().DeviceCreateBindGroupLayout(context.device, &descriptor));
}

}  // namespace

Pipeline::Pipeline(const Context& context, const KernelSource& source) {
  const Calls calls(context);
  const std::string code = code_for_library(source.text);
  WGPUShaderSourceWGSL wgsl{{nullptr, WGPUSType_ShaderSourceWGSL}, view_of(code)};
  const WGPUShaderModuleDescriptor module_descriptor{.nextInChain = &wgsl.chain};
  const Owned module(wgpu().DeviceCreateShaderModule(context.device, &module_descriptor));
  bindings = create_bindings(context, source);
  calls.check("compile " + source.name);

  WGPUBindGroupLayout group = bindings.get();
  const WGPUPipelineLayoutDescriptor layout_descriptor{.bindGroupLayoutCount = 1, .bindGroupLayouts = &group};
  const Owned layout(wgpu().DeviceCreatePipelineLayout(context.device, &layout_descriptor));
  const WGPUComputePipelineDescriptor descriptor{
      .layout = layout.get(), .compute = {.module = module.get(), .entryPoint = view_of(source.name)}};
  pipeline = Owned(wgpu().DeviceCreateComputePipeline(context.device, &descriptor));
  try {
    calls.check("compile " + source.name);
  } catch (const RunError& error) {
    if (calls.is_internal_error()) throw KernelRefused(error.what(), source);
    throw;
  }
}

}  // namespace litefuse::webgpu

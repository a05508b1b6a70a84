import { explaining, LitefuseError } from "./errors.js";
import type { DeviceFacts } from "./plan.js";

const FEATURES = ["shader-f16", "subgroups"] as const;
const LIMITS = [
  "maxComputeInvocationsPerWorkgroup",
  "maxComputeWorkgroupSizeX",
  "maxComputeWorkgroupStorageSize",
  "maxStorageBuffersPerShaderStage",
  "maxStorageBufferBindingSize",
  "maxBufferSize",
] as const;

/** A new device on the fastest GPU, with all the features and limits that litefuse can use. */
export async function requestDevice(): Promise<GPUDevice> {
  const gpu = globalThis.navigator?.gpu;
  if (!gpu) {
    throw new LitefuseError(
      "unavailable",
      globalThis.isSecureContext === false
        ? "litefuse needs WebGPU, which browsers offer only to pages from https or from localhost"
        : "litefuse needs WebGPU, which this browser does not have or has turned off",
    );
  }
  return explaining("unavailable", "WebGPU cannot open the GPU", async () => {
    const adapter = await gpu.requestAdapter({ powerPreference: "high-performance" });
    if (!adapter) {
      throw new LitefuseError(
        "unavailable",
        "litefuse needs WebGPU, and this browser finds no GPU that it may use for it",
      );
    }
    return adapter.requestDevice({
      requiredFeatures: FEATURES.filter((feature) => adapter.features.has(feature)),
      requiredLimits: Object.fromEntries(LIMITS.map((limit) => [limit, adapter.limits[limit]])),
    });
  });
}

let shared: Promise<GPUDevice> | undefined;

/** One for all models that name none, so that they can pass buffers to each other. A lost one is replaced. */
export function defaultDevice(): Promise<GPUDevice> {
  if (!shared) {
    const forget = (): void => {
      shared = undefined;
    };
    shared = requestDevice();
    shared.then((device) => device.lost).then(forget, forget);
  }
  return shared;
}

export function factsOf(device: GPUDevice): DeviceFacts {
  const { limits, features, adapterInfo: info } = device;
  const vendor = info?.vendor ?? "";
  const subgroups = features.has("subgroups") ? info : undefined;
  return {
    name: info?.description || `${vendor} ${info?.architecture ?? ""}`.trim() || "the GPU",
    vendor,
    isCpu: info?.isFallbackAdapter ?? false,
    isDiscrete: vendor === "nvidia", // A browser does not tell.
    hasF16: features.has("shader-f16"),
    minSubgroupSize: subgroups?.subgroupMinSize ?? 0,
    maxSubgroupSize: subgroups?.subgroupMaxSize ?? 0,
    maxWorkgroupThreads: Math.min(limits.maxComputeInvocationsPerWorkgroup, limits.maxComputeWorkgroupSizeX),
    maxSharedBytes: limits.maxComputeWorkgroupStorageSize,
    maxBuffers: limits.maxStorageBuffersPerShaderStage,
    maxBindingBytes: Math.min(limits.maxStorageBufferBindingSize, limits.maxBufferSize),
  };
}

/** Makes calls on a device at once. WebGPU reports their errors later, and the promise then rejects. */
export async function checked(device: GPUDevice, doing: string, calls: () => void): Promise<void> {
  const filters = ["validation", "out-of-memory", "internal"] as const;
  for (const filter of filters) device.pushErrorScope(filter);
  let cause: unknown;
  try {
    calls();
  } catch (error) {
    cause = error;
  }
  // The innermost comes first: an allocation that fails makes later calls invalid.
  const scopes = filters.map(() => device.popErrorScope().catch((error: unknown) => error));
  cause ??= (await Promise.all(scopes)).find(Boolean);
  if (cause) throw new LitefuseError("device", `WebGPU cannot ${doing}`, cause);
}

// The part of WebGPU that the package uses, for its own type check. TypeScript 5 does not declare WebGPU, and a user of
// the package takes these types from @webgpu/types.
interface Navigator {
  readonly gpu?: { requestAdapter(options: { powerPreference: "high-performance" }): Promise<GPUAdapter | null> };
}

declare const GPUBufferUsage: Record<"MAP_READ" | "COPY_SRC" | "COPY_DST" | "STORAGE", number>;
declare const GPUShaderStage: Record<"COMPUTE", number>;
declare const GPUMapMode: Record<"READ", number>;

interface GPUAdapter {
  readonly features: ReadonlySet<string>;
  readonly limits: Readonly<Record<string, number>>;
  requestDevice(descriptor: { requiredFeatures: string[]; requiredLimits: Record<string, number> }): Promise<GPUDevice>;
}

interface GPUAdapterInfo {
  readonly vendor: string;
  readonly architecture: string;
  readonly description: string;
  readonly isFallbackAdapter?: boolean;
  readonly subgroupMinSize?: number;
  readonly subgroupMaxSize?: number;
}

interface GPUDeviceLostInfo {
  readonly message: string;
}

interface GPUDevice {
  readonly features: ReadonlySet<string>;
  readonly limits: Readonly<Record<string, number>>;
  readonly adapterInfo?: GPUAdapterInfo;
  readonly lost: Promise<GPUDeviceLostInfo>;
  readonly queue: {
    submit(commands: object[]): void;
    writeBuffer(buffer: GPUBuffer, offset: number, data: Uint8Array): void;
  };
  createBuffer(descriptor: { size: number; usage: number }): GPUBuffer;
  createShaderModule(descriptor: { code: string }): object;
  createBindGroupLayout(descriptor: {
    entries: {
      binding: number;
      visibility: number;
      buffer: { type: "storage" | "read-only-storage"; minBindingSize: number };
    }[];
  }): object;
  createPipelineLayout(descriptor: { bindGroupLayouts: object[] }): object;
  createComputePipelineAsync(descriptor: {
    layout: object;
    compute: { module: object; entryPoint: string };
  }): Promise<GPUComputePipeline>;
  createBindGroup(descriptor: {
    layout: object;
    entries: { binding: number; resource: { buffer: GPUBuffer; offset: number; size: number } }[];
  }): GPUBindGroup;
  createCommandEncoder(): GPUCommandEncoder;
  pushErrorScope(filter: "validation" | "out-of-memory" | "internal"): void;
  popErrorScope(): Promise<{ readonly message: string } | null>;
}

interface GPUBuffer {
  readonly size: number;
  readonly usage: number;
  mapAsync(mode: number): Promise<undefined>;
  getMappedRange(): ArrayBuffer;
  unmap(): void;
  destroy(): void;
}

interface GPUBindGroup {
  label: string;
}

interface GPUComputePipeline {
  getBindGroupLayout(index: number): object;
}

interface GPUCommandEncoder {
  beginComputePass(): {
    setPipeline(pipeline: GPUComputePipeline): void;
    setBindGroup(index: number, group: GPUBindGroup): void;
    dispatchWorkgroups(x: number, y: number): void;
    end(): void;
  };
  copyBufferToBuffer(
    source: GPUBuffer,
    sourceOffset: number,
    destination: GPUBuffer,
    offset: number,
    size: number,
  ): void;
  finish(): object;
}

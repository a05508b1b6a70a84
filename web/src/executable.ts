import { checked } from "./device.js";
import { explaining, LitefuseError } from "./errors.js";
import type { Dispatch, Kernel, Program } from "./plan.js";
import { isGpuBuffer, type TypedArray, wholeWords } from "./tensors.js";

const WORKGROUPS_IN_ROW = 65535;

/** So many of an input's or an output's bytes. An output without a buffer comes back to the host. */
export interface Transfer<T> {
  bytes: number;
  value: T;
}

interface Launch {
  pipeline: GPUComputePipeline;
  bindings: GPUBindGroup;
  workgroups: number;
}

function compileKernel(device: GPUDevice, kernel: Kernel): Promise<GPUComputePipeline> {
  const entries = kernel.writes.map((writes, binding) => ({
    binding,
    visibility: GPUShaderStage.COMPUTE,
    buffer: { type: writes ? ("storage" as const) : ("read-only-storage" as const), minBindingSize: 16 },
  }));
  return explaining("device", `WebGPU cannot compile ${kernel.name}`, () =>
    device.createComputePipelineAsync({
      layout: device.createPipelineLayout({ bindGroupLayouts: [device.createBindGroupLayout({ entries })] }),
      compute: { module: device.createShaderModule({ code: kernel.code }), entryPoint: kernel.name },
    }),
  );
}

/** A program that is loaded on a device. Runs may overlap: each queues all its work at once, in the order of the calls. */
export class Executable {
  readonly #device: GPUDevice;
  #buffers: GPUBuffer[] = [];
  #inputs: GPUBuffer[] = [];
  #outputs: GPUBuffer[] = [];
  #submissions: Launch[][] = [];
  #spareStaging: GPUBuffer | undefined;
  #isDestroyed = false;
  #loss: GPUDeviceLostInfo | undefined;

  private constructor(device: GPUDevice) {
    this.#device = device;
    device.lost.then((info) => {
      this.#loss = info;
    });
  }

  static async load(device: GPUDevice, program: Program): Promise<Executable> {
    const executable = new Executable(device);
    try {
      let compiling: Promise<GPUComputePipeline>[] = [];
      const modules = checked(device, "compile the model", () => {
        compiling = program.kernels.map((kernel) => compileKernel(device, kernel));
      });
      const memory = checked(device, "allocate the model's memory", () => executable.#allocate(program));
      const [, , pipelines] = await Promise.all([modules, memory, Promise.all(compiling)]);
      await checked(device, "bind the model's buffers", () => {
        const bind = (dispatch: Dispatch): Launch => executable.#bind(dispatch, program, pipelines);
        executable.#submissions = program.submissions.map((dispatches) => dispatches.map(bind));
      });
      executable.#checkUsable();
      return executable;
    } catch (error) {
      executable.destroy();
      throw error;
    }
  }

  /** Gives the bytes of each output that has no buffer. */
  async run(
    inputs: Transfer<TypedArray | GPUBuffer>[],
    outputs: Transfer<GPUBuffer | undefined>[],
  ): Promise<(ArrayBuffer | undefined)[]> {
    this.#checkUsable();
    let size = 0;
    const offsets = outputs.map(({ bytes, value }) => {
      const offset = size;
      if (!value) size += wholeWords(bytes);
      return offset;
    });
    let staging: GPUBuffer | undefined;
    const queued = checked(this.#device, "run the model", () => {
      if (size > 0) staging = this.#takeStaging(size);
      const encoder = this.#encodeRun(inputs);
      outputs.forEach(({ bytes, value }, i) => {
        const destination = value ?? (staging as GPUBuffer);
        encoder.copyBufferToBuffer(this.#outputs[i], 0, destination, value ? 0 : offsets[i], wholeWords(bytes));
      });
      this.#device.queue.submit([encoder.finish()]);
    });
    try {
      const mapping = staging?.mapAsync(GPUMapMode.READ).catch((error: unknown) => error);
      await queued;
      const failure = await mapping;
      this.#checkDevice();
      if (failure) throw new LitefuseError("device", "WebGPU cannot read the outputs", failure);
      const mapped = staging?.getMappedRange();
      const results = outputs.map(({ bytes, value }, i) =>
        value ? undefined : mapped?.slice(offsets[i], offsets[i] + bytes),
      );
      staging?.unmap();
      if (!this.#isDestroyed && staging) [staging, this.#spareStaging] = [this.#spareStaging, staging];
      return results;
    } finally {
      staging?.destroy();
    }
  }

  /** Runs that have begun still end. */
  destroy(): void {
    this.#isDestroyed = true;
    this.#submissions = []; // The promise of the device's loss keeps this object alive.
    for (const buffer of this.#buffers) buffer.destroy();
    this.#spareStaging?.destroy();
  }

  #checkDevice(): void {
    if (this.#loss)
      throw new LitefuseError("device", "the GPU device was lost, so the model must be loaded again", this.#loss);
  }

  #checkUsable(): void {
    if (this.#isDestroyed) throw new LitefuseError("input", "the model has been disposed of");
    this.#checkDevice();
  }

  #allocate(program: Program): void {
    const usage = GPUBufferUsage.STORAGE | GPUBufferUsage.COPY_SRC | GPUBufferUsage.COPY_DST;
    for (const { bytes, contents } of program.allocations) {
      const buffer = this.#device.createBuffer({ size: bytes, usage });
      this.#buffers.push(buffer);
      if (contents) this.#device.queue.writeBuffer(buffer, 0, contents);
    }
    this.#inputs = program.inputs.map((allocation) => this.#buffers[allocation]);
    this.#outputs = program.outputs.map((allocation) => this.#buffers[allocation]);
  }

  #bind(dispatch: Dispatch, program: Program, pipelines: GPUComputePipeline[]): Launch {
    const pipeline = pipelines[dispatch.kernel];
    const entries = dispatch.bindings.map(({ allocation, offset, bytes }, binding) => ({
      binding,
      resource: { buffer: this.#buffers[allocation], offset, size: bytes },
    }));
    const bindings = this.#device.createBindGroup({ layout: pipeline.getBindGroupLayout(0), entries });
    return { pipeline, bindings, workgroups: program.kernels[dispatch.kernel].workgroups };
  }

  #takeStaging(size: number): GPUBuffer {
    const spare = this.#spareStaging;
    if (spare?.size !== size)
      return this.#device.createBuffer({ size, usage: GPUBufferUsage.MAP_READ | GPUBufferUsage.COPY_DST });
    this.#spareStaging = undefined;
    return spare;
  }

  #write(buffer: GPUBuffer, array: TypedArray): void {
    let bytes = new Uint8Array(array.buffer, array.byteOffset, array.byteLength);
    if (bytes.length % 4 !== 0) {
      const padded = new Uint8Array(wholeWords(bytes.length));
      padded.set(bytes);
      bytes = padded;
    }
    this.#device.queue.writeBuffer(buffer, 0, bytes);
  }

  /** Submits all but the last part of a run, whose encoder it gives. */
  #encodeRun(inputs: Transfer<TypedArray | GPUBuffer>[]): GPUCommandEncoder {
    let encoder = this.#device.createCommandEncoder();
    inputs.forEach(({ bytes, value }, i) => {
      if (isGpuBuffer(value)) encoder.copyBufferToBuffer(value, 0, this.#inputs[i], 0, wholeWords(bytes));
      else this.#write(this.#inputs[i], value);
    });
    this.#submissions.forEach((launches, i) => {
      if (i > 0) {
        this.#device.queue.submit([encoder.finish()]);
        encoder = this.#device.createCommandEncoder();
      }
      const pass = encoder.beginComputePass();
      for (const { pipeline, bindings, workgroups } of launches) {
        pass.setPipeline(pipeline);
        pass.setBindGroup(0, bindings);
        pass.dispatchWorkgroups(Math.min(workgroups, WORKGROUPS_IN_ROW), Math.ceil(workgroups / WORKGROUPS_IN_ROW));
      }
      pass.end();
    });
    return encoder;
  }
}

// What passes between the package and the compiler. web/compiler/bindings.cpp is the other side.
import type { ErrorCode } from "./errors.js";
import type { TensorInfo } from "./tensors.js";

export type Precision = "f32" | "f32_f16" | "f16";

/** As `WebGpuFacts` in src/target/webgpu.h. */
export interface DeviceFacts {
  name: string;
  vendor: string;
  isCpu: boolean;
  isDiscrete: boolean;
  hasF16: boolean;
  minSubgroupSize: number;
  maxSubgroupSize: number;
  maxWorkgroupThreads: number;
  maxSharedBytes: number;
  maxBuffers: number;
  maxBindingBytes: number;
}

export interface Kernel {
  name: string;
  code: string;
  workgroups: number;
  /** For each binding. */
  writes: boolean[];
}

export interface Dispatch {
  kernel: number;
  bindings: { allocation: number; offset: number; bytes: number }[];
}

/** As `Program` in src/compiler/program.h. Inputs and outputs name allocations. */
export interface Program {
  allocations: { bytes: number; contents: Uint8Array<ArrayBuffer> | null }[];
  kernels: Kernel[];
  submissions: Dispatch[][];
  inputs: number[];
  outputs: number[];
}

export interface Plan {
  program: Program;
  inputs: TensorInfo[];
  outputs: TensorInfo[];
  /** For the program's further outputs: a run has failed if any word of one is not zero. */
  faults: { message: string; words: number }[];
  precision: Precision;
}

export interface Job {
  device: DeviceFacts;
  /** The output of the device's probe. */
  probe: Uint8Array;
  model: Uint8Array;
  /** What errors call the model. */
  source: string;
  options: { precision: string; batch: number; signature?: string; inputShapes?: readonly (readonly number[])[] };
}

export type Answer<T> = { value: T } | { code: ErrorCode; message: string };

export interface CompilerCalls {
  compileProbe(device: DeviceFacts): Answer<Program>;
  compileModel(job: Job): Answer<Plan>;
}

export type Question = { device: DeviceFacts } | { job: Job };

import { Compiler } from "./compilation.js";
import { defaultDevice, factsOf } from "./device.js";
import { explaining, LitefuseError } from "./errors.js";
import { Executable } from "./executable.js";
import type { Job, Plan, Precision } from "./plan.js";
import {
  arrayOf,
  checkArray,
  checkBuffer,
  inOrder,
  isGpuBuffer,
  type TensorInfo,
  type Tensors,
  type TypedArray,
} from "./tensors.js";

/** A `.tflite` file, or its URL. */
export type ModelSource = string | URL | Blob | ArrayBuffer | ArrayBufferView;

export interface LoadOptions {
  /** By default, one from `requestDevice` that all models share. Any device will do. */
  device?: GPUDevice;
  /** The default is `f32`. */
  precision?: Precision;
  /** Independent runs at once: the leading 1 of each input and output becomes this. */
  batch?: number;
  /** The key of a signature. The default is the main subgraph. */
  signature?: string;
  /** One for each input, without the batch, in place of the model's own. */
  inputShapes?: readonly (readonly number[])[];
}

export interface Model {
  readonly device: GPUDevice;
  readonly inputs: readonly TensorInfo[];
  readonly outputs: readonly TensorInfo[];
  /** In use: `f16` is `f32_f16` on a device without fp16 arithmetic. */
  readonly precision: Precision;

  /**
   * Queues a run at once, so the inputs may be reused as soon as this is called. It resolves to the outputs by name,
   * but for those that go to one of the `destinations` and so stay on the GPU.
   */
  run(inputs: Tensors<TypedArray | GPUBuffer>, destinations?: Tensors<GPUBuffer>): Promise<Record<string, TypedArray>>;
  /** Frees the model's memory on the GPU. */
  dispose(): void;
}

const probes = new WeakMap<GPUDevice, Uint8Array>();

async function read(source: ModelSource): Promise<Uint8Array> {
  if (ArrayBuffer.isView(source)) return new Uint8Array(source.buffer, source.byteOffset, source.byteLength).slice();
  if (source instanceof ArrayBuffer) return new Uint8Array(source).slice();
  if (source instanceof Blob) return new Uint8Array(await source.arrayBuffer());
  if (typeof source !== "string" && !(source instanceof URL)) {
    throw new Error("it must be a URL, a Blob, an ArrayBuffer or a typed array");
  }
  const response = await fetch(source);
  if (!response.ok) throw new Error(`the server answers with status ${response.status}`);
  return new Uint8Array(await response.arrayBuffer());
}

function nameOf(source: ModelSource): string {
  if (typeof source === "string" || source instanceof URL) return String(source).slice(0, 200);
  return source instanceof File ? source.name : "the model in memory";
}

function checkOptions(options: LoadOptions): Job["options"] {
  const { device: _, precision = "f32", batch = 1, signature, inputShapes, ...unknown } = options;
  const refuse = (problem: string): never => {
    throw new LitefuseError("input", problem);
  };
  const isShape = (shape: unknown): boolean => Array.isArray(shape) && shape.every(Number.isSafeInteger);
  for (const key of Object.keys(unknown)) refuse(`there is no option "${key}"`);
  if (!Number.isSafeInteger(batch)) refuse(`the batch is ${batch}, which is not an integer`);
  if (inputShapes !== undefined && !(Array.isArray(inputShapes) && inputShapes.every(isShape))) {
    refuse("inputShapes must hold an array of integers for each input");
  }
  return { precision: String(precision), batch, signature: signature?.toString(), inputShapes };
}

/** Tests the device's arithmetic, so that the compiler can work around what it finds. */
async function probe(device: GPUDevice, compiler: Compiler): Promise<Uint8Array> {
  const known = probes.get(device);
  if (known) return known;
  const program = await compiler.probe(factsOf(device));
  const executable = await Executable.load(device, program);
  const { bytes } = program.allocations[program.outputs[0]];
  const [output] = await executable.run([], [{ bytes, value: undefined }]).finally(() => executable.destroy());
  const results = new Uint8Array(output as ArrayBuffer);
  probes.set(device, results);
  return results;
}

function modelOf(device: GPUDevice, executable: Executable, { inputs, outputs, faults, precision }: Plan): Model {
  const run: Model["run"] = async (values, destinations = {}) => {
    const sources = inOrder(values, inputs, "input").map((value, i) => ({
      bytes: inputs[i].byteLength,
      value: isGpuBuffer(value) ? checkBuffer(inputs[i], value, "input") : checkArray(inputs[i], value),
    }));
    const sinks = inOrder(destinations, outputs, "output").map((value, i) => ({
      bytes: outputs[i].byteLength,
      value: value === undefined ? undefined : checkBuffer(outputs[i], value, "output"),
    }));
    const flags = faults.map(({ words }) => ({ bytes: 4 * words, value: undefined }));
    const results = await executable.run(sources, [...sinks, ...flags]);
    faults.forEach(({ message }, i) => {
      const words = new Int32Array(results[outputs.length + i] as ArrayBuffer);
      if (words.some(Boolean)) throw new LitefuseError("input", message);
    });
    return Object.fromEntries(
      outputs.flatMap((tensor, i) => {
        const bytes = results[i];
        return bytes ? [[tensor.name, arrayOf(tensor, bytes)]] : [];
      }),
    );
  };
  return { device, inputs, outputs, precision, run, dispose: () => executable.destroy() };
}

/** Compiles a model for the GPU, in a worker, and loads it. */
export async function loadModel(source: ModelSource, options: LoadOptions = {}): Promise<Model> {
  const settings = checkOptions(options);
  const name = nameOf(source);
  const reading = explaining("input", `cannot read ${name}`, () => read(source));
  // Its failure is met below, once a browser without WebGPU has been told so.
  reading.catch(() => {});
  const device = options.device ?? (await defaultDevice());
  return explaining("device", `cannot load ${name}`, async () => {
    const compiler = new Compiler();
    const plan = await Promise.all([probe(device, compiler), reading])
      .then(([probe, model]) =>
        compiler.compile({ device: factsOf(device), probe, model, source: name, options: settings }),
      )
      .finally(() => compiler.close());
    return modelOf(device, await Executable.load(device, plan.program), plan);
  });
}

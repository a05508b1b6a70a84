import { LitefuseError } from "./errors.js";

/** `float16` and `bfloat16` travel as their bits, and `complex64` as pairs. */
const ARRAYS = {
  float32: Float32Array,
  float16: Uint16Array,
  bfloat16: Uint16Array,
  complex64: Float32Array,
  int64: BigInt64Array,
  int32: Int32Array,
  int16: Int16Array,
  int8: Int8Array,
  uint64: BigUint64Array,
  uint32: Uint32Array,
  uint16: Uint16Array,
  uint8: Uint8Array,
  bool: Uint8Array,
};

export type DataType = keyof typeof ARRAYS;
export type TypedArray =
  | Float32Array
  | BigInt64Array
  | Int32Array
  | Int16Array
  | Int8Array
  | BigUint64Array
  | Uint32Array
  | Uint16Array
  | Uint8Array
  | Uint8ClampedArray;

/** An input or an output. Its values are dense and row-major. */
export interface TensorInfo {
  /** The name in the model's signature if there is one, else the tensor's. */
  readonly name: string;
  readonly type: DataType;
  readonly shape: readonly number[];
  readonly byteLength: number;
  /** A stored value q stands for (q - zeroPoint) * scale. The scale is 0 unless the whole tensor has one. */
  readonly scale: number;
  readonly zeroPoint: number;
}

/** Values for a model's inputs or outputs: by name, in the model's order, or alone if there is only one. */
export type Tensors<T> = T | readonly (T | undefined)[] | Readonly<Record<string, T>>;

/** WebGPU copies only whole words. */
export function wholeWords(bytes: number): number {
  return Math.ceil(bytes / 4) * 4;
}

/** It also knows an array from another frame, which `instanceof` would not. */
function kindOf(value: unknown): string {
  return Object.prototype.toString.call(value).slice("[object ".length, -1);
}

export function isGpuBuffer(value: unknown): value is GPUBuffer {
  return kindOf(value) === "GPUBuffer";
}

export function arrayOf(tensor: TensorInfo, bytes: ArrayBuffer): TypedArray {
  return new ARRAYS[tensor.type](bytes);
}

export function inOrder<T>(given: Tensors<T>, tensors: readonly TensorInfo[], role: string): (T | undefined)[] {
  if (kindOf(given) !== "Object") {
    const list = (Array.isArray(given) ? given : [given]) as (T | undefined)[];
    if (list.length === tensors.length) return list;
    throw new LitefuseError("input", `the model has ${tensors.length} ${role}s, but ${list.length} were given`);
  }
  const byName = new Map(Object.entries(given as Record<string, T>));
  const names = tensors.map((tensor) => tensor.name);
  for (const name of byName.keys()) {
    if (!names.includes(name)) {
      throw new LitefuseError("input", `the model has no ${role} "${name}", only "${names.join('", "')}"`);
    }
  }
  return names.map((name) => byName.get(name));
}

function refuse(tensor: TensorInfo, role: string, problem: string): never {
  throw new LitefuseError(
    "input",
    `${role} "${tensor.name}" is ${tensor.type} [${tensor.shape.join(", ")}], ${problem}`,
  );
}

export function checkArray(tensor: TensorInfo, value: unknown): TypedArray {
  const wanted = ARRAYS[tensor.type];
  if (kindOf(value).replace("Clamped", "") !== wanted.name) {
    refuse(tensor, "input", `so it takes a ${wanted.name} or a GPUBuffer, not ${kindOf(value)}`);
  }
  const array = value as TypedArray;
  const length = tensor.byteLength / wanted.BYTES_PER_ELEMENT;
  if (array.length !== length) refuse(tensor, "input", `so it takes ${length} values, not ${array.length}`);
  // Kernels take a byte's being true for its being 1.
  return tensor.type === "bool" ? (array as Uint8Array).map((byte) => (byte ? 1 : 0)) : array;
}

export function checkBuffer(tensor: TensorInfo, value: unknown, role: "input" | "output"): GPUBuffer {
  if (!isGpuBuffer(value)) refuse(tensor, role, `and it can be written to a GPUBuffer, not to ${kindOf(value)}`);
  const bytes = wholeWords(tensor.byteLength);
  if (value.size < bytes) refuse(tensor, role, `so its GPUBuffer needs ${bytes} bytes, not ${value.size}`);
  const usage = role === "input" ? "COPY_SRC" : "COPY_DST";
  if (!(value.usage & GPUBufferUsage[usage])) refuse(tensor, role, `and its GPUBuffer lacks the usage ${usage}`);
  return value;
}

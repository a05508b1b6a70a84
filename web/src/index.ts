export { requestDevice } from "./device.js";
export { type ErrorCode, LitefuseError } from "./errors.js";
export { type LoadOptions, loadModel, type Model, type ModelSource } from "./model.js";
export type { Precision } from "./plan.js";
export type { DataType, TensorInfo, Tensors, TypedArray } from "./tensors.js";

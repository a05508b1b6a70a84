// Emscripten writes compiler.js and compiler.wasm.
import type { CompilerCalls } from "./plan.js";

export default function instantiate(): Promise<CompilerCalls>;

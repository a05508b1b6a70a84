/**
 * - `unavailable`: the browser has no WebGPU, or no GPU for it.
 * - `input`: the model, an array or an option is at fault.
 * - `device`: the request is valid, but the GPU or the browser could not carry it out.
 * - `internal`: a bug in litefuse.
 */
export type ErrorCode = "unavailable" | "input" | "device" | "internal";

/** All that litefuse throws. If the browser reported the fault, `cause` is its own error. */
export class LitefuseError extends Error {
  override readonly name = "LitefuseError";

  constructor(
    readonly code: ErrorCode,
    message: string,
    cause?: unknown,
  ) {
    const detail = (cause as { message?: unknown } | null | undefined)?.message;
    super(detail ? `${message}: ${detail}` : message, cause === undefined ? undefined : { cause });
  }
}

/** Awaits the browser's work, and says what it was for if it fails. */
export async function explaining<T>(code: ErrorCode, message: string, work: () => Promise<T>): Promise<T> {
  try {
    return await work();
  } catch (error) {
    throw error instanceof LitefuseError ? error : new LitefuseError(code, message, error);
  }
}

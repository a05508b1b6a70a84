import { LitefuseError } from "./errors.js";
import type { Answer, DeviceFacts, Job, Plan, Program, Question } from "./plan.js";

/** A worker that holds the compiler. WebAssembly's memory never shrinks, so each model gets one of its own. */
export class Compiler {
  readonly #worker = new Worker(new URL("./worker.js", import.meta.url), { type: "module" });
  readonly #failure = new Promise<Answer<never>>((resolve) => {
    this.#worker.onerror = (event) => {
      resolve({ code: "device", message: `cannot start the compiler: ${event.message ?? "worker.js did not load"}` });
    };
  });

  probe(device: DeviceFacts): Promise<Program> {
    return this.#ask({ device });
  }

  compile(job: Job): Promise<Plan> {
    return this.#ask({ job });
  }

  close(): void {
    this.#worker.terminate();
  }

  async #ask<T>(question: Question): Promise<T> {
    const reply = new Promise<Answer<T>>((resolve) => {
      this.#worker.onmessage = (event: MessageEvent<Answer<T>>) => resolve(event.data);
    });
    this.#worker.postMessage(question);
    const answer = await Promise.race([reply, this.#failure]);
    if ("value" in answer) return answer.value;
    throw new LitefuseError(answer.code, answer.message);
  }
}

// Runs the compiler off the page's thread.
import instantiate from "./compiler.js";
import type { Answer, Plan, Program, Question } from "./plan.js";

const loading = instantiate();

async function answer(question: Question): Promise<Answer<Plan | Program>> {
  const compiler = await loading.catch((error: unknown) => String(error));
  if (typeof compiler === "string") return { code: "device", message: `cannot load compiler.wasm: ${compiler}` };
  try {
    return "job" in question ? compiler.compileModel(question.job) : compiler.compileProbe(question.device);
  } catch (error) {
    return { code: "internal", message: `the compiler stopped: ${error}` };
  }
}

addEventListener("message", async (event: MessageEvent<Question>) => {
  const reply = await answer(event.data);
  const allocations = "value" in reply && "program" in reply.value ? reply.value.program.allocations : [];
  postMessage(reply, { transfer: allocations.flatMap(({ contents }) => (contents ? [contents.buffer] : [])) });
});

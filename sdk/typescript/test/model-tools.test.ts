import assert from "node:assert/strict";
import { test } from "node:test";
import { z } from "zod";
import { ask } from "../src/ai/conversation.ts";
import { gather, ToolError, tool, use } from "../src/ai/tools.ts";
import { Failure, NotAllowed, Problem, Unreachable } from "../src/errors.ts";

async function useOne(run, name = "pay") {
  const tools = await gather([tool({ name, input: z.object({}) }, run)]);
  const [known] = tools.keys();
  assert.match(known, /^[A-Za-z0-9_-]{1,64}$/);
  return use(tools, { id: "1", name: known, arguments: "" });
}

const problem = (status, code) => new Problem({ status, code, detail: "no" });
const notAllowed = (cause) => new NotAllowed("no", { cause });

test("a refusal goes back to the model", async () => {
  const ofChild = new Failure("no", { code: "NotAllowed" });
  for (const error of [new ToolError("no"), notAllowed(new Error("rejected")), notAllowed(problem(403, "policy_denied")), ofChild]) {
    assert.deepEqual(await useOne(() => Promise.reject(error)), { id: "1", text: "no", is_error: true });
  }
});

test("no other error does", async () => {
  const forNow = new Failure("no", { acted: false, retryable: true });
  const causes = [new Unreachable("", ""), AbortSignal.abort().reason, problem(409, "stale_attempt"), problem(403, "agent_frozen")];
  for (const error of [...causes.map(notAllowed), problem(404, "not_found"), new Failure("no", { code: "timeout" }), forNow]) {
    await assert.rejects(
      useOne(() => Promise.reject(error)),
      (thrown) => thrown === error,
    );
  }
});

test("an option that does not exist is refused", async () => {
  await assert.rejects(ask({ name: "unused" }, "Well?", { max_turns: 3 }), /there is no option max_turns/);
});

test("a name and a result are cut to fit", async () => {
  const { text } = await useOne(() => "é".repeat(100_001), "a.b".repeat(30));
  assert.equal(text, `${"é".repeat(100_000)}\n[The rest is left out.]`);
});

test("a schema that JSON Schema cannot express is refused", () => {
  assert.throws(() => tool({ name: "pay", input: z.object({ cents: z.bigint() }) }, () => {}), { code: "model_schema" });
});

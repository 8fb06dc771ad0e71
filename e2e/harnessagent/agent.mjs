// The agent of main.go, with the TypeScript SDK.

import { Agent, harness, pause } from "../../sdk/typescript/dist/index.js";
import { z } from "../../sdk/typescript/node_modules/zod/index.js";

const Verdict = z.object({ summary: z.string(), count: z.number().int() });

async function work(schema, { task, options: { max_turns, ...options }, timeout_ms, confirm }) {
  const result = await harness(task, schema, { ...options, maxTurns: max_turns, timeoutMs: timeout_ms });
  if (confirm) await pause("Is that right?");
  const { answer, turns, inputTokens, outputTokens, sessionId } = result;
  return { answer, turns, input_tokens: inputTokens, output_tokens: outputTokens, session_id: sessionId };
}

const agent = new Agent("bot", { claimTtlMs: 2000 });
agent.reasoner("typed", (job) => work(Verdict, job));
agent.reasoner("text", (job) => work(undefined, job));
await agent.run();

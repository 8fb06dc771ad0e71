// Asks a model as its input says, as main.go does.

import { anthropic } from "../../sdk/typescript/dist/ai/anthropic.js";
import { ask, gateway, mesh, ToolError, tool } from "../../sdk/typescript/dist/ai/index.js";
import { openai } from "../../sdk/typescript/dist/ai/openai.js";
import { Agent, call, currentCall, Decimal, Failure, protect } from "../../sdk/typescript/dist/index.js";
import { z } from "../../sdk/typescript/node_modules/zod/index.js";

const tell = (what, charge) => fetch(`${process.env.LEDGER_URL}/${what}/${charge}`, { method: "POST" });

const refund = protect({ tool: "stripe", action: "refund" }, async ({ charge }) => {
  await tell("pay", charge);
  return "paid";
});

const settle = protect({ tool: "stripe", action: "settle", once: ({ charge }) => charge }, async ({ charge, why }) => {
  if (why === "closed") throw new Failure("the bank is closed", { acted: false });
  if (why === "hang") return hang({ charge });
  await tell("pay", charge);
  return "paid";
});

async function hang({ charge }) {
  if (currentCall().attempt > 1) return "awake";
  await tell("hang", charge);
  return new Promise(() => {});
}

async function look({ charge }) {
  if (charge === "unknown") throw new ToolError("there is no such charge");
  if (charge === "broken") throw new Error("the database is gone");
  await tell("look", charge);
  return { charge };
}

async function double(order) {
  await call("shop.transfer", order);
  return call("shop.transfer", order);
}

const about = z.object({ charge: z.string() });
const payment = about.extend({ cents: z.int(), why: z.string().optional() });
const numbers = {
  input: z.object({ id: z.bigint(), amount: z.instanceof(Decimal) }),
  jsonSchema: { type: "object", properties: { id: { type: "integer" }, amount: { type: "number" } }, required: ["id", "amount"] },
};
const local = {
  refund: tool({ name: "refund", description: "Pays back.", input: payment }, refund),
  settle: tool({ name: "settle", input: payment }, settle),
  double: tool({ name: "double", input: payment }, double),
  hang: tool({ name: "hang", input: about }, hang),
  look: tool({ name: "look", input: about }, look),
  digits: tool({ name: "digits", ...numbers }, ({ id, amount }) => `${id} ${amount}`),
};
const shapes = {
  verdict: z.object({ why: z.string(), score: z.int().min(0).max(255), note: z.string().optional() }),
  list: z.array(z.int()),
  map: z.record(z.string(), z.int()),
};

function toolsOf(name) {
  const [where, target] = name.split(" ");
  return target ? { mesh, gateway }[where](target) : local[name];
}

async function perform({ model, shape, tools = [], stream, again, grow, options = {} }) {
  const [provider, name] = model.split("/");
  const pieces = [];
  const { max_tokens: maxTokens, max_turns: maxTurns, max_total_tokens: maxTotalTokens, ...rest } = options;
  const given = { ...rest, maxTokens, maxTurns, maxTotalTokens, schema: shapes[shape], tools: tools.map(toolsOf) };
  if (grow) given.maxTokens = currentCall().attempt;
  const onText = stream ? (text) => pieces.push(text) : undefined;
  const once = () => ask({ openai, anthropic }[provider](name), "Well?", { ...given, onText });
  const twice = async () => new Set([await once(), await once()]).size === 2;
  const answer = await (shape === "twice" ? twice() : once()).finally(() => {
    if (again && currentCall().attempt === 1) throw new Failure("once more", { retryable: true });
  });
  return { answer, pieces };
}

const app = new Agent("typescript", { claimTtlMs: 5000 });
const failed = new Set();
app.reasoner("ask", perform);
app.onMessage(async ({ id, data }) => {
  await perform(data);
  if (!failed.has(id)) {
    failed.add(id);
    throw new Error("once more");
  }
  await tell("handled", "typescript");
});
await app.run();

// Runs a program of sdk/testdata/scenarios.yaml with the TypeScript SDK, as main.go does with Go's.

import { randomUUID } from "node:crypto";
import { text } from "node:stream/consumers";
import {
  Agent,
  call,
  currentSignal,
  Failure,
  memory,
  parallel,
  pause,
  protect,
  step,
  withTimeout,
} from "../../sdk/typescript/dist/index.js";

const id = process.env.SCENARIO_AGENT;
const programs = JSON.parse(process.env.SCENARIO_FUNCTIONS);

// Loading fetch, as an import of node:http does too, would take longer than all the requests.
const { request } = process.getBuiltinModule("node:http");

async function world(path, query = {}, signal = currentSignal()) {
  const url = `${process.env.SCENARIO_WORLD}${path}?${new URLSearchParams(query)}`;
  const reply = await new Promise((resolve, reject) => request(url, { method: "POST", signal }, resolve).on("error", reject).end());
  const body = await text(reply);
  if (reply.statusCode !== 200) throw new Failure(`the world said no: ${reply.statusCode}`, { retryable: true });
  return body;
}

const stripe = { tool: "stripe", action: "refund", resource: ({ charge }) => charge };
const pay = ({ cents }) => world("/pay", { cents });
const plain = protect(stripe, pay);
const tools = {
  plain,
  bank: protect({ ...stripe, tool: "bank", action: "transfer" }, pay),
  currency: (refund) => plain({ ...refund, currency: "eur" }),
  once: protect({ ...stripe, once: ({ charge }) => charge }, pay),
  idempotent: protect({ ...stripe, idempotent: true }, ({ cents }, { idempotencyKey }) => world("/pay", { cents, key: idempotencyKey })),
  sure: protect(stripe, (refund) =>
    pay(refund).catch((error) => {
      throw error.message.endsWith("503") ? new Failure(error.message, { retryable: true, acted: false }) : error;
    }),
  ),
  // A tool that ignores its signal is like the one that Python runs in a thread.
  thread: protect(stripe, ({ cents }) => world("/pay", { cents }, new AbortController().signal)),
};

async function run(program, first = "") {
  let last = first;
  for (const op of program) last = (await perform(op, last)) || last;
  return last;
}

async function perform(op, last) {
  const words = (written = "") => written.replace("$last", last).replace("$random", randomUUID());
  if (op.refund) return tools[op.tool ?? "plain"]({ charge: op.charge ?? id, cents: op.refund, reason: words(op.reason) });
  if (op.work) return world(`/work/${op.work}`);
  if (op.gate) return world(`/gate/${op.gate}`);
  if (op.step) return step(words(op.step), () => run(op.do, last));
  if (op.child) return call(`${id}.child`, { program: op.child, reason: words(op.reason) });
  if (op.pause) return `${op.pause} ${(await pause(op.pause)).status}`;
  if (op.count) return count(op.count);
  if (op.fail) throw new Error(op.fail);
  if (op.parallel) return (await parallel(op.parallel.map((program) => () => run(program, last)))).join(", ");
  return attempt(op, last);
}

async function count(key) {
  const counted = ((await memory().get(key)) ?? 0) + 1;
  await memory().set(key, counted);
  return String(counted);
}

async function attempt(op, last) {
  for (let triesLeft = op.retry ?? 1; ; ) {
    try {
      return await withTimeout((op.seconds ?? 3600) * 1000, () => run(op.try, last));
    } catch (error) {
      if (!(error instanceof Failure) && error.name !== "TimeoutError") throw error;
      if (--triesLeft > 0) continue;
      if (!op.catch) throw error;
      return run(op.catch, last);
    }
  }
}

const app = new Agent(id, { capabilities: [id], claimTtlMs: 2000 });
for (const [name, program] of Object.entries(programs)) {
  app.skill(name, { triggers: [{ source: "bearer", secret: process.env.SCENARIO_SECRET }] }, () => run(program));
}
app.skill("child", ({ program }) => run(program));
app.onMessage(() => run(programs.main));
await app.run();

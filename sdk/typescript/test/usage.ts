// This is never run. `npm run check` holds the SDK's types to it.

import { z } from "zod";
import { Agent, call, Failure, parallel, protect, send, step } from "../src/index.ts";

const Order = z.object({ charge: z.string(), cents: z.number().default(100) });
type Order = z.infer<typeof Order>;

const refund = protect(
  { tool: "stripe", action: "refund", resource: (order: Order) => order.charge },
  async (order: Order, { idempotencyKey }) => {
    if (order.cents < 0) throw new Failure("nothing to refund", { acted: false });
    return idempotencyKey;
  },
);

const app = new Agent("shop", { capabilities: ["refunds"], concurrency: 4 });

app.skill("hello", async (input: { name: string }) => `Hello, ${input.name}!`);
app.skill("described", { description: "Adds one." }, (input: number) => input + 1);
app.skill("refund", { input: Order, output: z.string() }, async (order, { attempt, signal }) => {
  signal.throwIfAborted();
  const now: string = await step("now", () => new Date());
  const [count, id] = await parallel([() => call("stock.count", {}, { returns: z.number(), timeout: "1m" }), () => refund(order)]);
  await send({ now, left: count - attempt }, { to: "ledger" });
  return id.toUpperCase();
});
app.onMessage<Order>(({ data }) => refund(data));

// @ts-expect-error The input has no such member.
app.skill("misread", { input: Order }, (order) => order.amount);
// @ts-expect-error The result is not what its schema takes.
app.skill("miswritten", { output: z.string() }, () => 1);
// @ts-expect-error The API has no such field.
await call("stock.count", {}, { timeuot: "1m" });

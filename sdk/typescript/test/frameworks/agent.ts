// An agent that settles tickets with the framework that its argument names. It prints what it does, as lines of JSON.

import { randomUUID } from "node:crypto";
import { existsSync } from "node:fs";
import { z } from "zod";
import { Agent, Client, currentCall, Failure, protect } from "../../src/index.ts";
import { quiet, until } from "../mesh.ts";

const framework = process.argv[2];
const { converse, supervise } = await import(`./${framework}.ts`);
const app = new Agent(framework, { client: new Client({ patienceMs: 1000 }), claimTtlMs: 2000, logger: quiet });

app.reasoner("settle", async ({ model, stream, supervised = true }) => {
  const tell = (event) => console.log(JSON.stringify({ model, ...event }));
  const isRerun = currentCall().attempt > 1;
  const pay = protect({ tool: "bank", action: "refund", resource: (order) => order.charge }, (order) => {
    if (order.charge === "broken") throw new RangeError("the bank hung up");
    if (order.charge === "closed") throw new Failure("the bank is closed", { acted: false });
    tell({ paid: order });
    return `receipt ${randomUUID()}`;
  });
  let twin: PromiseWithResolvers<void> | undefined;
  const refund = async (order) => {
    // In a rerun, the second of two equal calls overtakes the first.
    if (isRerun && order.charge === "twin" && !twin) {
      twin = Promise.withResolvers();
      await twin.promise;
    }
    if (order.charge === "gated") {
      tell({ waits: true });
      await until(() => existsSync(order.why));
    }
    return pay(order).finally(() => twin?.resolve());
  };
  const hang = () => {
    tell({ waits: true });
    return isRerun ? "done" : new Promise(() => {});
  };
  const tools = [
    { name: "refund", schema: z.object({ charge: z.string(), cents: z.number(), why: z.string() }), run: refund },
    { name: "look", schema: z.object({}), run: () => randomUUID() },
    { name: "hang", schema: z.object({}), run: hang },
  ];
  const pieces = [];
  const work = () => converse({ model, tools, onText: stream ? (text) => pieces.push(text) : undefined });
  try {
    return { answer: await (supervised ? supervise(work) : work()), pieces };
  } catch (error) {
    tell({ raised: error.name, cause: error.cause?.name });
    throw error;
  }
});

await app.run();

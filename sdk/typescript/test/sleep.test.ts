import assert from "node:assert/strict";
import { test } from "node:test";
import { setTimeout } from "node:timers/promises";
import { currentClient, send, sleep, start } from "../src/index.ts";
import { Mesh, until } from "./mesh.ts";

const mesh = await Mesh.start();
const { admin } = mesh;

test("a short sleep is waited out, and a long one gives the call back unless it races other work", async (t) => {
  const app = mesh.agent("sleeper");
  app.skill("nap", async (when, { attempt }) => {
    await sleep("nap", when);
    return attempt;
  });
  app.skill("race", () => Promise.race([sleep("limit", "1000h"), setTimeout(2500, "worked")]));
  await mesh.serve(t, app);

  const { id } = await admin.start({ target: "sleeper.nap", input: "1000h" });
  assert.equal((await admin.call({ target: "sleeper.nap", input: 100 })).result, 1);
  assert.equal((await admin.call({ target: "sleeper.race" })).result, "worked");
  await until(async () => (await admin.request("GET", `/v1/calls/${id}`)).queued_for === "sleep");
});

test("reruns under a retry policy delay one call and one message", async (t) => {
  const app = mesh.agent("planner");
  app.skill("remind", { limits: [{ concurrency: 1 }] }, () => {});
  app.skill("plan", { retry: { max_attempts: 4, backoff: "1ms" } }, async (_, { attempt }) => {
    const at = new Date(Date.now() + 86_400_000);
    const call = await start("planner.remind", {}, { at });
    const message = await send("hello", { to: "planner", at });
    await sleep("a moment", 10);
    if (attempt < 4) throw new Error("an ordinary error");
    await currentClient().cancel(call);
    await currentClient().cancelMessage(message.id);
  });
  await mesh.serve(t, app);

  const { id, status, attempt } = await admin.call({ target: "planner.plan" });
  assert.deepEqual([status, attempt], ["succeeded", 4]);
  const statuses = async (route) => (await Array.fromAsync(admin.items(route))).flatMap((item) => item.status ?? []);
  assert.deepEqual(await statuses(`/v1/calls/${id}/journal`), ["cancelled", "over"]);
  assert.deepEqual(await statuses("/v1/delayed-messages"), ["cancelled"]);
});

import assert from "node:assert/strict";
import { test } from "node:test";
import { call, currentCall, emit, Failure, followOutput, outputToken } from "../src/index.ts";
import { Mesh } from "./mesh.ts";

const mesh = await Mesh.start();
const { admin } = mesh;

async function story(target) {
  const { id } = await admin.start({ target });
  const items = await Array.fromAsync(followOutput(admin, id));
  return { id, text: items.map((item) => item.text ?? `[${item.type}]`).join(""), result: items.at(-1).result };
}

test("output reaches a parent, a client and a page", async (t) => {
  const app = mesh.agent("bard");
  const verse = "Rosés 🌹 ".repeat(5000);
  const heard = Promise.withResolvers();
  app.skill("sing", () => {
    if (currentCall().attempt === 1) {
      emit("Ahem");
      throw new Failure("out of tune", { retryable: true });
    }
    for (const unit of verse.split("")) emit(unit);
    return 7;
  });
  app.skill("hum", async () => {
    emit("before \ud83c");
    await heard.promise;
    await mesh.kill();
    emit("\udf39 after");
    await mesh.start();
    return 8;
  });
  app.skill("relay", () => {
    const onOutput = (item) => heard.resolve(emit(item.text.toUpperCase()));
    return call("bard.hum", {}, { onOutput });
  });
  await mesh.serve(t, app);

  const sung = await story("bard.sing");
  assert.deepEqual([sung.text, sung.result], [`Ahem[restart]${verse}[end]`, 7]);
  const pieces = await admin.request("GET", "/v1/events?type=parley.output.written.v1");
  assert.equal(pieces.next, undefined);
  const relayed = await story("bard.relay");
  assert.deepEqual([relayed.text, relayed.result], ["BEFORE 🌹 AFTER[end]", 8]);
  const page = await fetch((await outputToken(admin, sung.id)).url);
  assert.match(await page.text(), /Ahem/);
});

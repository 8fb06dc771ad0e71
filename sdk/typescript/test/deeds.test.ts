import assert from "node:assert/strict";
import { test } from "node:test";
import { setImmediate } from "node:timers/promises";
import { Deeds, ModelToolCall } from "../src/deeds.ts";
import type { Api } from "../src/types.ts";

test("of two tools that ask for the same call side by side, the second learns of the first's", async () => {
  const deeds = new Deeds();
  const found: (string | undefined)[] = [];
  const obtain = async (earlierId: string | undefined) => {
    found.push(earlierId);
    await setImmediate();
    return { id: "first" } as Api["CallState"];
  };
  await Promise.all([new ModelToolCall(deeds).child("hash", obtain), new ModelToolCall(deeds).child("hash", obtain)]);
  assert.deepEqual(found, [undefined, "first"]);
});

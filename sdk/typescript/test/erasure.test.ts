import assert from "node:assert/strict";
import { test } from "node:test";
import { Mesh, until } from "./mesh.ts";

const mesh = await Mesh.start("--erasable");
const { admin } = mesh;

test("a message that was erased reaches no handler", async (t) => {
  await admin.request("POST", "/v1/agents", { id: "bot" });
  await admin.send({ to: "bot", payload: "forget me" });
  const { id } = await admin.request("POST", "/v1/erasures", { containing: "forget me", reason: "a test" });
  await until(async () => (await admin.request("GET", `/v1/erasures/${id}`)).status === "done");
  await admin.send({ to: "bot", payload: "keep me" });
  const got = [];
  await mesh.serve(
    t,
    mesh.agent("bot").onMessage(({ data }) => got.push(data)),
  );
  await until(() => got.length);
  assert.deepEqual(got, ["keep me"]);
});

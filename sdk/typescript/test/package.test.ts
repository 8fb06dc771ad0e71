// The package as a user gets it, in a process of its own. scripts/with-node builds it first.

import assert from "node:assert/strict";
import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, lstatSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { after, test } from "node:test";
import { promisify } from "node:util";
import { binary, Mesh, until } from "./mesh.ts";

const sdk = join(import.meta.dirname, "..");
const mesh = await Mesh.start();
const outside = mkdtempSync(join(tmpdir(), "parley-package-"));
const project = join(outside, "first");
after(() => rmSync(outside, { recursive: true }));

const run = promisify(execFile);
const npm = (...words) => run("npm", [...words, "--ignore-scripts", "--prefer-offline", "--silent"], { cwd: project });

async function start(t, file) {
  const env = { PARLEY_URL: mesh.url, PARLEY_DATA: mesh.data };
  const agent = spawn(process.execPath, [file], { cwd: project, env, stdio: ["ignore", "pipe", "ignore"] });
  t.after(() => agent.kill("SIGKILL"));
  const [said] = await Promise.race([once(agent.stdout, "data"), once(agent, "exit")]);
  assert.match(String(said), /is serving/);
  return agent;
}

async function greets(t) {
  const agent = await start(t, "agent.ts");
  assert.equal((await mesh.call("first.hello", { name: "Ada" })).result, "Hello, Ada!");
  agent.kill("SIGTERM");
  assert.deepEqual(await once(agent, "exit"), [0, null]);
}

test("the starter runs on a checkout", async (t) => {
  await run(binary, ["init", "--lang", "typescript", "--checkout", join(sdk, "../.."), project]);
  await npm("install");
  await greets(t);
});

test("the starter runs on the packed tarball, and its types hold", async (t) => {
  const { stdout: tarball } = await npm("pack", sdk, "--pack-destination", outside);
  await npm("install", join(outside, tarball.trim()));
  assert.ok(lstatSync(join(project, "node_modules/parley-sdk")).isDirectory());
  assert.ok(!existsSync(join(project, "node_modules/zod")));
  await run(process.execPath, [join(sdk, "node_modules/typescript-native/bin/tsc")], { cwd: project });
  await greets(t);
});

test("a call outlasts a blocked event loop, a stray rejection and a restart of the server", async (t) => {
  writeFileSync(
    join(project, "rude.js"),
    `import { existsSync } from "node:fs";
     import { Agent, step } from "parley-sdk";
     const app = new Agent("rude", { claimTtlMs: 2000 });
     app.skill("block", async (gate) => {
       await step("stray", () => void Promise.reject(new Error("stray")));
       while (!existsSync(gate)) Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 20);
       return step("after", () => "done");
     });
     await app.run();`,
  );
  await start(t, "rude.js");
  const gate = join(outside, "gate");
  const { id } = await mesh.admin.start({ target: "rude.block", input: gate });
  const claimedUntil = async () => Date.parse((await mesh.admin.request("GET", `/v1/calls/${id}`)).claim_expires_at);
  const first = await until(claimedUntil);
  await until(async () => (await claimedUntil()) > first + 2000);
  writeFileSync(gate, "");
  assert.partialDeepStrictEqual(await mesh.admin.awaitCall(id), { result: "done", attempt: 1 });

  await mesh.kill();
  const calling = mesh.call("rude.block", gate);
  await mesh.start();
  assert.equal((await calling).result, "done");
});

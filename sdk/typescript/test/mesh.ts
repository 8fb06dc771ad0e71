// The real binary, for the tests of one file to share.

import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { after } from "node:test";
import { setTimeout } from "node:timers/promises";
import { Agent, Client } from "../src/index.ts";

export const binary = process.env.PARLEY_BINARY ?? join(import.meta.dirname, "../../../bin/parley");
export const quiet = { info() {}, warn() {} };

/** Returns the first value of a probe that is truthy. */
export async function until(probe) {
  for (const deadline = Date.now() + 120_000; Date.now() < deadline; await setTimeout(20)) {
    const value = await probe();
    if (value) return value;
  }
  throw new Error(`this never held: ${probe}`);
}

export class Mesh {
  data = mkdtempSync(join(tmpdir(), "parley-"));
  url = "http://127.0.0.1:0";

  /** Starts a server that lasts until the file's tests are over. */
  static async start(...flags) {
    const mesh = new Mesh();
    mesh.flags = flags;
    await mesh.start();
    mesh.admin = new Client({ url: mesh.url, token: readFileSync(join(mesh.data, "admin.token"), "utf8") });
    after(async () => {
      await mesh.kill();
      rmSync(mesh.data, { recursive: true });
    });
    return mesh;
  }

  /** It comes back at the same address. */
  async start() {
    const command = ["serve", "--data", this.data, "--listen", new URL(this.url).host, "--log-level=error", ...this.flags];
    this.process = spawn(binary, command, { env: {}, stdio: ["ignore", "pipe", "inherit"] });
    const [line] = await once(createInterface(this.process.stdout), "line");
    this.url = line.split(" ").at(-1);
  }

  async kill() {
    if (this.process.kill("SIGKILL")) await once(this.process, "exit");
  }

  agent(id, options = {}) {
    return new Agent(id, { client: this.admin, logger: quiet, ...options });
  }

  /** Serves an agent until the test ends, or the function that this returns is called. */
  async serve(t, app) {
    const tokens = () => Array.fromAsync(this.admin.items(`/v1/agents/${app.id}/tokens`)).catch(() => []);
    const before = (await tokens()).length;
    const stopping = new AbortController();
    const serving = app.serve(stopping.signal);
    const stop = () => {
      stopping.abort();
      return serving;
    };
    t.after(stop);
    await Promise.race([serving, until(async () => stopping.signal.aborted || (await tokens()).length > before)]);
    return stop;
  }

  call(target, input = {}, more = {}) {
    return this.admin.call({ target, input, ...more });
  }

  policy(name, source) {
    return this.admin.request("PUT", `/v1/policies/${name}`, { source });
  }

  pending(agent) {
    return until(async () => {
      const approvals = await Array.fromAsync(this.admin.items("/v1/approvals", { query: { status: "pending" } }));
      return approvals.find((approval) => approval.agent_id === agent);
    });
  }

  /** Approves or rejects what an agent asks next. */
  async answer(agent, verb, body = {}) {
    const { id, action_hash } = await this.pending(agent);
    await this.admin.request("POST", `/v1/approvals/${id}/${verb}`, { action_hash, ...body });
  }
}

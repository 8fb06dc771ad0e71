// Each adapter with its real framework, in a process that can be killed.

import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { after, test } from "node:test";
import { Mesh, until } from "./mesh.ts";

const mockBinary = process.env.PARLEY_MODELMOCK ?? join(import.meta.dirname, "../../../bin/modelmock");
const mock = spawn(mockBinary, { env: {}, stdio: ["ignore", "pipe", "inherit"] });
after(() => mock.kill());
const [mockUrl] = await once(createInterface(mock.stdout), "line");

const mesh = await Mesh.start();
await mesh.policy(
  "refunds",
  `@id("yes") permit (principal, action, resource == ToolAction::"bank_refund");
   @id("ask") @decision("require_approval") permit (principal, action, resource == ToolAction::"bank_refund") when { context.parameters.cents > 1000 };
   @id("no") @reason("it is too much") forbid (principal, action, resource == ToolAction::"bank_refund") when { context.parameters.cents > 9000 };`,
);

const refund = (charge, cents = 500, why = "{{words}}") => ({ name: "refund", arguments: JSON.stringify({ charge, cents, why }) });
const uses = (...calls) => ({ calls });
const done = { text: "It is settled, in {{words}}." };

class Worker {
  events = [];

  constructor(framework) {
    this.framework = framework;
  }

  async start() {
    const env = {
      PARLEY_URL: mesh.url,
      PARLEY_DATA: mesh.data,
      OPENAI_BASE_URL: `${mockUrl}/v1`,
      OPENAI_API_KEY: "mock",
      OPENAI_AGENTS_DISABLE_TRACING: "1",
      LANGSMITH_TRACING: "false",
    };
    const command = [join(import.meta.dirname, "frameworks/agent.ts"), this.framework];
    this.process = spawn(process.execPath, command, { env, stdio: ["ignore", "pipe", "inherit"] });
    createInterface(this.process.stdout).on("line", (line) => this.events.push(JSON.parse(line)));
    await until(() => mesh.admin.request("GET", `/v1/agents/${this.framework}`).catch(() => assert.equal(this.process.exitCode, null)));
  }

  async kill() {
    if (this.process.kill("SIGKILL")) await once(this.process, "exit");
  }

  /** Starts a call with a model of its own, which answers from these turns. */
  async settle(name, input, turns, more = {}) {
    const model = `${this.framework}-${name}-${input.stream}`;
    assert.ok((await fetch(`${mockUrl}/scripts/${model}`, { method: "PUT", body: JSON.stringify(turns) })).ok);
    const { id } = await mesh.admin.start({ target: `${this.framework}.settle`, input: { model, ...input }, ...more });
    const told = (what) => this.events.filter((event) => event.model === model && event[what]);
    return {
      id,
      model,
      ended: () => mesh.admin.awaitCall(id),
      told: (what) => until(() => told(what)[0]),
      paid: () => told("paid").map(({ paid }) => [paid.charge, paid.cents]),
      answered: async () => (await (await fetch(`${mockUrl}/requests/${model}`)).json()).filter(({ status }) => status === 200),
    };
  }
}

for (const framework of ["vercel-ai", "openai-agents", "langgraph"]) {
  test(framework, async (t) => {
    const worker = new Worker(framework);
    t.after(() => worker.kill());
    await worker.start();

    await t.test("killed after its payments, it repeats none of them and no request", async () => {
      const turns = [
        { text: "I will look. ", calls: [{ name: "look", arguments: "{}" }], faults: [{ status: 500 }] },
        uses(refund("single")),
        uses(refund("twin"), refund("twin")),
        uses(refund("closed", 500, "again")),
        uses(refund("closed", 500, "again")),
        uses({ name: "hang", arguments: "{}" }),
        done,
      ];
      const calls = await Promise.all([false, true].map((stream) => worker.settle("killed", { stream }, turns)));
      for (const call of calls) await call.told("waits");
      await worker.kill();
      await worker.start();

      for (const [streamed, call] of calls.entries()) {
        const { status, error, attempt, result } = await call.ended();
        assert.deepEqual({ status, error, attempt }, { status: "succeeded", error: undefined, attempt: 2 });
        assert.deepEqual(call.paid().flat(), ["single", 500, "twin", 500]);
        assert.match(result.answer, /It is settled/);
        assert.equal(result.pieces.length > 2, Boolean(streamed));
        if (streamed) assert.match(result.pieces.join(""), /^I will look\. It is settled, in wording \d+\.$/);

        const requests = await call.answered();
        assert.equal(requests.length, turns.length);
        const [before, since] = requests.slice(-2).map(({ results }) => results.slice(1, 4).sort());
        assert.equal(new Set(before).size, 3);
        assert.deepEqual(since, before);
        assert.equal(requests.at(-1).results.filter((told) => told.includes("the bank is closed")).length, 2);
        assert.equal(since.filter((told) => told.includes("nothing was done again")).length, 1);

        const journal = await Array.fromAsync(mesh.admin.items(`/v1/calls/${call.id}/journal`));
        const { name } = journal.find((entry) => entry.kind === "model" && !entry.error);
        const { result: first } = await mesh.admin.request("GET", `/v1/calls/${call.id}/steps`, undefined, { query: { name } });
        assert.partialDeepStrictEqual(first, { model: call.model, answer: "I will look. ", input_tokens: 11, output_tokens: 5 });
        assert.match(JSON.stringify(first.prompt), /You settle tickets.*I want my money back/);
        const usage = () => Array.fromAsync(mesh.admin.items("/v1/usage", { query: { by: "model", tree: call.id } }));
        await until(async () => (await usage())[0]?.input_tokens === 11 * turns.length);
      }
    });

    for (const stream of [false, true]) {
      const suffix = stream ? ", streamed" : "";

      await t.test(`the model is told of a no, and an edit is what runs${suffix}`, async () => {
        const turns = [uses(refund("a", 9999)), uses(refund("b", 2000)), uses(refund("c", 3000)), done];
        const call = await worker.settle("refused", { stream }, turns);
        await mesh.answer(framework, "reject");
        await until(async () => (await call.answered()).length === 3);
        await mesh.answer(framework, "edit", { parameters: { charge: "c", cents: 1500, why: "half" } });
        assert.equal((await call.ended()).status, "succeeded");
        assert.deepEqual(call.paid(), [["c", 1500]]);
        assert.match((await call.answered()).at(-1).results.join("\n"), /it is too much.*\n.*rejected.*\n.*receipt.*\n.*changed.*1500/);
      });

      await t.test(`a tool's own error fails the call, once the tool beside it is done${suffix}`, async () => {
        const call = await worker.settle("broken", { stream }, [uses(refund("broken"), refund("slow", 2000)), done]);
        await mesh.answer(framework, "approve");
        assert.partialDeepStrictEqual((await call.ended()).error, { code: "RangeError", message: "the bank hung up" });
        assert.deepEqual(call.paid(), [["slow", 2000]]);
        assert.equal((await call.answered()).length, 1);
      });

      await t.test(`over_budget fails the call${suffix}`, async () => {
        const call = await worker.settle("budget", { stream }, [done], { budget: { limit: 10 } });
        await mesh.answer(framework, "reject");
        assert.equal((await call.ended()).error.code, "over_budget");
        assert.deepEqual(await call.answered(), []);
      });

      await t.test(`a provider's refusal fails the call${suffix}`, async () => {
        const call = await worker.settle("provider", { stream }, [uses(refund("a")), { faults: [{ status: 403 }] }]);
        assert.partialDeepStrictEqual(await call.ended(), { attempt: 1, error: { code: "model_failed" } });
      });

      await t.test(`a cancel ends the function${suffix}`, async () => {
        const call = await worker.settle("cancel", { stream }, [uses(refund("a", 2000)), done]);
        const { id } = await mesh.pending(framework);
        await mesh.admin.cancel(call.id);
        await call.told("raised");
        await until(async () => (await mesh.admin.request("GET", `/v1/approvals/${id}`)).status === "withdrawn");
        assert.deepEqual([call.paid(), (await call.answered()).length], [[], 1]);
      });
    }

    await t.test("no model is asked outside supervise", async () => {
      const call = await worker.settle("bare", { supervised: false }, [done]);
      assert.match((await call.ended()).error.message, /inside supervise/);
    });

    await t.test("an outage does not go to the model", async () => {
      const gate = join(mesh.data, framework);
      const call = await worker.settle("outage", {}, [uses(refund("gated", 500, gate)), done]);
      await call.told("waits");
      await mesh.kill();
      writeFileSync(gate, "");
      assert.partialDeepStrictEqual(await call.told("raised"), { raised: "NotAllowed", cause: "Unreachable" });
      await mesh.start();
      assert.equal((await call.ended()).status, "succeeded");
      assert.deepEqual([call.paid(), (await call.answered()).length], [[["gated", 500]], 2]);
    });
  });
}

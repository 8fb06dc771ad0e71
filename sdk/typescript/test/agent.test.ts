import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer } from "node:http";
import { buffer } from "node:stream/consumers";
import { describe, test } from "node:test";
import { setTimeout } from "node:timers/promises";
import { z } from "zod";
import * as parley from "../src/index.ts";
import { Mesh, until } from "./mesh.ts";

const { Client, call, Decimal, Failure, memory, NotAllowed, note, pause, protect, Router, send, step, withTimeout } = parley;

const mesh = await Mesh.start();
const { admin } = mesh;
await mesh.policy(
  "money",
  `permit (principal, action, resource) when { context.mutates_state && context.parameters.cents <= 100 };
   @decision("require_approval") permit (principal, action, resource) when { context.mutates_state && context.parameters.cents > 100 };`,
);
const stripe = { tool: "stripe", action: "refund" };
const get = (route) => admin.request("GET", route);
const again = () => new Failure("once more", { retryable: true });

describe("functions", { concurrency: true }, () => {
  test("schemas are declared and checked, and a router gives its prefix", async (t) => {
    const input = z.object({ name: z.string().refine((name) => name !== "Eve", "is not welcome"), mark: z.string().default("!") });
    const router = new Router("desk").skill("hello", { input, output: z.string().max(12) }, ({ name, mark }) => `Hello, ${name}${mark}`);
    const app = mesh.agent("greeter").include(router);
    assert.throws(() => app.include(router), /desk_hello is declared twice/);
    await mesh.serve(t, app);

    assert.equal((await mesh.call("greeter.desk_hello", { name: "Ada" })).result, "Hello, Ada!");
    await assert.rejects(mesh.call("greeter.desk_hello", { name: 1 }), { name: "Problem", status: 422 });
    assert.partialDeepStrictEqual((await mesh.call("greeter.desk_hello", { name: "Eve" })).error, {
      code: "invalid_input",
      message: "name: is not welcome",
    });
    assert.equal((await mesh.call("greeter.desk_hello", { name: "Bartholomew" })).error.code, "invalid_result");
  });

  test("numbers keep their digits through a step and a child", async (t) => {
    const app = mesh.agent("digits").skill("echo", (input) => input);
    app.skill("main", async (input) => call("digits.echo", await step("keep", () => input)));
    app.skill("float", { input: z.number() }, (input) => input);
    await mesh.serve(t, app);
    const input = { id: 616581622363398142n, rate: new Decimal("0.12345678901234567890") };
    assert.deepEqual((await mesh.call("digits.main", input)).result, input);
    assert.equal((await mesh.call("digits.float", new Decimal("0.10000000000000001"))).result, 0.1);
  });

  test("a result that is unfit fails its call, and no other", async (t) => {
    const results = { nan: Number.NaN, huge: "x".repeat(9 << 20), half: "\ud800", deep: JSON.parse("[".repeat(200) + "]".repeat(200)) };
    const app = mesh.agent("unfit").skill("give", (name) => results[name]);
    await mesh.serve(t, app);
    for (const name of ["nan", "huge", "half", "deep"]) {
      assert.partialDeepStrictEqual(await mesh.call("unfit.give", name), { status: "failed", attempt: 1 }, name);
    }
    assert.partialDeepStrictEqual(await mesh.call("unfit.give", "nothing"), { status: "succeeded", result: null });
  });

  test("a rerun repeats no step, send, use of memory or child", async (t) => {
    const runs = [];
    const got = [];
    let tickets = 0;
    const app = mesh.agent("rerun").skill("ticket", () => ++tickets);
    app.onMessage(({ data }) => got.push(data));
    app.skill("main", async (_, { attempt }) => {
      const random = await step("zufällig", () => Math.random());
      await send("hello", { to: "rerun" });
      await memory().set("a/b ?", ((await memory().get("a/b ?")) ?? 0) + 1);
      const keys = (await Array.fromAsync(memory().keys())).map(({ key, value }) => [key, value]);
      const children = await Promise.all([1, 2, 3, 4].map(() => call("rerun.ticket")));
      await note("nearly", { progress: 90 });
      runs.push({ random, keys, children });
      if (attempt === 1) throw again();
      await send("bye", { to: "rerun" });
      await step("zufällig", () => 0);
    });
    await mesh.serve(t, app);
    assert.match((await mesh.call("rerun.main")).error.message, /there is a step "zufällig" already/);
    assert.deepEqual(runs[1], runs[0]);
    assert.deepEqual([runs[0].keys, tickets], [[["a/b ?", 1]], 4]);
    await until(() => got.includes("bye"));
    assert.deepEqual(got, ["hello", "bye"]);
  });

  test("a step that was cut short gives a rerun the reason that its caller got", async (t) => {
    const caught = [];
    const app = mesh.agent("late").skill("main", async (_, { attempt }) => {
      const slow = () => withTimeout(attempt === 1 ? 1 : 120_000, (signal) => step("slow", () => setTimeout(120_000, null, { signal })));
      caught.push(await slow().catch((error) => error.name));
      await until(async () => (await get(`/v1/calls/${parley.currentCall().call_id}/journal`)).items.length);
      await step("instead", () => 1);
      if (attempt === 1) throw again();
    });
    await mesh.serve(t, app);
    await mesh.call("late.main");
    assert.deepEqual(caught, ["TimeoutError", "TimeoutError"]);
  });

  test("a fan-out that is wider than what is waited for at once has all its results", async (t) => {
    const numbers = Array.from({ length: 300 }, (_, at) => at);
    const app = mesh.agent("wide").skill("echo", (n) => n);
    app.skill("main", () => Promise.all(numbers.map((n) => call("wide.echo", n))));
    await mesh.serve(t, app);
    assert.deepEqual((await mesh.call("wide.main")).result, numbers);
  });

  test("a function that calls itself needs only one slot", async (t) => {
    const app = mesh.agent("deep", { concurrency: 1 }).skill("sum", async (n) => n && n + (await call("deep.sum", n - 1)));
    await mesh.serve(t, app);
    assert.equal((await mesh.call("deep.sum", 4)).result, 10);
  });

  test("a trigger's payload is transformed, and no caller can pose as one", async (t) => {
    const seen = [];
    const options = { triggers: [{ source: "bearer", secret: "a-secret-that-is-long-enough" }], transform: (payload) => payload.n };
    const app = mesh.agent("hooked").skill("take", options, (input, { delivery }) => seen.push([input, delivery?.source]));
    await mesh.serve(t, app);
    await admin.as("a-secret-that-is-long-enough").request("POST", "/hooks/hooked.take", { n: 7 });
    await until(() => seen.length);
    const posing = { event: { n: 8 }, _meta: { source: "stripe" } };
    await mesh.call("hooked.take", posing);
    assert.deepEqual(seen, [
      [7, "bearer"],
      [posing, undefined],
    ]);
  });

  test("a cancelled call aborts its signal", async (t) => {
    let signal: AbortSignal;
    const app = mesh.agent("cancelled").skill("wait", (_, context) => {
      signal = context.signal;
      return once(signal, "abort");
    });
    await mesh.serve(t, app);
    const { id } = await admin.start({ target: "cancelled.wait" });
    await until(() => signal);
    await admin.cancel(id);
    await until(() => signal.aborted);
    assert.ok(signal.reason instanceof parley.Withdrawn);
  });

  test("a stop lets work finish, and gives back what waits for a person or takes too long", async (t) => {
    const gate = Promise.withResolvers();
    const begun = [];
    const app = mesh.agent("leaver").skill("ask", async () => (await pause("Go on?")).approved);
    app.skill("work", () => begun.push("work") && gate.promise);
    const hasty = mesh.agent("hasty", { drainTimeoutMs: 0 });
    hasty.skill("hang", () => (begun.push("hang") > 2 ? "at last" : new Promise(() => {})));
    const stops = [await mesh.serve(t, app), await mesh.serve(t, hasty)];
    const calls = ["leaver.ask", "leaver.work", "hasty.hang"].map((target) => mesh.call(target, {}, { max_attempts: 1 }));
    await mesh.pending("leaver");
    await until(() => begun.length === 2);

    const stopped = Promise.all(stops.map((stop) => stop()));
    await stops[1]();
    gate.resolve("finished");
    await stopped;
    await Promise.all([mesh.serve(t, app), mesh.serve(t, hasty), mesh.answer("leaver", "approve")]);
    const results = (await Promise.all(calls)).map(({ result }) => result);
    assert.deepEqual(results, [true, "finished", "at last"]);
  });

  test("a serverless handler takes signed calls, with a journal, from each of its instances", async (t) => {
    let steps = 0;
    const app = mesh.agent("lambda").skill("work", async (input, { attempt }) => {
      await step("count", () => ++steps);
      if (attempt === 1) throw again();
      return input;
    });
    const server = createServer(async (request, reply) => {
      const response = await handle(new Request(endpoint, { method: "POST", headers: request.headers, body: await buffer(request) }));
      reply.writeHead(response.status).end(await response.text());
    }).listen(0, "127.0.0.1");
    t.after(() => server.close().closeAllConnections());
    await once(server, "listening");
    const endpoint = `http://127.0.0.1:${server.address().port}/`;
    const handle = await app.handler(endpoint);
    await app.handler(endpoint);

    assert.deepEqual([(await mesh.call("lambda.work", 2n ** 64n)).result, steps], [2n ** 64n, 1]);
    assert.equal((await handle(new Request(endpoint, { method: "POST", body: "{}" }))).status, 401);
    await assert.rejects(app.serve(), /are pushed to an endpoint/);
  });
});

describe("tools", { concurrency: true }, () => {
  test("a tool runs with what a person has edited, and not after a no", async (t) => {
    const refund = protect(stripe, ({ cents }) => cents);
    const app = mesh.agent("edited").skill("main", () => refund({ cents: 500 }).catch((error) => error instanceof NotAllowed && "refused"));
    await mesh.serve(t, app);
    const edited = mesh.call("edited.main");
    await mesh.answer("edited", "edit", { parameters: { cents: 300, rate: new Decimal("1.0") } });
    assert.equal((await edited).result, 300);
    const rejected = mesh.call("edited.main");
    await mesh.answer("edited", "reject");
    assert.equal((await rejected).result, "refused");
  });

  test("parameters that change during a wait do not run", async (t) => {
    const order = { cents: 500 };
    const refund = protect(stripe, () => assert.fail("it ran"));
    const app = mesh.agent("changed").skill("main", () => refund(order));
    await mesh.serve(t, app);
    const calling = mesh.call("changed.main");
    await mesh.pending("changed");
    order.cents = 50_000;
    await mesh.answer("changed", "approve");
    assert.match((await calling).error.message, /not exactly what was permitted/);
  });

  test("equal uses under Promise.all each act, and keep their results in a rerun", async (t) => {
    let paid = 0;
    const runs = [];
    const refund = protect(stripe, () => ++paid);
    const app = mesh.agent("fan").skill("main", async () => {
      if (runs.push(await Promise.all([1, 2, 3].map(() => refund({ cents: 50 })))) === 1) throw again();
    });
    await mesh.serve(t, app);
    await mesh.call("fan.main");
    assert.deepEqual([paid, runs[1]], [3, runs[0]]);
  });

  test("a retry after Promise.race does not pay twice", async (t) => {
    let paid = 0;
    const [began, gate] = [Promise.withResolvers(), Promise.withResolvers()];
    const refund = protect(stripe, () => {
      began.resolve(++paid);
      return gate.promise;
    });
    const app = mesh.agent("racer").skill("main", async () => {
      await Promise.race([refund({ cents: 50 }), began.promise]);
      return refund({ cents: 50 }).finally(gate.resolve);
    });
    await mesh.serve(t, app);
    assert.match((await mesh.call("racer.main")).error.message, /an equal use is under way/);
    assert.equal(paid, 1);
  });

  test("a tool that is cut short is in doubt, and its retry waits for a person", async (t) => {
    let paid = 0;
    const impatient = new AbortController();
    const refund = protect(stripe, (_, { signal }) => {
      paid++;
      impatient.abort();
      signal.throwIfAborted();
    });
    const app = mesh.agent("cut").skill("main", async () => {
      await parley.withSignal(impatient.signal, () => refund({ cents: 50 })).catch(() => {});
      return withTimeout(120_000, () => refund({ cents: 50 }));
    });
    await mesh.serve(t, app);
    const { id } = await admin.start({ target: "cut.main" });
    await until(async () => (await get(`/v1/calls/${id}`)).reason === "in_doubt");
    const [doubt] = (await get("/v1/actions?agent=cut")).items;
    await admin.request("POST", `/v1/actions/${doubt.id}/resolve`, { try: doubt.try, happened: true, result: "re_1" });
    assert.deepEqual([(await admin.awaitCall(id)).result, paid], ["re_1", 1]);
  });

  test("a tool works outside an agent, and leaves receipts that verify", async () => {
    const { token } = await admin.request("POST", "/v1/agents", { id: "script" });
    let paid = 0;
    const refund = protect({ ...stripe, once: ({ id }) => `${id}`, client: admin.as(token) }, () => ++paid);
    const order = { id: 616581622363398142n, cents: 50 };
    assert.deepEqual([await refund(order), await refund(order)], [1, 1]);

    const receipts = await until(async () => {
      const sealed = await Array.fromAsync(admin.items("/v1/receipts"));
      return sealed.length >= 2 && sealed;
    });
    assert.equal(await parley.verifyReceipts(receipts), receipts.at(-1).receipt_hash);
    await assert.rejects(parley.verifyReceipts(receipts.slice(1)), /receipt 1 does not follow/);
    await assert.rejects(parley.verifyReceipts(receipts.with(1, { ...receipts[1], tool: "other" })), /receipt 2 was altered/);
    await assert.rejects(parley.verifyReceipts([]), /no receipts/);
  });

  test("while Parley is away, only a harmless read runs", async (t) => {
    const away = createServer((request) => request.socket.destroy()).listen(0, "127.0.0.1");
    t.after(() => away.close());
    await once(away, "listening");
    const client = new Client({ url: `http://127.0.0.1:${away.address().port}`, token: "x", patienceMs: 0 });
    const use = (options) => protect({ ...stripe, client, ...options }, () => "ran")({});
    assert.equal(await use({ readOnly: true }), "ran");
    await assert.rejects(use({ readOnly: true, highRisk: true }), NotAllowed);
    await assert.rejects(use({}), NotAllowed);
  });
});

describe("mail", { concurrency: true }, () => {
  test("replicas take turns, in order, and a message that fails comes again", async (t) => {
    const got = [];
    let hasFailed = false;
    const replica = () =>
      mesh.agent("reader").onMessage(({ data }) => {
        if (data === 3 && !hasFailed) {
          hasFailed = true;
          throw new Error("not yet");
        }
        got.push(data);
      });
    const numbers = Array.from({ length: 310 }, (_, at) => at);
    const stopFirst = await mesh.serve(t, replica());
    for (const payload of numbers.slice(0, 300)) await admin.send({ to: "reader", payload });
    await until(() => got.length === 300);
    await mesh.serve(t, replica());
    await stopFirst();
    for (const payload of numbers.slice(300)) await admin.send({ to: "reader", payload });
    await until(() => got.includes(309));
    assert.deepEqual(got, numbers);
  });

  test("a dead letter can be sent again", async (t) => {
    await admin.request("POST", "/v1/agents", { id: "parked" });
    await admin.send({ to: "parked", payload: "poison" });
    const [event] = (await get("/v1/agents/parked/inbox?wait=30s")).items;
    await admin.request("POST", "/v1/agents/parked/inbox/fail", { cursor: `${event.parleystream}@${event.parleyrevision}`, final: true });
    const got = [];
    const app = mesh.agent("parked").onMessage(({ data }) => got.push(data));
    await mesh.serve(t, app);
    await admin.retryDeadLetter(await until(async () => (await admin.deadLetters("parked").next()).value));
    await until(() => got.length);
    assert.deepEqual(got, ["poison"]);
  });

  test("an agent without a handler answers for its preferences, and keeps its mail", async (t) => {
    await mesh.serve(t, mesh.agent("terse", { profile: { verbosity: "terse" } }));
    const asker = admin.as((await admin.request("POST", "/v1/agents", { id: "asker" })).token);
    await asker.send({ to: "terse", payload: "kept" });
    assert.equal((await asker.preferences("terse")).verbosity, "terse");
    assert.equal((await get("/v1/agents/terse/inbox")).items[0].data, "kept");
  });
});

test("a client finds a local server's token, and keeps it from any other", (t) => {
  t.mock.property(process, "env", { PARLEY_URL: mesh.url, PARLEY_DATA: mesh.data });
  assert.equal(new Client().endpoint.token, admin.endpoint.token);
  assert.equal(new Client({ url: "https://127.0.0.1.example" }).endpoint.token, "");
  assert.throws(() => new Client({ url: "localhost:7420" }), /is not a URL such as/);
});

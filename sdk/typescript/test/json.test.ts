import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";
import { canonical, Decimal, decode, encode, Failure, registerErrors } from "../src/index.ts";
import { describe, preserve, revive } from "../src/recorded-errors.ts";

const vectors = JSON.parse(readFileSync(new URL("../../testdata/canonical.json", import.meta.url), "utf8"));

test("the canonical form is that of the shared vectors", () => {
  for (const [text, form] of Object.entries(vectors.forms)) assert.equal(canonical(text), form);
  for (const text of vectors.refused) assert.throws(() => canonical(text), SyntaxError, text);
});

test("the canonical form of random JSON has its value, whatever its spacing", () => {
  let seed = 1;
  const below = (limit) => {
    seed = (seed * 48271) % 2147483647;
    return seed % limit;
  };
  const text = () => Array.from({ length: below(5) }, () => [...'"\\{}[],: \n\u0000aé😀'][below(14)]).join("");
  const list = (depth) => Array.from({ length: below(4) }, () => value(depth - 1));
  const makers = [text, () => below(2000) / 8 - 99, () => null, list, (depth) => Object.fromEntries(list(depth).map((v) => [text(), v]))];
  const value = (depth) => makers[below(depth > 0 ? 5 : 3)](depth);
  for (let round = 0; round < 2000; round++) {
    const original = value(4);
    const form = canonical(JSON.stringify(original, null, 2));
    assert.deepEqual(JSON.parse(form), original);
    assert.equal(canonical(JSON.stringify(original)), form);
    const cut = form.slice(0, below(form.length));
    if (/^["[{]/.test(cut)) assert.throws(() => canonical(cut), SyntaxError, cut);
  }
});

test("a number keeps its digits", () => {
  const text = '[616581622363398142,-9007199254740992,0.12345678901234567890,1e400,1e-400,{"n":12345678.123456789012}]';
  assert.equal(encode(decode(text)), text);
  assert.equal(decode("616581622363398142"), 616581622363398142n);
  assert.deepEqual(decode(" 0.12345678901234567890"), new Decimal("0.12345678901234567890"));
  assert.deepEqual(decode("[9007199254740991,0.30000000000000004,1.500000000000000000,1e100]"), [2 ** 53 - 1, 0.1 + 0.2, 1.5, 1e100]);
});

test("what JSON cannot hold is refused, and not written as null or {}", () => {
  for (const lost of [Number.NaN, "\ud800", new Map([[1, 2]]), new Set([1]), [1].values(), Promise.resolve(1)]) {
    assert.throws(() => encode({ lost }), /JSON cannot hold .*"lost"/);
  }
});

test("a recorded error comes back with its class and its plain properties", () => {
  class CardError extends Error {
    status = 402;
    request = { secret: "hunter2" };
  }
  class Declined extends CardError {}
  registerErrors(CardError);
  const again = (error) => revive(decode(encode(preserve(error))));

  const card = again(new Declined("declined"));
  assert.ok(card instanceof CardError);
  assert.deepEqual([card.message, card.status, card.request], ["declined", 402, undefined]);
  const failure = again(new Failure("no", { code: "closed", retryable: true, details: { until: 9 } }));
  assert.deepEqual([failure instanceof Failure, failure.code, failure.retryable, failure.details], [true, "closed", true, { until: 9 }]);
  assert.equal(again(new DOMException("late", "TimeoutError")).name, "TimeoutError");
  assert.equal(again("text").message, "text");
  assert.ok(describe(again(new Error("wrapped", { cause: new Failure("busy", { retryable: true }) }))).retryable);
});

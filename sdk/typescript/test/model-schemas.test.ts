import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";
import { dropNulls, forAnswer, forAnthropic, forOpenAI, forTool, Inexpressible } from "../src/ai/schemas.ts";
import { decode } from "../src/json.ts";

const vectors = decode(readFileSync(new URL("../../testdata/model_schemas.json", import.meta.url), "utf8"));

function reduced(reduce, whole) {
  try {
    return reduce(whole);
  } catch (error) {
    if (error instanceof Inexpressible) return error.message;
    throw error;
  }
}

for (const vector of vectors.answers) {
  test(`an answer's schema: ${vector.name}`, () => {
    const { schema, wrapped } = forAnswer(vector.schema);
    assert.equal(wrapped, vector.wrapped ?? false);
    assert.deepEqual(reduced(forOpenAI, schema), vector.openai);
    assert.deepEqual(reduced(forAnthropic, schema), vector.anthropic);
    dropNulls(schema, vector.written);
    assert.deepEqual(vector.written, vector.read);
  });
}

for (const vector of vectors.tools) {
  test(`a tool's schema: ${vector.name}`, () => {
    assert.deepEqual(forTool(vector.schema), { schema: vector.shown, wrapped: vector.wrapped ?? false });
  });
}

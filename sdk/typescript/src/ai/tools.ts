// Tools, and what a model is told of their uses.

import { hash } from "node:crypto";
import { Failure, messageOf, NotAllowed, Problem } from "../errors.ts";
import { decode, encode } from "../json.ts";
import { jsonSchemaOf, type Schema, validateDecoded } from "../schema.ts";
import { currentSignal } from "../scope.ts";
import type { ToolCall, ToolResult } from "./model.ts";
import { dropNulls, forTool, isObject, type JsonSchema } from "./schemas.ts";

/** OpenAI's limit, and more than a model chooses well among. */
const MAX_TOOLS = 128;
/** Keeps one result from filling the model's context. */
const MAX_RESULT = 100_000;
const MAX_NAME = 64;

/** With these codes Parley says no to what a model has asked for, and nothing has happened. */
const REFUSALS = [
  "invalid_input",
  "malformed_json",
  "policy_denied",
  "forbidden",
  "consent_exceeded",
  "approval_expired",
  "once_taken",
  "unknown_agent",
  "unknown_function",
  "not_found",
];

/** It counts an invalid field if the model chose it, as with an amount that a budget cannot add up. */
export function isRefusal({ code, field }: Problem): boolean {
  return code === "invalid_field" ? field.startsWith("parameters") || field === "resource" : REFUSALS.includes(code);
}

/** Throw it in a tool that has done nothing, to tell the model why. The model then goes on. */
export class ToolError extends Failure {
  override name = "ToolError";

  constructor(message: string, options?: ErrorOptions) {
    super(message, { ...options, code: "tool_error", acted: false });
  }
}

export interface Tool {
  name: string;
  description: string;
  schema: JsonSchema;
  /** What it takes is the argument `input`. */
  wrapped: boolean;
  run(input: unknown): Promise<unknown>;
}

/** One or more tools for a model, from `tool`, `mesh` or `gateway`. */
export interface Tools {
  find(): Promise<Tool[]>;
}

export interface ToolDescription<Input> {
  name: string;
  description?: string;
  /** Checks the model's arguments, and gives them their type. */
  input: Schema<Input>;
  /** What the model is shown, where the library of `input` cannot write that, as for a bigint. */
  jsonSchema?: JsonSchema;
}

/** Changes a name that the providers would refuse, and keeps it apart from others. */
export function newTool(name: string, description: string | undefined, schema: unknown, run: Tool["run"]): Tool {
  const safe = name.replace(/[^A-Za-z0-9_-]/gu, "_");
  const isFit = safe === name && name.length <= MAX_NAME;
  const known = isFit ? name : `${safe.slice(0, 55)}_${hash("sha256", name).slice(0, 8)}`;
  return { name: known, description: description ?? "", ...forTool(schema), run };
}

/** Returns what a model is shown of a schema. */
export function shown(schema: Schema, given: JsonSchema | undefined, what: string): JsonSchema {
  const written = given ?? jsonSchemaOf(schema, "input");
  if (written) return written;
  throw new Failure(`the schema of ${what} cannot be written as JSON Schema; give that as jsonSchema`, { code: "model_schema" });
}

/**
 * Makes a tool of a function, such as one from `protect`. The model is told of arguments that do not fit,
 * of a refusal by the guard, and of an error that says that nothing was done. Any other error ends the conversation.
 */
export function tool<Input>({ name, description, input, jsonSchema }: ToolDescription<Input>, run: (input: Input) => unknown): Tools {
  const made = newTool(name, description, shown(input, jsonSchema, `the tool ${name}`), async (given) => {
    const checked = await validateDecoded(input, given, "invalid_input").catch((cause) => {
      throw new ToolError(`the arguments do not fit the schema: ${messageOf(cause)}`, { cause });
    });
    return run(checked);
  });
  return { find: async () => [made] };
}

export async function gather(sources: readonly Tools[]): Promise<Map<string, Tool>> {
  const tools = new Map<string, Tool>();
  for (const source of sources) {
    for (const found of await source.find()) {
      if (tools.has(found.name)) throw new Error(`there are two tools named ${found.name}`);
      tools.set(found.name, found);
    }
  }
  if (tools.size > MAX_TOOLS) throw new RangeError(`a model can have at most ${MAX_TOOLS} tools; name those that it needs`);
  return tools;
}

/** Throws only where the conversation cannot go on. */
export async function use(tools: Map<string, Tool>, call: ToolCall): Promise<ToolResult> {
  try {
    const chosen = tools.get(call.name);
    if (!chosen) throw new ToolError(`there is no tool ${call.name}`);
    const result = await chosen.run(read(chosen, call.arguments));
    return { id: call.id, text: shortened(typeof result === "string" ? result : encode(result)) };
  } catch (error) {
    if (currentSignal()?.aborted || !isForModel(error)) throw error;
    return { id: call.id, text: shortened(messageOf(error)), is_error: true };
  }
}

function read({ schema, wrapped }: Tool, text: string): unknown {
  let given: unknown;
  try {
    given = decode(text.trim() || "{}");
  } catch (cause) {
    throw new ToolError("the arguments are not a JSON object", { cause });
  }
  if (!isObject(given)) throw new ToolError("the arguments are not a JSON object");
  dropNulls(schema, given);
  if (wrapped && !("input" in given)) throw new ToolError("the argument input is missing");
  return wrapped ? given.input : given;
}

/** Whether an error is a refusal. After any other the tool may have acted, and a model that asked again in other words would have it act twice. */
export function isForModel(error: unknown): boolean {
  if (error instanceof Failure) {
    const hasDeclined = (error.acted === false || error.didNothing) && !error.retryable;
    return hasDeclined || ["tool_error", "invalid_input", "NotAllowed"].includes(error.code);
  }
  if (!(error instanceof NotAllowed)) return false;
  return error.cause instanceof Problem ? isRefusal(error.cause) : !(error.cause instanceof DOMException);
}

function shortened(text: string): string {
  return (text.length <= MAX_RESULT ? text : `${text.slice(0, MAX_RESULT)}\n[The rest is left out.]`).toWellFormed();
}

// A prompt, and the exchanges that follow from it.

import { randomBytes } from "node:crypto";
import { Deeds, ModelToolCall } from "../deeds.ts";
import { Failure, messageOf } from "../errors.ts";
import { decode, encode } from "../json.ts";
import { type Schema, validateDecoded } from "../schema.ts";
import { currentSignal, here, within } from "../scope.ts";
import { repeatableStep } from "../steps.ts";
import { exchange } from "./exchange.ts";
import type { Message, Model, Reply, Request, ToolCall, ToolResult } from "./model.ts";
import { complete } from "./retry.ts";
import { dropNulls, forAnswer, isObject, type JsonSchema } from "./schemas.ts";
import { gather, shown, type Tool, type Tools, use } from "./tools.ts";

const DEFAULT_LIMITS = { maxTokens: 8192, maxTurns: 20, maxTotalTokens: 500_000 };
/** Keeps a long prompt from making its step too large to record, after its answer is paid for. */
const MAX_RECORDED_PROMPT = 1 << 20;
/** The fields of a provider's request that the loop and the budgets depend on. */
const OWN_FIELDS = ["model", "messages", "system", "tools", "stream", "n", "max_tokens", "max_completion_tokens", "response_format"];
const OPTIONS = ["system", "history", "tools", "onText", "temperature", "extra", "schema", "jsonSchema", ...Object.keys(DEFAULT_LIMITS)];

export interface AskOptions {
  system?: string;
  /** What was said before the prompt. */
  history?: readonly { role: "user" | "assistant"; text: string }[];
  tools?: readonly Tools[];
  /** Gets each piece of the answer's text. An exchange that a rerun replays gives all its text at once. */
  onText?: (text: string) => unknown;
  temperature?: number;
  /** The provider's own fields, such as reasoning_effort or thinking. */
  extra?: Record<string, unknown>;
  /** Of each answer, with the model's thinking: 8,192 by default. */
  maxTokens?: number;
  /** 20 by default. */
  maxTurns?: number;
  /** Of all the exchanges, in and out: 500,000 by default. */
  maxTotalTokens?: number;
}

interface Typed<T> {
  schema: Schema<T>;
  /** What the model is shown, where the library of `schema` cannot write that. */
  jsonSchema?: JsonSchema;
}

/** Returns a model's answer, as plain text or as its `schema` reads it. One that does not fit is sent back once, with the reason. */
export function ask<T>(model: Model, prompt: string, options: AskOptions & Typed<T>): Promise<T>;
export function ask(model: Model, prompt: string, options?: AskOptions): Promise<string>;
export async function ask(model: Model, prompt: string, options: AskOptions & Partial<Typed<unknown>> = {}): Promise<unknown> {
  check(options);
  const { schema } = options;
  const wanted = schema && forAnswer(shown(schema, options.jsonSchema, "the answer"));
  const conversation = new Conversation(model, prompt, wanted?.schema, await gather(options.tools ?? []), options);
  for (let isCorrected = false; ; isCorrected = true) {
    const reply = await conversation.answer();
    if (!schema || !wanted) return reply.answer;
    try {
      const value = decode(reply.answer);
      dropNulls(wanted.schema, value);
      if (!wanted.wrapped) return await validateDecoded(schema, value, "model_mismatch");
      if (!isObject(value) || !("answer" in value)) throw new TypeError("it is not an object with the property answer");
      return await validateDecoded(schema, value.answer, "model_mismatch");
    } catch (error) {
      if (isCorrected) throw new Failure(`the model's answer does not fit the schema: ${messageOf(error)}`, { code: "model_mismatch" });
      conversation.sendBack(reply, messageOf(error));
    }
  }
}

function check(options: AskOptions): void {
  const unknown = Object.keys(options).find((name) => !OPTIONS.includes(name));
  if (unknown) throw new TypeError(`there is no option ${unknown}; the options are ${OPTIONS.join(", ")}`);
  const { maxTokens = 1, maxTurns = 1, maxTotalTokens = 1, history = [], extra = {} } = options;
  if (![maxTokens, maxTurns, maxTotalTokens].every((limit) => Number.isInteger(limit) && limit >= 1)) {
    throw new RangeError("a limit of tokens or of turns must be at least 1, and an integer");
  }
  if (history.some(({ role, text }) => !["user", "assistant"].includes(role) || typeof text !== "string")) {
    throw new TypeError("a message of the history needs a text, and the role user or assistant");
  }
  const taken = OWN_FIELDS.find((field) => field in extra);
  if (taken) throw new TypeError(`${taken} cannot be among the extra fields`);
}

function checkWhole({ stop, answer, output_tokens }: Reply): void {
  if (stop === "end") return;
  if (stop === "refused") throw new Failure(`the model refused to answer: ${answer || "it gave no reason"}`, { code: "model_refused" });
  const why =
    stop === "truncated" ? ` after ${output_tokens} tokens; raise the limit of tokens, or ask for less` : `, for the reason ${stop}`;
  throw new Failure(`the model's answer was cut short${why}`, { code: "model_truncated" });
}

/**
 * Its first exchange is known in the journal by what is asked. That exchange records a random id, by which the later
 * ones and the uses of tools are known. So a rerun finds them whatever has become of the tools, the model or the options.
 */
class Conversation {
  readonly #model: Model;
  readonly #options: AskOptions;
  readonly #request: Request;
  readonly #tools: Map<string, Tool>;
  readonly #deeds = new Deeds();
  #turns = 0;
  #tokens = 0;
  /** How many of the messages earlier exchanges have on the record. */
  #recorded = 0;

  constructor(model: Model, prompt: string, schema: JsonSchema | undefined, tools: Map<string, Tool>, options: AskOptions) {
    const { system = "", history = [], temperature, extra, maxTokens = DEFAULT_LIMITS.maxTokens } = options;
    this.#model = model;
    this.#options = options;
    this.#tools = tools;
    this.#request = {
      system,
      messages: [...history, { role: "user", text: prompt } as const].map(({ role, text }) => ({ role, text: text.toWellFormed() })),
      tools: Array.from(tools.values(), ({ name, description, schema }) => ({ name, description, schema })),
      schema,
      maxTokens,
      extra: temperature === undefined ? { ...extra } : { ...extra, temperature },
    };
  }

  /** Goes on until the model asks for no more tools. */
  async answer(): Promise<Reply> {
    for (;;) {
      this.#turns++;
      const reply = await this.#exchange();
      checkWhole(reply);
      if (!reply.tool_calls?.length) return reply;
      // A tool must not act if the model could not be told what came of it.
      this.#checkLimits();
      const results: ToolResult[] = [];
      for (const [at, call] of reply.tool_calls.entries()) {
        const name = `tool:${this.#deeds.id}/${this.#turns}/${at + 1}`;
        const { actions = [], children = {}, ...result } = await repeatableStep(name, null, () => this.#use(call));
        for (const id of actions) this.#deeds.actions.add(id);
        for (const [request, id] of Object.entries(children)) this.#deeds.children.set(request, id);
        results.push(result);
      }
      this.#follow(reply, { role: "user", tool_results: results });
    }
  }

  /** Records the deeds too, by which a rerun knows what the model has already had done. */
  async #use(call: ToolCall): Promise<ToolResult & { actions?: string[]; children?: Record<string, string> }> {
    const toolCall = new ModelToolCall(this.#deeds);
    const result = await within({ ...here(), toolCall }, () => use(this.#tools, call));
    const actions = toolCall.actions.length > 0 ? toolCall.actions : undefined;
    const children = toolCall.children.size > 0 ? Object.fromEntries(toolCall.children) : undefined;
    return { ...result, text: toolCall.withRemarks(result.text), actions, children };
  }

  sendBack(reply: Reply, mismatch: string): void {
    this.#follow(reply, { role: "user", text: `That does not fit the schema: ${mismatch.toWellFormed()}\nAnswer again.` });
    this.#checkLimits();
  }

  #follow({ answer, tool_calls, blocks }: Reply, next: Message): void {
    const { messages } = this.#request;
    if (answer || tool_calls) messages.push({ role: "assistant", text: answer, tool_calls, blocks });
    this.#recorded = messages.length;
    messages.push(next);
  }

  #checkLimits(): void {
    const { maxTurns = DEFAULT_LIMITS.maxTurns, maxTotalTokens = DEFAULT_LIMITS.maxTotalTokens } = this.#options;
    const notDone = (after: string): Failure => new Failure(`the model is still not done after ${after}`, { code: "model_limit" });
    if (this.#turns >= maxTurns) throw notDone(`${this.#turns} turns, which is the limit`);
    if (this.#tokens >= maxTotalTokens) throw notDone(`${this.#tokens} tokens, and the limit is ${maxTotalTokens}`);
  }

  async #exchange(): Promise<Reply> {
    const request = this.#request;
    const { onText } = this.#options;
    // The callback's error is held back until the answer, which is paid for, is recorded.
    const errors: unknown[] = [];
    const write = async (text: string): Promise<void> => {
      try {
        if (errors.length === 0) await onText?.(text);
      } catch (error) {
        errors.push(error);
      }
    };
    let isReplayed = true;
    // Stored steps depend on what is asked.
    const asked = this.#deeds.id ? [this.#deeds.id, this.#turns] : [request.system, request.messages, request.schema ?? null];
    const estimate = { model: this.#model.name, max_tokens: request.maxTokens, prompt_bytes: Buffer.byteLength(encode(request)) };
    const reply = await exchange(asked, estimate, async (report) => {
      isReplayed = false;
      const fresh = await complete(() => this.#model.complete(request, { signal: currentSignal(), onText: onText && write }), report);
      return {
        ...fresh,
        conversation: this.#deeds.id || randomBytes(8).toString("hex"),
        prompt: this.#newInPrompt(),
        max_tokens: request.maxTokens,
      };
    });
    // If the limit has been raised since an earlier run, the answer may now fit.
    if (reply.stop === "truncated" && reply.max_tokens < request.maxTokens) return this.#exchange();
    if (isReplayed && reply.answer && reply.stop !== "refused") await write(reply.answer);
    if (errors.length > 0) throw errors[0];
    this.#deeds.id = reply.conversation;
    this.#tokens += reply.input_tokens + reply.output_tokens;
    return reply;
  }

  /** Leaves out what earlier exchanges have, so that the record grows as the conversation does. */
  #newInPrompt(): object {
    const { system, messages } = this.#request;
    const opening = { system: system || undefined, tools: this.#tools.size > 0 ? [...this.#tools.keys()] : undefined };
    const prompt = { ...(this.#recorded === 0 && opening), messages: messages.slice(this.#recorded) };
    const size = Buffer.byteLength(encode(prompt));
    return size <= MAX_RECORDED_PROMPT ? prompt : { omitted_bytes: size };
  }
}

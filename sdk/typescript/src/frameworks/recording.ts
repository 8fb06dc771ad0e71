// A framework's request to a model, as an exchange.

import { hash } from "node:crypto";
import { exchange, type Usage } from "../ai/exchange.ts";
import { mayPass } from "../ai/retry.ts";
import { Failure, messageOf } from "../errors.ts";
import { currentSignal } from "../scope.ts";
import { MAX_RECORDED_BYTES } from "../steps.ts";
import { currentSupervisor, type Supervisor } from "./supervisor.ts";

/** What is reserved for a request that sets no limit: the longest answer that today's large models give. */
const UNLIMITED_TOKENS = 128_000;
const MODEL_FAILED = "model_failed";

/** A message, without the ids and times that differ from run to run. A tool's result has the role "tool". */
export interface Said {
  role: string;
  [field: string]: unknown;
}

export interface ModelRequest<Reply> {
  model: string;
  maxTokens: number | undefined;
  messages: Said[];
  /** What else the model reads, such as the schemas of tools. */
  schemas: unknown;
  /** The framework's own signal. */
  signal: AbortSignal | undefined;
  summarize(reply: Reply): { answer: string; input_tokens: number | undefined; output_tokens: number | undefined };
}

/** Sends a request and records its reply, or gives the reply that an earlier run got. Either has been through JSON. */
export async function record<Reply>(request: ModelRequest<Reply>, send: (signal: AbortSignal) => PromiseLike<Reply>): Promise<Reply> {
  const supervisor = currentSupervisor();
  supervisor.throwIfHalted();
  const { model, maxTokens, messages, schemas } = request;
  const { asked, prompt } = identify(messages, supervisor);
  const max_tokens = maxTokens && maxTokens > 0 ? maxTokens : UNLIMITED_TOKENS;
  const estimate = { model, max_tokens, prompt_bytes: Buffer.byteLength(stringify([messages, schemas])) };
  const signal = AbortSignal.any([currentSignal(), request.signal].filter((each) => each !== undefined));
  let failure: Failure | undefined;

  const work = async (report: (usage: Usage) => void) => {
    let reply: Reply;
    try {
      reply = await send(signal);
    } catch (cause) {
      currentSignal()?.throwIfAborted();
      const status = statusOf(cause);
      if (status) report({ input_tokens: 0, output_tokens: 0 });
      const retryable = !signal.aborted && (!status || mayPass(status));
      failure = new Failure(`the request to the model failed: ${messageOf(cause)}`, { code: MODEL_FAILED, retryable, cause });
      throw failure;
    }
    const { answer, input_tokens = 0, output_tokens = 0 } = request.summarize(reply);
    if (input_tokens + output_tokens > 0) report({ input_tokens, output_tokens });
    const conversation = supervisor.deeds.id || supervisor.freshId;
    // As text, the reply keeps the order of its keys and the types of its numbers.
    return { model, conversation, prompt, answer: answer.toWellFormed(), input_tokens, output_tokens, reply: stringify(reply) };
  };

  for (;;) {
    try {
      const { reply, conversation = "" } = await exchange(asked, estimate, work);
      supervisor.modelFailure = undefined;
      supervisor.deeds.id ||= conversation;
      return JSON.parse(reply);
    } catch (error) {
      if (failure) {
        supervisor.modelFailure = failure;
        // The framework knows by the provider's own error whether to try again.
        throw failure.cause;
      }
      // An earlier run's failure is passed over, since the answer to its retry may be next in the journal.
      if (error instanceof Failure && error.code === MODEL_FAILED) continue;
      supervisor.halt(error);
      throw error;
    }
  }
}

/**
 * Is `record` for a stream. `send` shows the parts that may go on before the reply is recorded, which
 * must be none that makes a tool run. `rest` gives the parts that follow, or all of them in a rerun.
 */
export function recordStream<Reply, Part>(
  request: ModelRequest<Reply>,
  send: (signal: AbortSignal, show: (part: Part) => void) => Promise<Reply>,
  rest: (reply: Reply, isReplayed: boolean) => Part[],
): ReadableStream<Part> {
  let isRead = true;
  return new ReadableStream({
    start(stream): void {
      let isReplayed = true;
      const show = (part: Part): void => void (isRead && stream.enqueue(part));
      record(request, (signal) => {
        isReplayed = false;
        return send(signal, show);
      })
        .then((reply) => {
          for (const part of rest(reply, isReplayed)) show(part);
          if (isRead) stream.close();
        })
        .catch((error) => stream.error(error));
    },
    // The answer is paid for, so it is still recorded.
    cancel(): void {
      isRead = false;
    },
  });
}

/**
 * A request is known by its messages, but not by what tools returned: one that only reads runs again in
 * a rerun, and may return something else. The prompt leaves out what an earlier exchange has on the record.
 */
function identify(messages: Said[], { prompts }: Supervisor): { asked: string; prompt: object } {
  let asked = "";
  let known = 0;
  for (const [at, message] of messages.entries()) {
    if (prompts.has(asked)) known = at;
    asked = hash("sha256", asked + (message.role === "tool" ? "tool" : stringify(message)));
  }
  prompts.add(asked);
  const fresh = stringify(messages.slice(known));
  const size = Buffer.byteLength(fresh);
  if (size > MAX_RECORDED_BYTES) return { asked, prompt: { omitted_bytes: size } };
  return { asked, prompt: { messages: JSON.parse(fresh, (_, value) => (typeof value === "string" ? value.toWellFormed() : value)) } };
}

function stringify(value: unknown): string {
  return JSON.stringify(value, function (this: Record<string, unknown>, key, written) {
    const original = this[key];
    if (original instanceof Uint8Array) return Buffer.from(original).toString("base64");
    return typeof written === "bigint" ? String(written) : written;
  });
}

/** The status with which a provider has refused a request, which then costs nothing. */
function statusOf(error: unknown): number | undefined {
  const { status, statusCode = status } = Object(error);
  return typeof statusCode === "number" && statusCode >= 400 ? statusCode : undefined;
}

export function without(object: object, ...fields: string[]): Record<string, unknown> {
  return Object.fromEntries(Object.entries(object).filter(([field]) => !fields.includes(field)));
}

// The adapter for the Vercel AI SDK.

import { wrapLanguageModel } from "ai";
import { type ModelRequest, record, recordStream, type Said, without } from "./recording.ts";
import { callTool } from "./supervisor.ts";

export { supervise } from "./supervisor.ts";

type Model = ReturnType<typeof wrapLanguageModel>;
type Options = Parameters<Model["doGenerate"]>[0];
type Generated = Awaited<ReturnType<Model["doGenerate"]>>;
type Part = Awaited<ReturnType<Model["doStream"]>>["stream"] extends ReadableStream<infer Each> ? Each : never;

/** Returns a model whose requests are exchanges: they count against budgets, and a rerun repeats none that was answered. */
export function recorded(model: Parameters<typeof wrapLanguageModel>[0]["model"]): Model {
  return wrapLanguageModel({
    model,
    middleware: {
      wrapGenerate: ({ model, params }) => generate(model, params),
      wrapStream: ({ model, params }) => stream(model, params),
    },
  });
}

/** Makes the `execute` of a tool from a function, such as one from `protect`. Only a refusal or a ToolError goes to the model. */
export function asTool<Input, Context extends { toolCallId: string; abortSignal?: AbortSignal }, Result>(
  run: (input: Input, context: Context) => Result,
): (input: Input, context: Context) => Promise<Awaited<Result> | string> {
  const refuse = (error: unknown): never => {
    throw error;
  };
  return (input, context) => callTool({ id: context.toolCallId, signal: context.abortSignal, refuse }, () => run(input, context));
}

function describe(model: Model, options: Options): Omit<ModelRequest<unknown>, "summarize"> {
  const messages = options.prompt.map(({ role, content }): Said => {
    if (typeof content === "string") return { role, content };
    return { role, content: content.map((part) => without(part, "toolCallId", "approvalId", "providerOptions")) };
  });
  const schemas = [options.tools, options.responseFormat];
  return { model: model.modelId, maxTokens: options.maxOutputTokens, messages, schemas, signal: options.abortSignal };
}

function tokens(usage: Generated["usage"] | undefined) {
  return { input_tokens: usage?.inputTokens.total, output_tokens: usage?.outputTokens.total };
}

async function generate(model: Model, options: Options): Promise<Generated> {
  const summarize = ({ content, usage }: Generated) => ({
    answer: content.map((part) => (part.type === "text" ? part.text : "")).join(""),
    ...tokens(usage),
  });
  const reply = await record<Generated>({ ...describe(model, options), summarize }, async (abortSignal) => {
    // The raw bodies repeat the rest, and headers can hold cookies.
    const { request: _, response, ...generated } = await model.doGenerate({ ...options, abortSignal });
    return { ...generated, response: { id: response?.id, modelId: response?.modelId, timestamp: response?.timestamp } };
  });
  return { ...reply, content: reply.content.map(revived), response: reply.response && revived(reply.response) };
}

async function stream(model: Model, options: Options): Promise<{ stream: ReadableStream<Part> }> {
  const summarize = (parts: Part[]) => ({
    answer: parts.map((part) => (part.type === "text-delta" ? part.delta : "")).join(""),
    ...tokens(parts.find((part) => part.type === "finish")?.usage),
  });
  const held: Part[] = [];
  const send = async (abortSignal: AbortSignal, show: (part: Part) => void): Promise<Part[]> => {
    const parts: Part[] = [];
    for await (const part of (await model.doStream({ ...options, abortSignal })).stream) {
      if (part.type === "error") throw part.error;
      // A tool must not run before the answer that asks for it is recorded.
      if (held.length > 0 || part.type === "tool-call" || part.type === "finish") held.push(part);
      else show(part);
      append(parts, part);
    }
    return parts;
  };
  const rest = (parts: Part[], isReplayed: boolean): Part[] => (isReplayed ? parts.map(revived) : held);
  const parts = recordStream({ ...describe(model, options), summarize }, send, rest);
  // The SDK tries a request again only if it fails before there is a stream.
  const [probe, whole] = parts.tee();
  const reader = probe.getReader();
  await reader.read();
  reader.cancel().catch(() => {});
  return { stream: whole };
}

/** Joins the pieces of a text, so that the record is no larger than the answer. */
function append(parts: Part[], part: Part): void {
  if (part.type === "raw" || part.type === "ping") return;
  const last = parts.at(-1);
  if (last?.type === part.type && "delta" in last && "delta" in part && last.id === part.id && !last.providerMetadata) {
    parts[parts.length - 1] = { ...part, delta: last.delta + part.delta };
  } else {
    parts.push(part);
  }
}

/** Gives back the time of a response and the URL of a file, which JSON has made text. */
function revived<T extends object>(part: T): T {
  const { timestamp, data } = part as { timestamp?: string; data?: { type?: string; url: string } };
  if (timestamp) return { ...part, timestamp: new Date(timestamp) };
  return data?.type === "url" ? { ...part, data: { ...data, url: new URL(data.url) } } : part;
}

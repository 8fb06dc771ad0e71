// Models behind an OpenAI-compatible endpoint.

import OpenAI, { APIError, type ClientOptions } from "openai";
import { type Message, type Model, type Reply, type Request, StatusError, stringifiable, type ToolCall } from "./model.ts";
import { forOpenAI, Inexpressible, type JsonSchema } from "./schemas.ts";

const STOPS: Record<string, string> = { length: "truncated", content_filter: "refused" };

/** It reads OPENAI_API_KEY and OPENAI_BASE_URL, unless the options say otherwise. */
export function openai(name: string, options: ClientOptions = {}): Model {
  const client = new OpenAI({ maxRetries: 0, ...options });
  return {
    name,
    async complete(request, { signal, onText }) {
      const body = stringifiable(bodyOf(name, request)) as OpenAI.ChatCompletionCreateParamsNonStreaming;
      try {
        if (!onText) return replyOf(await client.chat.completions.create(body, { signal }));
        const streaming = { ...body, stream: true, stream_options: { include_usage: true } } as const;
        return await gather(await client.chat.completions.create(streaming, { signal }), onText);
      } catch (error) {
        throw error instanceof APIError && error.status >= 400 ? new StatusError(error.status, error.headers, error) : error;
      }
    },
  };
}

function bodyOf(model: string, { system, messages, tools, schema, maxTokens, extra }: Request): object {
  const functions = tools.map(({ name, description, schema }) => {
    const { reduced: parameters, strict } = strictIfPossible(schema);
    return { type: "function", function: { name, description, parameters, strict } };
  });
  const format = schema && strictIfPossible(schema);
  return {
    ...extra,
    model,
    max_completion_tokens: maxTokens,
    messages: [...(system ? [{ role: "system", content: system }] : []), ...messages.flatMap(messagesOf)],
    tools: functions.length > 0 ? functions : undefined,
    response_format: format && { type: "json_schema", json_schema: { name: "answer", schema: format.reduced, strict: format.strict } },
  };
}

/** A schema that cannot be enforced, such as one with a map, is sent as a guide. */
function strictIfPossible(whole: JsonSchema): { reduced: JsonSchema; strict: boolean } {
  try {
    return { reduced: forOpenAI(whole), strict: true };
  } catch (error) {
    if (error instanceof Inexpressible) return { reduced: whole, strict: false };
    throw error;
  }
}

function messagesOf({ role, text = "", tool_calls, tool_results }: Message): OpenAI.ChatCompletionMessageParam[] {
  if (tool_results)
    return tool_results.map((r) => ({ role: "tool", tool_call_id: r.id, content: r.is_error ? `Error: ${r.text}` : r.text }));
  if (!tool_calls) return [{ role, content: text }];
  return [
    {
      role: "assistant",
      content: text || null,
      tool_calls: tool_calls.map(({ id, ...call }) => ({ id, type: "function", function: call })),
    },
  ];
}

interface Said {
  model: string;
  usage?: OpenAI.CompletionUsage | null;
  content: string | null;
  refusal: string | null;
  calls: ToolCall[];
  reason: string | null;
}

async function gather(chunks: AsyncIterable<OpenAI.ChatCompletionChunk>, onText: (text: string) => Promise<void>): Promise<Reply> {
  const said: Said = { model: "", content: "", refusal: "", calls: [], reason: null };
  for await (const { model, usage, choices } of chunks) {
    said.model ||= model;
    said.usage = usage ?? said.usage;
    for (const { delta, finish_reason } of choices) {
      said.reason ??= finish_reason;
      said.content += delta.content ?? "";
      said.refusal += delta.refusal ?? "";
      if (delta.content) await onText(delta.content);
      for (const { index, id = "", function: piece } of delta.tool_calls ?? []) {
        const call = said.calls[index] ?? { id, name: "", arguments: "" };
        said.calls[index] = { id: call.id, name: call.name + (piece?.name ?? ""), arguments: call.arguments + (piece?.arguments ?? "") };
      }
    }
  }
  if (!said.reason) throw new Error("its stream broke off");
  return asReply({ ...said, calls: Object.values(said.calls) });
}

function replyOf({ model, usage, choices: [choice] }: OpenAI.ChatCompletion): Reply {
  if (!choice) throw new Error("it has no choices");
  const { content, refusal, tool_calls } = choice.message;
  const calls = (tool_calls ?? []).flatMap((call) => ("function" in call ? [{ id: call.id, ...call.function }] : []));
  return asReply({ model, usage, content, refusal, calls, reason: choice.finish_reason });
}

function asReply({ model, usage, content, refusal, calls, reason }: Said): Reply {
  return {
    model,
    input_tokens: usage?.prompt_tokens ?? 0,
    output_tokens: usage?.completion_tokens ?? 0,
    answer: refusal || content || "",
    tool_calls: calls.length > 0 ? calls : undefined,
    stop: refusal ? "refused" : (STOPS[reason ?? ""] ?? "end"),
  };
}

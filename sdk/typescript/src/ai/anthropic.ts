// Anthropic's models.

import Anthropic, { APIError, type ClientOptions } from "@anthropic-ai/sdk";
import { jsonSchemaOutputFormat } from "@anthropic-ai/sdk/helpers/json-schema";
import { decode, encode } from "../json.ts";
import { type Message, type Model, type Reply, type Request, StatusError, stringifiable } from "./model.ts";
import { forAnthropic } from "./schemas.ts";

/** The most that the library asks of every model without a stream. */
const MAX_UNSTREAMED_TOKENS = 8192;
const STOPS: Record<string, string> = {
  end_turn: "end",
  stop_sequence: "end",
  tool_use: "end",
  max_tokens: "truncated",
  refusal: "refused",
};

/** It reads ANTHROPIC_API_KEY and ANTHROPIC_BASE_URL, unless the options say otherwise. */
export function anthropic(name: string, options: ClientOptions = {}): Model {
  const client = new Anthropic({ maxRetries: 0, ...options });
  return {
    name,
    async complete(request, { signal, onText }) {
      const body = stringifiable(bodyOf(name, request)) as Anthropic.MessageCreateParamsNonStreaming;
      try {
        if (onText || request.maxTokens > MAX_UNSTREAMED_TOKENS) {
          return replyOf(await gather(await client.messages.create({ ...body, stream: true }, { signal }), onText));
        }
        // The library would round the numbers in a tool's input.
        const response = await client.messages.create(body, { signal }).asResponse();
        return replyOf(decode(await response.text()));
      } catch (error) {
        throw error instanceof APIError && error.status >= 400 ? new StatusError(error.status, error.headers, error) : error;
      }
    },
  };
}

function bodyOf(model: string, { system, messages, tools, schema, maxTokens, extra }: Request): object {
  const body = {
    ...extra,
    model,
    max_tokens: maxTokens,
    system: system || undefined,
    messages: messages.map((message) => ({ role: message.role, content: contentOf(message) })),
    tools: tools.length > 0 ? tools.map(({ name, description, schema }) => ({ name, description, input_schema: schema })) : undefined,
  };
  if (!schema) return body;
  const format = jsonSchemaOutputFormat(stringifiable(forAnthropic(schema)) as { type: "object" });
  // The caller's own output_config, such as its effort, stays.
  return { ...body, output_config: { ...(extra.output_config as object), format: { type: format.type, schema: format.schema } } };
}

function contentOf({ text = "", tool_calls, tool_results, blocks }: Message): unknown {
  if (tool_results)
    return tool_results.map(({ id, text, is_error }) => ({ type: "tool_result", tool_use_id: id, content: text, is_error }));
  if (!tool_calls) return text;
  const uses = tool_calls.map((call) => ({ type: "tool_use", id: call.id, name: call.name, input: decode(call.arguments) }));
  return blocks ?? (text.trim() ? [{ type: "text", text }, ...uses] : uses);
}

/** Returns a stream as the message that it amounts to. */
async function gather(
  events: AsyncIterable<Anthropic.MessageStreamEvent>,
  onText?: (text: string) => Promise<void>,
): Promise<Anthropic.Message> {
  let message: Anthropic.Message | undefined;
  const inputs: string[] = [];
  for await (const event of events) {
    if (event.type === "message_start") message = event.message;
    if (!message) continue;
    if (event.type === "content_block_start") message.content.push(event.content_block);
    if (event.type === "message_delta") {
      message.stop_reason = event.delta.stop_reason;
      Object.assign(message.usage, Object.fromEntries(Object.entries(event.usage).filter(([, count]) => count !== null)));
    }
    if (event.type === "content_block_delta") {
      const { delta, index } = event;
      if (delta.type === "input_json_delta") inputs[index] = (inputs[index] ?? "") + delta.partial_json;
      else extend(message.content[index], delta);
      if (delta.type === "text_delta" && delta.text) await onText?.(delta.text);
    }
  }
  if (!message?.stop_reason) throw new Error("its stream broke off");
  for (const [index, block] of message.content.entries()) {
    // The input of an answer that was cut short may be cut short too.
    if ("input" in block && inputs[index] && message.stop_reason === "tool_use") block.input = decode(inputs[index]);
  }
  return message;
}

function extend(block: Anthropic.ContentBlock | undefined, delta: Anthropic.RawContentBlockDelta): void {
  if (block?.type === "text" && delta.type === "text_delta") block.text += delta.text;
  if (block?.type === "thinking" && delta.type === "thinking_delta") block.thinking += delta.thinking;
  if (block?.type === "thinking" && delta.type === "signature_delta") block.signature = delta.signature;
}

function replyOf({ model, content, usage, stop_reason }: Anthropic.Message): Reply {
  const uses = content.filter((block) => block.type === "tool_use");
  const hasOthers = content.some(({ type }) => type !== "text" && type !== "tool_use");
  const reason = stop_reason ?? "end_turn";
  return {
    model,
    input_tokens: usage.input_tokens + (usage.cache_creation_input_tokens ?? 0) + (usage.cache_read_input_tokens ?? 0),
    output_tokens: usage.output_tokens,
    answer: content.map((block) => (block.type === "text" ? block.text : "")).join(""),
    tool_calls: uses.length > 0 ? uses.map(({ id, name, input }) => ({ id, name, arguments: encode(input) })) : undefined,
    blocks: uses.length > 0 && hasOthers ? content : undefined,
    stop: STOPS[reason] ?? reason,
  };
}

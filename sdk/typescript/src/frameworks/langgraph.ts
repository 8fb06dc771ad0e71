// The adapter for LangGraph, and for LangChain's agents, which are built on it.

import type { CallbackManagerForLLMRun } from "@langchain/core/callbacks/manager";
import type { BaseLanguageModelInput } from "@langchain/core/language_models/base";
import { BaseChatModel, type BaseChatModelCallOptions, type BindToolsInput } from "@langchain/core/language_models/chat_models";
import { AIMessage, AIMessageChunk, type BaseMessage, ToolMessage } from "@langchain/core/messages";
import { ChatGenerationChunk, type ChatResult } from "@langchain/core/outputs";
import type { Runnable } from "@langchain/core/runnables";
import { convertToOpenAITool, isLangChainTool } from "@langchain/core/utils/function_calling";
import { isGraphBubbleUp } from "@langchain/langgraph";
import { messageOf } from "../errors.ts";
import { type ModelRequest, record, recordStream, type Said } from "./recording.ts";
import { callTool } from "./supervisor.ts";

export { supervise } from "./supervisor.ts";

type Options = BaseChatModel["ParsedCallOptions"];
type Reply = ReturnType<typeof replyOf>;

/** Returns a model whose requests are exchanges: they count against budgets, and a rerun repeats none that was answered. */
export function recorded(model: BaseChatModel): BaseChatModel {
  return new RecordedModel(model, model, []);
}

/** Makes the function of a tool from one of yours, such as one from `protect`. Only a refusal or a ToolError goes to the model. */
export function asTool<Input, Config extends { toolCall?: { id?: string; name: string }; signal?: AbortSignal }, Result>(
  run: (input: Input, config: Config) => Result,
): (input: Input, config: Config) => Promise<Awaited<Result> | ToolMessage | string> {
  return (input, config) => {
    const { id, name } = config.toolCall ?? {};
    const refuse = (error: unknown): ToolMessage => {
      // No model has asked for the tool.
      if (!id) throw error;
      return new ToolMessage({ status: "error", content: `Error: ${messageOf(error)}`, tool_call_id: id, name });
    };
    // An array may be a content and its artifact.
    const isOwnResult = (result: unknown): boolean => Array.isArray(result) || Object(result).lc_direct_tool_output === true;
    return callTool({ id, signal: config.signal, refuse, isControlFlow: isGraphBubbleUp, isOwnResult }, () => run(input, config));
  };
}

class RecordedModel extends BaseChatModel {
  readonly #model: BaseChatModel;
  /** The model with its tools. */
  readonly #bound: Runnable<BaseLanguageModelInput, AIMessageChunk>;
  readonly #schemas: unknown;

  constructor(model: BaseChatModel, bound: Runnable<BaseLanguageModelInput, AIMessageChunk>, schemas: unknown) {
    super({});
    this.disableStreaming = model.disableStreaming;
    this.#model = model;
    this.#bound = bound;
    this.#schemas = schemas;
  }

  _llmType(): string {
    return "parley";
  }

  override get profile(): BaseChatModel["profile"] {
    return this.#model.profile;
  }

  override bindTools(tools: BindToolsInput[], options?: Partial<BaseChatModelCallOptions>): RecordedModel {
    if (!this.#model.bindTools) throw new TypeError(`${this.#model.getName()} cannot use tools`);
    const schemas = [tools.map((tool) => (isLangChainTool(tool) ? convertToOpenAITool(tool) : tool)), options];
    return new RecordedModel(this.#model, this.#model.bindTools(tools, options), schemas);
  }

  async _generate(messages: BaseMessage[], options: Options): Promise<ChatResult> {
    const send = async (signal: AbortSignal): Promise<Reply> => replyOf(await this.#bound.invoke(messages, unobserved(options, signal)));
    const reply = await record(this.#describe(messages, options), send);
    // withStructuredOutput takes only a chunk, whose constructor drops the invalid calls.
    const message = new AIMessageChunk(reply);
    message.invalid_tool_calls = reply.invalid_tool_calls;
    return { generations: [{ text: message.text, message }] };
  }

  override async *_streamResponseChunks(
    messages: BaseMessage[],
    options: Options,
    observers?: CallbackManagerForLLMRun,
  ): AsyncGenerator<ChatGenerationChunk> {
    const send = async (signal: AbortSignal, show: (chunk: AIMessageChunk) => void): Promise<Reply> => {
      let whole: AIMessageChunk | undefined;
      for await (const chunk of await this.#bound.stream(messages, unobserved(options, signal))) {
        whole = whole?.concat(chunk) ?? chunk;
        show(chunk);
      }
      if (!whole) throw new Error("its answer is empty");
      return replyOf(whole);
    };
    const rest = (reply: Reply, isReplayed: boolean): AIMessageChunk[] => (isReplayed ? [chunkOf(reply)] : []);
    for await (const message of recordStream(this.#describe(messages, options), send, rest)) {
      const chunk = new ChatGenerationChunk({ text: message.text, message });
      yield chunk;
      await observers?.handleLLMNewToken(chunk.text, undefined, undefined, undefined, undefined, { chunk });
    }
  }

  #describe(messages: BaseMessage[], options: Options): ModelRequest<Reply> {
    const { ls_model_name = this.#model.getName(), ls_max_tokens } = this.#model.getLsParams(options);
    return {
      model: ls_model_name,
      maxTokens: ls_max_tokens,
      messages: messages.map(said),
      schemas: this.#schemas,
      signal: options.signal,
      summarize: (reply) => ({
        answer: new AIMessage(reply).text,
        input_tokens: reply.usage_metadata?.input_tokens,
        output_tokens: reply.usage_metadata?.output_tokens,
      }),
    };
  }
}

/** The graph's callbacks see the recorded model, and would get each token twice if they saw the real one too. */
function unobserved(options: Options, signal: AbortSignal): BaseChatModelCallOptions {
  return { ...options, signal, callbacks: [] };
}

function said(message: BaseMessage): Said {
  const calls = AIMessage.isInstance(message) ? message.tool_calls?.map(({ name, args }) => ({ name, args })) : undefined;
  return { role: message.type, content: message.content, tool_calls: calls?.length ? calls : undefined };
}

function replyOf(message: AIMessageChunk) {
  const { id, content, tool_calls, invalid_tool_calls, additional_kwargs, response_metadata, usage_metadata } = message;
  return { id, content, tool_calls, invalid_tool_calls, additional_kwargs, response_metadata, usage_metadata };
}

function chunkOf({ tool_calls = [], invalid_tool_calls = [], ...reply }: Reply): AIMessageChunk {
  const calls = [...tool_calls.map((call) => ({ ...call, args: JSON.stringify(call.args) })), ...invalid_tool_calls];
  const tool_call_chunks = calls.map(({ id, name, args }, index) => ({ type: "tool_call_chunk" as const, id, name, args, index }));
  return new AIMessageChunk({ ...reply, tool_call_chunks });
}

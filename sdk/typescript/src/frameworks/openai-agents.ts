// The adapter for the OpenAI Agents SDK.

import {
  type AgentInputItem,
  type Model,
  type ModelProvider,
  type ModelResponse,
  OpenAIProvider,
  type ModelRequest as Request,
  type StreamEvent,
  Usage,
} from "@openai/agents";
import { messageOf } from "../errors.ts";
import { type ModelRequest, record, recordStream, type Said, without } from "./recording.ts";
import { callTool } from "./supervisor.ts";

export { supervise } from "./supervisor.ts";

/** It is the same whether or not the answer was streamed. */
type Reply = Extract<StreamEvent, { type: "response_done" }>["response"];

/** Returns a model whose requests are exchanges: they count against budgets, and a rerun repeats none that was answered. */
export function recorded(name: string, provider: ModelProvider = new OpenAIProvider()): Model {
  return {
    async getResponse(request: Request): Promise<ModelResponse> {
      const model = await provider.getModel(name);
      const { id, usage, ...reply } = await record(describe(name, request), async (signal) => {
        const { responseId = "", providerData: _, ...response } = await model.getResponse({ ...request, signal });
        return { ...response, id: responseId } as Reply;
      });
      return { ...reply, responseId: id || undefined, usage: new Usage(usage) };
    },

    async *getStreamedResponse(request: Request): AsyncIterable<StreamEvent> {
      const model = await provider.getModel(name);
      const send = async (signal: AbortSignal, show: (event: StreamEvent) => void): Promise<Reply> => {
        let reply: Reply | undefined;
        for await (const event of model.getStreamedResponse({ ...request, signal })) {
          if (event.type === "response_done") reply = event.response;
          else show(event);
        }
        if (!reply) throw new Error("its answer broke off");
        return reply;
      };
      yield* recordStream(describe(name, request), send, lastEvents);
    },

    getRetryAdvice: async (failed) => (await provider.getModel(name)).getRetryAdvice?.(failed),
  };
}

/** Makes the `execute` of a tool from a function, such as one from `protect`. Only a refusal or a ToolError goes to the model. */
export function asTool<Input, Context, Result>(
  run: (input: Input, context: Context) => Result,
): (
  input: Input,
  context: Context,
  details?: { toolCall?: { callId: string }; signal?: AbortSignal },
) => Promise<Awaited<Result> | string> {
  // If it were thrown, the SDK would keep the reason from the model and tell it to try again.
  const refuse = (error: unknown): string => `Error: ${messageOf(error)}`;
  return (input, context, details) =>
    callTool({ id: details?.toolCall?.callId, signal: details?.signal, refuse }, () => run(input, context));
}

function describe(model: string, request: Request): ModelRequest<Reply> {
  const { systemInstructions, prompt, previousResponseId, conversationId, input } = request;
  const opening = { role: "system", content: systemInstructions, prompt, previousResponseId, conversationId };
  return {
    model,
    maxTokens: request.modelSettings.maxTokens,
    messages: [opening, ...(typeof input === "string" ? [{ role: "user", content: input }] : input.map(said))],
    schemas: [request.tools, request.handoffs, request.outputType],
    signal: request.signal,
    summarize: (reply) => ({ answer: textOf(reply), input_tokens: reply.usage.inputTokens, output_tokens: reply.usage.outputTokens }),
  };
}

function said(item: AgentInputItem): Said {
  const role = /_(result|output)$/.test(item.type ?? "") ? "tool" : "assistant";
  return { role, ...without(item, "id", "callId", "providerData") };
}

function textOf({ output }: Reply): string {
  const parts = output.flatMap((item) => (item.type === "message" ? item.content : []));
  return parts.map((part) => (part.type === "output_text" ? part.text : "")).join("");
}

function lastEvents(response: Reply, isReplayed: boolean): StreamEvent[] {
  const events: StreamEvent[] = isReplayed ? [{ type: "response_started" }] : [];
  if (isReplayed && textOf(response)) events.push({ type: "output_text_delta", delta: textOf(response) });
  return [...events, { type: "response_done", response }];
}

import { Decimal } from "../json.ts";
import type { Usage } from "./exchange.ts";
import type { JsonSchema } from "./schemas.ts";

/** One provider's model. */
export interface Model {
  readonly name: string;
  /** Sends one request, and does not repeat it. If the provider refuses it, it throws a StatusError. */
  complete(request: Request, how: { signal?: AbortSignal; onText?: (text: string) => Promise<void> }): Promise<Reply>;
}

/** All that a model is given in one exchange. */
export interface Request {
  system: string;
  messages: Message[];
  tools: { name: string; description: string; schema: JsonSchema }[];
  /** That of an object. There is none where the answer is plain text. */
  schema?: JsonSchema;
  maxTokens: number;
  /** The provider's own fields, and the temperature. */
  extra: Record<string, unknown>;
}

/** A part of a conversation. A history needs only `role` and `text`. */
export interface Message {
  role: "user" | "assistant";
  text?: string;
  tool_calls?: ToolCall[];
  blocks?: unknown[];
  tool_results?: ToolResult[];
}

export interface ToolCall {
  id: string;
  name: string;
  /** As the model wrote them, so they may not be JSON. */
  arguments: string;
}

export interface ToolResult {
  id: string;
  text: string;
  is_error?: boolean;
}

export interface Reply extends Usage {
  answer: string;
  tool_calls?: ToolCall[];
  /** The provider's own form of the answer, where it holds more that must be sent back, such as signed thinking. */
  blocks?: unknown[];
  /** It is end, truncated or refused, or else the provider's own word for why the answer is not whole. */
  stop: string;
}

/** A provider's refusal of a request, which costs nothing. */
export class StatusError extends Error {
  override name = "StatusError";
  readonly status: number;
  readonly retryAfter: string;

  constructor(status: number, headers: Headers | undefined, cause: Error) {
    super(`the model's provider answered ${status}: ${cause.message.slice(0, 500)}`, { cause });
    this.status = status;
    this.retryAfter = headers?.get("retry-after") ?? "";
  }
}

/** Returns JSON's values such that JSON.stringify, which the providers' libraries use, writes every digit. */
export function stringifiable(value: unknown): unknown {
  if (typeof value === "bigint") return new Decimal(String(value));
  if (Array.isArray(value)) return value.map(stringifiable);
  if (typeof value !== "object" || value === null || "toJSON" in value) return value;
  return Object.fromEntries(Object.entries(value).map(([key, member]) => [key, stringifiable(member)]));
}

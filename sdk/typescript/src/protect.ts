import type { Client } from "./client.ts";
import type { Schema } from "./schema.ts";
import { Tickets } from "./tickets.ts";
import { ToolUse } from "./tool-use.ts";

export interface ToolOptions<Parameters, Result = unknown> {
  /** What policy knows the tool by, such as "stripe" and "refund". */
  tool: string;
  action: string;
  /** Names what a use acts on. */
  resource?: (parameters: Parameters) => string;
  /** Names the deed, which is then done once in the whole mesh. */
  once?: (parameters: Parameters) => string;
  /** The tool gives its `idempotencyKey` to its provider, so it can be begun again when it is in doubt. */
  idempotent?: boolean;
  /** It changes nothing. Unless it is also `highRisk`, it then runs while Parley cannot be reached. */
  readOnly?: boolean;
  highRisk?: boolean;
  /** Reads the parameters back from JSON, when a person has edited them or policy has redacted them. */
  input?: Schema<Parameters>;
  /** Reads the result back from JSON, when a later run gets it from the record. */
  output?: Schema<Result>;
  /** Has an agent's token, for use outside an agent. */
  client?: Client;
}

export interface ToolContext {
  /** Aborts when nobody waits for the tool any longer. */
  signal: AbortSignal;
  /** The key to give to the provider. It is the same on every try, and empty for a tool that changes nothing. */
  idempotencyKey: string;
}

/** A tool, with what this process has learned about it. */
export interface Tool<Parameters, Result> extends ToolOptions<Parameters, Result> {
  run: (parameters: Parameters, context: ToolContext) => Result | PromiseLike<Result>;
  /** Set once Parley has shown the tool to need more care than it claims. */
  strict: boolean;
  /** For its uses outside an agent. */
  tickets: Tickets;
}

/**
 * Puts a function behind the guard. Each use asks, waits for a person if policy says so, runs with the parameters as they were
 * approved, and reports its outcome. It throws NotAllowed if it may not run. A later run gets the first run's result.
 */
export function protect<Parameters extends object, Result>(
  options: ToolOptions<Parameters, Result>,
  run: (parameters: Parameters, context: ToolContext) => Result | PromiseLike<Result>,
): (parameters: Parameters) => Promise<Result> {
  if (!options.readOnly && run.constructor.name.endsWith("GeneratorFunction")) {
    throw new TypeError(`${options.tool}.${options.action} is a generator, so it would act only after its outcome was recorded`);
  }
  const tool: Tool<Parameters, Result> = { ...options, run, strict: options.highRisk ?? false, tickets: new Tickets() };
  return async (parameters) => new ToolUse(tool, parameters).perform();
}

// Frameworks catch errors and carry on. A supervisor remembers those that must end their work.

import { AsyncLocalStorage } from "node:async_hooks";
import { randomBytes } from "node:crypto";
import { isForModel } from "../ai/tools.ts";
import { Deeds, ModelToolCall } from "../deeds.ts";
import type { Failure } from "../errors.ts";
import { encode } from "../json.ts";
import { branch, currentSignal, here, within, withSignal } from "../scope.ts";

export class Supervisor {
  /** The conversations so far, each by the hash of its messages. */
  readonly prompts = new Set<string>();
  readonly toolCalls = new Set<Promise<unknown>>();
  /** Each exchange records their id, which is `freshId` unless an earlier run has recorded one. */
  readonly deeds = new Deeds();
  readonly freshId = randomBytes(8).toString("hex");
  /** It is set if the last request to a model failed. The framework may yet try again. */
  modelFailure: Failure | undefined;
  #halted: { error: unknown } | undefined;

  halt(error: unknown): void {
    this.#halted ??= { error };
  }

  throwIfHalted(): void {
    currentSignal()?.throwIfAborted();
    if (this.#halted) throw this.#halted.error;
  }
}

const storage = new AsyncLocalStorage<Supervisor>();

export function currentSupervisor(): Supervisor {
  const supervisor = storage.getStore();
  if (!supervisor && here().run) throw new Error("a framework would hide errors here; run it inside supervise()");
  return supervisor ?? new Supervisor();
}

/**
 * Runs a framework. After an error that is not for the model, such as an outage, no further request
 * or tool begins, and this throws that error, whether the framework has wrapped it or dropped it.
 */
export async function supervise<T>(work: () => T | PromiseLike<T>): Promise<T> {
  const supervisor = new Supervisor();
  const [outcome] = await Promise.allSettled([storage.run(supervisor, async () => work())]);
  supervisor.throwIfHalted();
  if (supervisor.modelFailure) throw supervisor.modelFailure;
  if (outcome.status === "rejected") throw outcome.reason;
  return outcome.value;
}

interface ToolCall<Refusal> {
  /** It comes from a recorded answer, so it is the same in a rerun. */
  id: string | undefined;
  signal: AbortSignal | undefined;
  /** Tells the model of an error after which nothing has happened. */
  refuse(error: unknown): Refusal;
  /** Whether an error is the framework's way to steer, and no failure. */
  isControlFlow?(error: unknown): boolean;
  /** Whether a result means something to the framework, so that no remark can be added to it. */
  isOwnResult?(result: unknown): boolean;
}

/**
 * Runs a tool in a branch of its own, so that a rerun gives each of several equal calls the result that it had.
 * Where the model must be told more than the result, it returns both as text.
 */
export async function callTool<Result, Refusal>(call: ToolCall<Refusal>, work: () => Result): Promise<Awaited<Result> | Refusal | string> {
  const supervisor = currentSupervisor();
  supervisor.throwIfHalted();
  // Before the first exchange, no model can have asked for the tool.
  const toolCall = supervisor.deeds.id ? new ModelToolCall(supervisor.deeds) : undefined;
  // A tool may run an agent of its own.
  const supervised = () => within({ ...here(), toolCall }, () => supervise(work));
  const running = branch(call.id ?? "", () => (call.signal ? withSignal(call.signal, supervised) : supervised()));
  supervisor.toolCalls.add(running);
  try {
    const result = await running;
    if (!toolCall?.remarks.length || call.isOwnResult?.(result)) return result;
    return toolCall.withRemarks(typeof result === "string" ? result : encode(result ?? null));
  } catch (error) {
    if (call.isControlFlow?.(error)) throw error;
    if (!currentSignal()?.aborted && isForModel(error)) return call.refuse(error);
    supervisor.halt(error);
    // The framework may answer the error by aborting the other tools, which would leave their actions in doubt.
    await Promise.allSettled(supervisor.toolCalls);
    throw error;
  } finally {
    supervisor.toolCalls.delete(running);
  }
}

// Where the running code is: in which call, inside which steps and branches, and under which signal.

import { AsyncLocalStorage } from "node:async_hooks";
import type { ModelToolCall } from "./deeds.ts";
import type { Run } from "./run.ts";
import { abortable } from "./time.ts";

export interface Scope {
  readonly run?: Run;
  /** The steps and branches around the code, joined by slashes. */
  readonly path: string;
  /** The name of the innermost step. */
  readonly step: string;
  readonly signal?: AbortSignal;
  /** It is set if a model has asked for the work. */
  readonly toolCall?: ModelToolCall;
}

const storage = new AsyncLocalStorage<Scope>();
const outside: Scope = { path: "", step: "" };

export function here(): Scope {
  return storage.getStore() ?? outside;
}

export function within<T>(scope: Scope, work: () => T): T {
  return storage.run(scope, work);
}

export function below(path: string, name: string): string {
  return path ? `${path}/${name}` : name;
}

/** The branch of one of several equal requests that overlap, by its number among them. */
export function twinBranch(path: string, number: number): string {
  return number === 1 ? path : below(path, `#=${number}`);
}

/** Keeps what is asked for in a step or a tool apart from what is outside, since a later run may skip it all. */
export function insideStep(scope: Scope, step: string): Scope {
  return { ...scope, path: below(scope.path, step), step };
}

export function thisRun(): Run {
  const { run } = here();
  if (!run) throw new Error("this works only inside an agent's function or handler");
  return run;
}

/** The signal that aborts when the running code should stop. There is none outside a function, a handler and `withSignal`. */
export function currentSignal(): AbortSignal | undefined {
  return here().signal;
}

/** Names a part of a function that runs beside others. Where two parts ask for the very same, a later run gives each the answer that it had. */
export async function branch<T>(name: string, work: () => T | PromiseLike<T>): Promise<T> {
  const scope = here();
  return within({ ...scope, path: below(scope.path, `#${encodeURIComponent(name.toWellFormed())}`) }, work);
}

/** Is `Promise.all` for functions, each of which runs in a branch of its own. */
export function parallel<const Works extends readonly (() => unknown)[]>(
  works: Works,
): Promise<{ -readonly [At in keyof Works]: Awaited<ReturnType<Works[At]>> }> {
  return Promise.all(works.map((work, at) => branch(String(at), work))) as never;
}

/**
 * Runs some work until a signal aborts, and then rejects with its reason. Unlike `Promise.race`, it tells the calls, steps
 * and tools inside that nobody waits for them, so that a retry is the same action and not a second one.
 */
export async function withSignal<T>(signal: AbortSignal, work: (signal: AbortSignal) => T | PromiseLike<T>): Promise<T> {
  const scope = here();
  const either = scope.signal ? AbortSignal.any([scope.signal, signal]) : signal;
  either.throwIfAborted();
  const working = within({ ...scope, signal: either }, async () => work(either));
  return abortable(working, either);
}

/** Is `withSignal` for a time in milliseconds, after which it rejects with a DOMException named TimeoutError. */
export async function withTimeout<T>(ms: number, work: (signal: AbortSignal) => T | PromiseLike<T>): Promise<T> {
  if (!(ms >= 0 && ms < 2 ** 31)) throw new RangeError(`a timeout must be from 0 to 2^31 - 1 ms, not ${ms}`);
  const limit = new AbortController();
  const timer = setTimeout(() => limit.abort(new DOMException(`it took longer than ${ms} ms`, "TimeoutError")), ms);
  try {
    return await withSignal(limit.signal, work);
  } finally {
    clearTimeout(timer);
  }
}

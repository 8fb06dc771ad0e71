// A sleep that outlasts its process.

import { path } from "./client.ts";
import { Withdrawn } from "./errors.ts";
import type { Run } from "./run.ts";
import { here, thisRun } from "./scope.ts";
import { delay } from "./time.ts";
import type { Api } from "./types.ts";

/** The least that is worth giving the call back for, and running its function again. */
const LONG_SLEEP_MS = 60_000;
/** How long the rest of a function must have been still before that. */
const SETTLE_MS = 1000;
const LONGEST_TIMER_MS = 2 ** 31 - 1;

/** A time to wait for: a number of milliseconds, a duration such as "72h", or a point in time. */
export type When = number | string | Date;

/** When a call or a message is due. */
export interface Schedule {
  /** Milliseconds, or a duration such as "72h". */
  delay?: number | string;
  at?: Date | string;
}

/** Spells a schedule as a request has it. */
export function scheduleOf({ delay, at }: Schedule): { delay?: string; at?: string } {
  return {
    delay: typeof delay === "number" ? `${Math.ceil(Math.max(delay, 0))}ms` : delay,
    at: at instanceof Date ? at.toISOString() : at,
  };
}

/**
 * Waits through crashes and deploys. The first run to reach it fixes when it ends, and later runs know it by its name. Over a
 * long sleep the worker gives the call back: this then rejects, and the function runs again at the end. That costs no attempt.
 */
export function sleep(name: string, when: When): Promise<void> {
  // A sleep that runs beside something else may be a timeout for work that Parley cannot see.
  let isBesideOthers = here().path.includes("#");
  const sleeping = sleepAs(name, when, () => !isBesideOthers);
  // biome-ignore lint/suspicious/noThenProperty: `await` skips a native promise's then, while Promise.race and Promise.all call it.
  sleeping.then = (fulfilled, rejected) => {
    isBesideOthers = true;
    return Promise.prototype.then.call(sleeping, fulfilled, rejected) as never;
  };
  return sleeping;
}

async function sleepAs(label: string, when: When, isAlone: () => boolean): Promise<void> {
  const run = thisRun();
  if (!run.call) throw new Error("a handler of messages cannot sleep; use send or start with a delay");
  const { call_id, attempt } = run.call;
  const { path: branch, signal } = here();
  const name = run.key(label, "sleep");
  run.state.journal.markErrorsHandled();
  if (run.state.journal.recall(name).entry?.status === "over") return;

  run.state.ended ??= new AbortController();
  const { ended } = run.state;
  const request = { name, attempt, branch, ...scheduleOf(when instanceof Date ? { at: when } : { delay: when }) };
  const { seconds } = await run.session.api.insist<Api["Alarm"]>(path`/v1/calls/${call_id}/sleep`, request, { signal });
  const end = performance.now() + seconds * 1000;
  const left = (): number => end - performance.now();
  const either = signal ? AbortSignal.any([signal, ended.signal]) : ended.signal;
  await run.waiting(async () => {
    while (left() > 0) {
      // A push cannot last, so it has no choice.
      const mayLeave = left() > LONG_SLEEP_MS && (run.isPushed || isAlone());
      await delay(mayLeave ? SETTLE_MS : Math.min(left(), LONGEST_TIMER_MS), either);
      if (mayLeave && !either.aborted && onlySleeps(run)) await giveBack(run, name);
      signal?.throwIfAborted();
      // It has lost a race, and the function has returned. Nobody is left to hear of it.
      if (ended.signal.aborted) await new Promise(() => {});
    }
  });
}

/** Whether giving the call back would hold up nothing else that the function does. */
function onlySleeps(run: Run): boolean {
  const { waits, calling, lastActive } = run.state;
  return run.isIdle && waits.size === 1 && calling.size === 0 && performance.now() - lastActive >= SETTLE_MS;
}

/** Ends the run, unless Parley cannot be told. */
async function giveBack(run: Run, sleep: string): Promise<void> {
  const { call_id, attempt } = run.needCall();
  try {
    await run.session.api.request("POST", path`/v1/calls/${call_id}/release`, { attempt, sleep });
  } catch {
    return;
  }
  run.stop(new Withdrawn("the call sleeps, and its function runs again when it wakes"));
}

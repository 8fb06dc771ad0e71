import { path } from "./client.ts";
import { isOutage } from "./errors.ts";
import { decode, encode, type Jsonified } from "./json.ts";
import { preserve, revive } from "./recorded-errors.ts";
import type { Run } from "./run.ts";
import { here, insideStep, within } from "./scope.ts";
import type { Api } from "./types.ts";

/** The largest result of a tool, or of a use of memory, that is sent to be recorded. The work counts as done without it. */
export const MAX_RECORDED_BYTES = 1 << 20;

type Step = Api["Step"];

export interface StepOptions {
  /** What the journal shows it as: "step" by default. */
  kind?: Step["kind"];
}

/**
 * Does some work and records its result or its error, or gives what an earlier run recorded. The name must differ from those
 * of the steps beside it. The result goes through JSON, so that every run sees the same. Outside a call nothing is recorded.
 */
export async function step<T>(name: string, work: () => T | PromiseLike<T>): Promise<Jsonified<T>> {
  const { run, signal } = here();
  if (!run?.call) return decode(encode(await work()));
  const key = run.identify(name);
  const { steps } = run.state;
  if (steps.has(key)) throw new Error(`there is a step ${JSON.stringify(name)} already; give each a name of its own`);
  steps.add(key);
  // A step that has failed, or that nobody waits for, may be tried again.
  const freeName = (): void => void steps.delete(key);
  signal?.addEventListener("abort", freeName);
  const hadAborted = signal?.aborted;
  try {
    return (await recorded(run, key, work)) as Jsonified<T>;
  } catch (error) {
    if (hadAborted || !signal?.aborted) freeName();
    throw error;
  } finally {
    signal?.removeEventListener("abort", freeName);
  }
}

/**
 * Is `step` for work that is known by what was asked, such as a prompt, and by how often the run has asked for that.
 * The label is what the journal shows. Outside a call it just does the work.
 */
export async function repeatableStep<T>(label: string, asked: unknown, work: () => T | PromiseLike<T>, options?: StepOptions): Promise<T> {
  const { run } = here();
  return run?.call ? recorded(run, run.key(label, asked), work, options) : work();
}

/** Gives what an earlier run got under a name, or else does the work and records it. In a handler it just does the work. */
export async function recorded<T>(run: Run, name: string, work: () => T | PromiseLike<T>, options: StepOptions = {}): Promise<T> {
  if (!run.call) return work();
  here().signal?.throwIfAborted();
  const { kind = "step" } = options;
  const { journal } = run.state;
  if (kind === "step" || kind === "model") journal.markErrorsHandled();
  const { use, entry } = journal.recall(name);
  const step = { name, kind, attempt: run.call.attempt, branch: here().path };
  try {
    return (entry ? await replay(run, entry) : await record(run, step, use, work)) as T;
  } catch (error) {
    journal.noteError(name, error);
    throw error;
  }
}

async function replay(run: Run, entry: Api["JournalEntry"]): Promise<unknown> {
  let kept: Pick<Step, "result" | "error"> = entry;
  // Reading a step accounts for what was done inside it.
  if (entry.encloses || !("result" in entry || entry.error)) {
    const query = { name: entry.name, try: entry.try ?? 0 };
    kept = await run.session.api.request<Step>("GET", path`/v1/calls/${run.needCall().call_id}/steps`, undefined, { query });
  }
  if (kept.error) throw revive(kept.error);
  return kept.result;
}

function record<T>(run: Run, step: Step, use: number, work: () => T | PromiseLike<T>): Promise<unknown> {
  const inside = insideStep(here(), step.name);
  return run.working(inside.path, async () => {
    try {
      const result = await within(inside, work);
      if (step.kind === "memory" && Buffer.byteLength(encode(result)) > MAX_RECORDED_BYTES) return result;
      return (await write(run, { ...step, result: result ?? null })).result;
    } catch (error) {
      if (isOutage(error) || run.signal.aborted) {
        // An outage or a stop says nothing of the work, so a later run must do it again.
        run.state.journal.uncount(step.name);
      } else {
        // If it cannot be kept, the function's own error is still the one to tell.
        await write(run, { ...step, try: use, error: preserve(error, inside.signal) }).catch(() => {});
      }
      throw error;
    }
  });
}

/** It goes on for as long as the agent runs, since work that is not recorded would be done again. */
function write(run: Run, step: Step): Promise<Step> {
  const { call_id } = run.needCall();
  const command = { name: "calls.step", about: { call_id } };
  return run.session.api.insist(path`/v1/calls/${call_id}/steps`, step, { command, harmless: true, signal: run.session.work });
}

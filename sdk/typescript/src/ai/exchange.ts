// A paid request, as the budgets and the journal know it.

import { randomUUID } from "node:crypto";
import { LONG_POLL, path } from "../client.ts";
import { codeOf, isTemporary, messageOf } from "../errors.ts";
import type { Run } from "../run.ts";
import { here } from "../scope.ts";
import { repeatableStep } from "../steps.ts";
import { delay } from "../time.ts";

/** What budgets are told of a request before it is sent. */
export interface Estimate {
  model: string;
  max_tokens: number;
  prompt_bytes: number;
}

/** What a request has cost. It is zero if the provider refused the request. */
export interface Usage {
  model?: string;
  input_tokens: number;
  output_tokens: number;
}

/**
 * Records work that makes one paid request to a model, or gives what an earlier run got when it asked the same. It first asks the
 * budgets, which may ask a person. The work gives its usage to the function that it gets; if it does not, the estimate stands.
 */
export async function exchange<T>(asked: unknown, estimate: Estimate, work: (report: (usage: Usage) => void) => Promise<T>): Promise<T> {
  const { run } = here();
  if (!run) return work(() => {});
  let id = "";
  let usage: Usage | undefined;
  const paid = async (): Promise<T> => {
    ({ id } = await postUntilDecided<{ id: string }>(run, "/v1/exchanges", estimate));
    return work(({ model, input_tokens, output_tokens }) => {
      usage = { model, input_tokens, output_tokens };
    });
  };
  try {
    return await repeatableStep("ai", asked, paid, { kind: "model" });
  } finally {
    // The answer is recorded first. A crash between the two then leaves the estimate standing, and costs no second request.
    const { api, log, work: signal } = run.session;
    const warn = (error: unknown): void => log.warn(`the usage of ${id} was not taken: ${messageOf(error)}`);
    if (usage) await api.insist(path`/v1/exchanges/${id}/usage`, usage, { signal }).catch(warn);
  }
}

/**
 * Repeats a request of the running call under one idempotency key while it is held or undecided, which counts as a wait for a person.
 * An outage fails the first request, but does not end a wait that has begun.
 */
export async function postUntilDecided<T>(run: Run, route: string, body: object, isDecided = (_: T): boolean => true): Promise<T> {
  const place = run.call && { call_id: run.call.call_id, attempt: run.call.attempt, branch: here().path };
  const options = { key: randomUUID(), query: { wait: LONG_POLL } };
  const post = async (isWaiting: boolean): Promise<T | undefined> => {
    try {
      const answer = await run.session.api.request<T>("POST", route, { ...body, ...place }, options);
      return isDecided(answer) ? answer : undefined;
    } catch (error) {
      if (codeOf(error) === "held" || (isWaiting && isTemporary(error))) return undefined;
      throw error;
    }
  };
  const wait = async (): Promise<T> => {
    for (;;) {
      await delay(50, here().signal);
      const answer = await post(true);
      if (answer) return answer;
    }
  };
  run.state.journal.markErrorsHandled();
  return (await post(false)) ?? run.waiting(wait);
}

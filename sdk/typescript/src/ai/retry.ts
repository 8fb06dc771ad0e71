import { Failure, messageOf } from "../errors.ts";
import { currentSignal } from "../scope.ts";
import { delay } from "../time.ts";
import type { Usage } from "./exchange.ts";
import { type Reply, StatusError } from "./model.ts";
import { Inexpressible } from "./schemas.ts";

/** How long one exchange may wait in all, where its provider asks it to. */
const MAX_WAIT_MS = 600_000;
const SHORTEST_PAUSE_MS = 500;
/** How often a request is repeated where the provider names no time. */
const UNASKED_RETRIES = 2;

/**
 * Repeats a request only after a refusal, which costs nothing. One that broke off may have been paid
 * for, so it has no usage, and is left to the call's next attempt, which asks the budgets again.
 */
export async function complete(send: () => Promise<Reply>, report: (usage: Usage) => void): Promise<Reply> {
  const signal = currentSignal();
  const free = (error: unknown): unknown => {
    report({ input_tokens: 0, output_tokens: 0 });
    return error;
  };
  for (let waited = 0, retries = 0; ; ) {
    try {
      const reply = await send();
      if (reply.input_tokens + reply.output_tokens > 0) report(reply);
      return reply;
    } catch (cause) {
      signal?.throwIfAborted();
      if (cause instanceof Inexpressible) {
        throw free(new Failure(`the model's provider cannot take the schema: ${cause.message}`, { code: "model_schema" }));
      }
      if (!(cause instanceof StatusError)) {
        throw new Failure(`the model's answer did not come: ${messageOf(cause)}`, { cause, retryable: true });
      }
      const retryable = mayPass(cause.status);
      const asked = retryAfterMs(cause.retryAfter);
      if (!retryable || (asked === undefined && retries === UNASKED_RETRIES)) throw free(new Failure(cause.message, { cause, retryable }));
      const pause = Math.max(asked ?? SHORTEST_PAUSE_MS * 2 ** retries++, SHORTEST_PAUSE_MS);
      waited += pause;
      if (waited > MAX_WAIT_MS) {
        const wait = `${Math.round(waited / 1000)} s in all, and the limit is ${MAX_WAIT_MS / 1000} s`;
        throw free(new Failure(`the model's provider asks for too long a wait: ${wait}: ${cause.message}`, { code: "model_busy" }));
      }
      // A timer can fire a millisecond early.
      if (!(await delay(pause + 1, signal))) throw free(signal?.reason);
    }
  }
}

function retryAfterMs(value: string): number | undefined {
  const ms = /^\d+(\.\d+)?$/.test(value) ? Number(value) * 1000 : Date.parse(value) - Date.now();
  return Number.isNaN(ms) ? undefined : ms;
}

/** Whether a provider that answers with this status is worth asking again. */
export function mayPass(status: number): boolean {
  return [408, 409, 429].includes(status) || status >= 500;
}

// What an agent does with each event of its mail, whichever way that comes.

import { path } from "./client.ts";
import { codeOf, isOutage, messageOf } from "./errors.ts";
import { clip } from "./recorded-errors.ts";
import { Run } from "./run.ts";
import type { Session } from "./session.ts";
import { delay, milliseconds } from "./time.ts";
import { type Api, cursorOf, type Message, originOf } from "./types.ts";

const QUERIED = "parley.preference.queried.v1";
const OUTAGE_PAUSE_MS = 250;
const MAX_ERROR = 500;

export type Handler<Data = unknown> = (message: Message<Data>, context: { signal: AbortSignal }) => unknown;

export class Mail {
  readonly session: Session;
  readonly #handler: Handler | undefined;
  readonly #profile: Api["Profile"] | undefined;

  constructor(session: Session, handler: Handler | undefined, profile: Api["Profile"] | undefined) {
    this.session = session;
    this.#handler = handler;
    this.#profile = profile;
  }

  /** Whether the event needs a handler that the agent lacks. */
  mustKeep(event: Message): boolean {
    return !this.#handler && this.#isForHandler(event);
  }

  /** Offers, withdrawals and the answers to a function's own questions reach it another way. */
  #isForHandler({ type }: Message): boolean {
    if (type === QUERIED) return !this.#profile;
    return type !== "parley.call.requested.v1" && type !== "parley.call.withdrawn.v1" && !type.startsWith("parley.approval.");
  }

  /**
   * Deals with one event, until that succeeds or the server says to stop trying. It returns whether the event needs an ack.
   * The signal aborts with the connection that the event came by.
   */
  async receive(event: Message, reading: AbortSignal): Promise<boolean> {
    const isForHandler = this.#isForHandler(event);
    if (!isForHandler && event.type !== QUERIED) return true;
    if (event.parleyerased) {
      this.session.log.warn(`the message ${originOf(event)} was erased before it was handled`);
      return true;
    }
    const signal = this.session.work;
    for (;;) {
      const run = new Run(this.session, event, signal);
      try {
        await run.enter(() => (isForHandler ? this.#handler?.(event, { signal }) : this.#answerQuery(event)));
        if (!run.corrected) return true;
      } catch (error) {
        signal.throwIfAborted();
        const pause = run.corrected ? 0 : await this.#reportFailure(event, error);
        if (pause === undefined) return false;
        // A pause must not hold up a stop or a new connection. The message then comes again, and the server has its count.
        if (!(await delay(pause, reading))) throw reading.reason;
      }
    }
  }

  /** Returns the pause before the next try, if there is to be one. */
  async #reportFailure(event: Message, failure: unknown): Promise<number | undefined> {
    // An outage or a freeze is not the message's fault.
    if (isOutage(failure)) return OUTAGE_PAUSE_MS;
    const { api, id, log, work } = this.session;
    const told = { cursor: cursorOf(event), error: clip(messageOf(failure), MAX_ERROR) };
    const setback = await api.insist<Api["Setback"]>(path`/v1/agents/${id}/inbox/fail`, told, { signal: work });
    log.warn(`the handler failed on ${originOf(event)}, which is ${setback.status}:`, failure);
    return setback.status === "retrying" ? milliseconds(setback.retry_in ?? "") : undefined;
  }

  async #answerQuery({ correlationid = "" }: Message, signal?: AbortSignal): Promise<void> {
    const route = path`/v1/preferences/queries/${correlationid}/response`;
    try {
      await this.session.api.request("POST", route, { profile: this.#profile }, { signal });
    } catch (error) {
      if (!["query_expired", "already_answered"].includes(codeOf(error))) throw error;
    }
  }

  /** Answers preference queries for an agent that has no handler. It acks nothing, so the mail among them is kept. */
  async answerQueries(signal: AbortSignal): Promise<void> {
    const { api, id, log } = this.session;
    for (let after: string | undefined; ; ) {
      const options = { query: { type: QUERIED, after }, signal };
      const { items } = await api.wait<{ items: Message[] }>(path`/v1/agents/${id}/inbox`, (page) => page.items.length, options);
      for (const event of items) {
        after = cursorOf(event);
        await this.#answerQuery(event, signal).catch((error) => log.warn(`the query ${after} was not answered: ${messageOf(error)}`));
      }
    }
  }
}

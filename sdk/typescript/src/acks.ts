import { path } from "./client.ts";
import type { Session } from "./session.ts";
import { cursorOf, type Message } from "./types.ts";

/** How long an ack in the background waits for more to cover. */
const SPACING_MS = 10;

/** Acks the last event that was handled, which covers all before it. It uses the client, so mail is acked even if its connection has failed. */
export class Acks {
  /** The last ack was not taken, so the handler must not run further ahead. */
  isFailing = false;
  readonly #session: Session;
  #unacked: Message | undefined;
  #soon: NodeJS.Timeout | undefined;
  #flushing: Promise<unknown> = Promise.resolve();

  constructor(session: Session) {
    this.#session = session;
  }

  /** Has an event acked soon. */
  note(event: Message): void {
    this.#unacked = event;
    this.#soon ??= setTimeout(() => void this.flush(), SPACING_MS);
  }

  /** Returns once all that was noted is on the record. */
  flush(): Promise<void> {
    clearTimeout(this.#soon);
    this.#soon = undefined;
    const flushed = this.#flushing.then(() => this.#send());
    // The next flush tries again, and its caller has the error.
    this.#flushing = flushed.catch(() => {});
    return flushed;
  }

  async #send(): Promise<void> {
    const last = this.#unacked;
    if (!last) return;
    const { api, id, work } = this.#session;
    const options = { command: { name: "ack", about: { agent_id: id } }, harmless: true, signal: work };
    try {
      await api.request("POST", path`/v1/agents/${id}/inbox/ack`, { cursor: cursorOf(last), mail_only: true }, options);
    } catch (error) {
      this.isFailing = true;
      throw error;
    }
    this.isFailing = false;
    if (this.#unacked === last) this.#unacked = undefined;
  }
}

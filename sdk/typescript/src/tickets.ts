// How a use of a tool that tries again comes to be the same action as the one before it.

import { randomUUID } from "node:crypto";

/** An equal use that comes later than this is taken for another, and not for a retry. */
const KEPT_MS = 24 * 3_600_000;

/** What the server knows a use by. */
export interface Ticket {
  hash: string;
  once?: string;
  /** The idempotency key of its authorize. */
  key: string;
  /** That of a begin whose answer no tool has run on. */
  beginKey?: string;
  /** Its caller stopped waiting while the tool ran. */
  abandoned?: boolean;
}

export function newTicket(hash: string, once?: string): Ticket {
  return { hash, once, key: randomUUID() };
}

/** The tickets of the uses that failed or were cut short, by what a retry has in common with each. */
export class Tickets {
  /** In the order of their last change. */
  readonly #kept = new Map<string, { changed: number; tickets: Ticket[] }>();

  keep(slot: string, ticket: Ticket): void {
    const others = this.#kept.get(slot)?.tickets ?? [];
    this.#kept.delete(slot);
    this.#kept.set(slot, { changed: performance.now(), tickets: [...others, ticket] });
  }

  /** Returns a ticket that was kept, if there is one. A use with other parameters gets only its once. */
  take(slot: string, hash: string): Ticket | undefined {
    this.#forgetOld();
    const tickets = this.#kept.get(slot)?.tickets ?? [];
    const equal = tickets.findIndex((ticket) => ticket.hash === hash);
    const [found] = tickets.splice(Math.max(0, equal), 1);
    return !found || found.hash === hash ? found : newTicket(hash, found.once);
  }

  #forgetOld(): void {
    for (const [slot, { changed }] of this.#kept) {
      if (performance.now() - changed < KEPT_MS) return;
      this.#kept.delete(slot);
    }
  }
}

// Mail over a WebSocket. The server holds this replica's turn for as long as the connection lives.

import { setImmediate } from "node:timers/promises";
import { Acks } from "./acks.ts";
import type { Frame } from "./connection.ts";
import { Problem } from "./errors.ts";
import type { Mail } from "./mail.ts";
import { abortable } from "./time.ts";
import type { Message } from "./types.ts";

/** How many events are read ahead, and how many of those are asked for at a time. */
const WINDOW = 256;
const CREDIT_BATCH = WINDOW / 4;
/** A handler that takes this long has its message acked before the next begins. */
const QUICK_MS = 5;

function credit(count: number): string {
  return JSON.stringify({ command: "credit", body: { count } });
}

/**
 * Handles mail over one connection, until that ends or the agent stops. The connection outlasts
 * the handler that is running then, and the last ack, or another replica would take over their messages.
 */
export async function readInbox(mail: Mail, serving: AbortSignal): Promise<void> {
  const arrived: Message[] = [];
  let wake = (): void => {};
  const receive = (frame: Frame): void => {
    if (frame.problem) throw new Problem(frame.problem);
    if (frame.type === "event" && frame.event) arrived.push(frame.event);
    wake();
  };
  const connection = await mail.session.connect(receive, serving);
  const reading = AbortSignal.any([connection.ended, serving]);
  const wakeAtEnd = (): void => wake();
  reading.addEventListener("abort", wakeAtEnd);
  const acks = new Acks(mail.session);

  const handleAll = async (): Promise<void> => {
    connection.send(credit(WINDOW));
    for (let taken = 1; ; taken++) {
      while (arrived.length === 0 && !reading.aborted) {
        await new Promise<void>((resolve) => {
          wake = resolve;
        });
      }
      reading.throwIfAborted();
      const event = arrived.shift() as Message;
      // Only the server's clock counts, so an event that seems to have expired comes first on the next connection, if at all.
      if (taken > 1 && event.expirytime && Date.parse(event.expirytime) <= Date.now()) return;
      const began = performance.now();
      if (await mail.receive(event, reading)) {
        acks.note(event);
        // The first is acked at once, so that a message which ends the process cannot have those before it handled for ever.
        // One that expires is too, since a late ack would have it recorded as missed.
        if (taken === 1 || event.expirytime || acks.isFailing || performance.now() - began >= QUICK_MS) await acks.flush();
      }
      if (taken % CREDIT_BATCH === 0) {
        connection.send(credit(CREDIT_BATCH));
        // Handlers that await nothing would otherwise keep acks and calls waiting for the whole window.
        await setImmediate();
      }
    }
  };

  try {
    await abortable(handleAll(), mail.session.work);
  } finally {
    reading.removeEventListener("abort", wakeAtEnd);
    await acks.flush().finally(() => connection.close());
  }
}

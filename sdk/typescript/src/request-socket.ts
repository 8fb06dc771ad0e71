// A WebSocket for a busy client's frequent requests, which cost far more over HTTP. Nothing depends on it:
// a request that it cannot take, or whose answer it loses, goes by HTTP, and the idempotency key makes that a repeat.

import { Connection, type Frame } from "./connection.ts";
import type { Endpoint } from "./endpoint.ts";
import type { Outgoing } from "./http.ts";

/** A longer body would hold up the other requests. */
const MAX_COMMAND_BYTES = 32 << 10;
/** The socket is closed if it has brought no answer for so long, whether one was due or not. */
const IDLE_MS = 40_000;
const REDIAL_MS = 2000;
/** For a server or a proxy that answers requests, but opens no socket. */
const REFUSED_MS = 60_000;
/** The server goes on waiting for a call that its caller has given up, at the cost of the caller's allowance. */
const MAX_ABANDONED_WAITS = 64;

/** What a request is called on a socket. */
export interface Command {
  name: string;
  /** What the route has in its path. */
  about?: Record<string, string>;
}

function frameOf(id: number, command: Command, wait: string | undefined, { content = "{}", key, work }: Outgoing): string {
  const head = JSON.stringify({ id, command: command.name, idempotency_key: key, wait, work, body: command.about ?? {} });
  if (content === "{}") return head;
  // The body's members follow those from the path.
  return `${head.slice(0, -2)}${command.about ? "," : ""}${content.slice(1)}}`;
}

export class RequestSocket {
  readonly #endpoint: Endpoint;
  readonly #waiting = new Map<unknown, (frame?: Frame) => void>();
  // The unanswered requests whose callers have given up. If one had no wait, the connection may be dead.
  readonly #overdue = new Set<unknown>();
  readonly #abandonedWaits = new Set<unknown>();
  #connection: Connection | undefined;
  #notBefore = 0;
  #lastId = 0;
  #hasHeard = false;

  constructor(endpoint: Endpoint) {
    this.#endpoint = endpoint;
  }

  /** Has it opened in the background, unless it is open or has failed just now. */
  open(): void {
    if (performance.now() < this.#notBefore) return;
    this.#notBefore = Number.POSITIVE_INFINITY;
    Connection.open(this.#endpoint, "/v1/connect", (frame) => this.#deliver(frame)).then(
      (connection) => this.#adopt(connection),
      () => {
        this.#notBefore = performance.now() + REFUSED_MS;
      },
    );
  }

  close(): void {
    this.#connection?.close();
  }

  /** Returns the server's frame, or undefined if the request must go by HTTP. */
  ask(command: Command, wait: string | undefined, outgoing: Outgoing): Promise<Frame | undefined> | undefined {
    const connection = this.#connection;
    if (!connection || this.#overdue.size > 0 || Buffer.byteLength(outgoing.content ?? "") > MAX_COMMAND_BYTES) return undefined;
    if (wait && this.#abandonedWaits.size >= MAX_ABANDONED_WAITS) return undefined;
    const id = ++this.#lastId;
    const { signal } = outgoing;
    return new Promise((resolve, reject) => {
      const abandon = (): void => {
        this.#forget(id);
        (wait ? this.#abandonedWaits : this.#overdue).add(id);
        reject(signal?.reason);
      };
      signal?.addEventListener("abort", abandon);
      if (this.#waiting.size === 0) connection.keepProcessAlive(true);
      this.#waiting.set(id, (frame) => {
        signal?.removeEventListener("abort", abandon);
        resolve(frame);
      });
      connection.send(frameOf(id, command, wait, outgoing));
    });
  }

  #forget(id: unknown): void {
    this.#waiting.delete(id);
    if (this.#waiting.size === 0) this.#connection?.keepProcessAlive(false);
  }

  #deliver(frame: Frame): void {
    // The server could not read one of the frames, and cannot say which. Over HTTP each gets its own answer.
    if (frame.id === undefined) this.close();
    this.#hasHeard = true;
    this.#overdue.delete(frame.id);
    this.#abandonedWaits.delete(frame.id);
    this.#waiting.get(frame.id)?.(frame);
    this.#forget(frame.id);
  }

  #adopt(connection: Connection): void {
    const watch = setInterval(() => {
      if (!this.#hasHeard) connection.close();
      this.#hasHeard = false;
    }, IDLE_MS).unref();
    const drop = (): void => {
      clearInterval(watch);
      this.#connection = undefined;
      this.#notBefore = performance.now() + REDIAL_MS;
      for (const answer of this.#waiting.values()) answer();
      this.#waiting.clear();
      this.#overdue.clear();
      this.#abandonedWaits.clear();
    };
    this.#connection = connection;
    connection.keepProcessAlive(false);
    connection.ended.addEventListener("abort", drop);
    if (connection.ended.aborted) drop();
  }
}

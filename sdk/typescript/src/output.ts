// The text that a function streams while it runs.

import { type Client, path, type RequestOptions } from "./client.ts";
import type { Run } from "./run.ts";
import { thisRun } from "./scope.ts";
import { delay } from "./time.ts";
import type { Api } from "./types.ts";

/** How long text waits for more, so that a token is not a write. */
const JOIN_MS = 100;
const MAX_WRITE_BYTES = 30 << 10;
/** Just past the server's limit for a call, so that the server is the one that cuts the output short, and tells its readers. */
const MAX_OUTPUT_UNITS = (4 << 20) + 8;
const OPEN_PAIR = /[\ud800-\udbff]$/;

/** Some of a call's output, or news of it. After a `restart`, drop the text that you have. */
export type Output = Api["OutputItem"];

/** Joins what one attempt emits, and sends it in the background. */
class Outlet {
  readonly #run: Run;
  readonly #ending = new AbortController();
  #pending = "";
  #room = MAX_OUTPUT_UNITS;
  #offset = 0;
  #sending: Promise<void> | undefined;

  constructor(run: Run) {
    this.#run = run;
  }

  add(text: string): void {
    const taken = text.slice(0, this.#room);
    this.#pending += taken;
    this.#room -= taken.length;
    if (taken) this.#sending ??= this.#keepSending();
  }

  async flush(): Promise<void> {
    this.#room = 0;
    this.#ending.abort();
    if (this.#pending) this.#sending ??= this.#keepSending();
    await this.#sending;
  }

  async #keepSending(): Promise<void> {
    const run = this.#run;
    try {
      for (;;) {
        await delay(JOIN_MS, this.#ending.signal);
        // A token may end in the middle of a pair, whose first half then waits for the second.
        const end = !this.#ending.signal.aborted && OPEN_PAIR.test(this.#pending.slice(-1)) ? -1 : this.#pending.length;
        const text = this.#pending.slice(0, end);
        this.#pending = this.#pending.slice(end);
        if (!text) return;
        await this.#send(text.toWellFormed());
      }
    } catch (error) {
      this.#room = 0;
      this.#pending = "";
      if (!run.signal.aborted) run.session.log.warn(`the rest of the output of ${run.call?.call_id} is left out:`, error);
    } finally {
      this.#sending = undefined;
    }
  }

  async #send(all: string): Promise<void> {
    const { call_id, attempt } = this.#run.needCall();
    // The code that emitted may be under a timeout of its own, which must not end the sending.
    const options = { command: { name: "calls.emit", about: { call_id } }, harmless: true, signal: this.#run.signal };
    const room = new Uint8Array(Math.min(MAX_WRITE_BYTES, 3 * all.length));
    for (let rest = all; rest; ) {
      const { read, written } = new TextEncoder().encodeInto(rest.slice(0, MAX_WRITE_BYTES + 1), room);
      const write = { attempt, offset: this.#offset, text: rest.slice(0, read) };
      const receipt = await this.#run.session.api.insist<Api["OutputReceipt"]>(path`/v1/calls/${call_id}/output`, write, options);
      if (receipt.truncated) throw new RangeError("the call's output has reached its limit");
      this.#offset += written;
      rest = rest.slice(read);
    }
  }
}

const outlets = new WeakMap<Run, Outlet>();
const returned = new WeakSet<Run>();

/** Adds text to the running call's output, which its caller and browsers can follow. It never waits, so call it for each token. */
export function emit(text: string): void {
  if (typeof text !== "string") throw new TypeError(`emit takes a string, not ${typeof text}`);
  const run = thisRun();
  run.needCall();
  if (returned.has(run)) return;
  const outlet = outlets.get(run) ?? new Outlet(run);
  outlets.set(run, outlet);
  outlet.add(text);
}

/** Ends a run's output. It resolves once all of that is stored, or the run is stopped. */
export async function flushOutput(run: Run): Promise<void> {
  returned.add(run);
  await outlets.get(run)?.flush();
}

export interface FollowOptions extends Pick<RequestOptions, "signal"> {
  /** The cursor of an item to go on behind. */
  after?: string;
}

/** Yields a call's output as it comes, through any outage, and ends with the outcome. */
export async function* followOutput(client: Client, id: string, { after = "", signal }: FollowOptions = {}): AsyncGenerator<Output> {
  for (let cursor = after; cursor !== "end"; ) {
    const hasMoved = (page: Api["OutputPage"]): boolean => page.cursor !== cursor;
    const page = await client.wait(path`/v1/calls/${id}/output`, hasMoved, { query: { after: cursor }, signal });
    yield* page.items;
    cursor = page.cursor;
  }
}

/** Makes a token with which a browser can follow that call's output, and do nothing else. */
export function outputToken(client: Client, id: string, wanted: Api["OutputTokenRequest"] = {}): Promise<Api["OutputToken"]> {
  return client.request("POST", path`/v1/calls/${id}/output/tokens`, wanted);
}

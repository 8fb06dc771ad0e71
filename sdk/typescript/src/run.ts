import { hash, randomUUID } from "node:crypto";
import { digest } from "./canonical.ts";
import { LONG_POLL, type RequestOptions } from "./client.ts";
import { codeOf } from "./errors.ts";
import type { Work } from "./http.ts";
import { count, Journal } from "./journal.ts";
import { here, within } from "./scope.ts";
import { Semaphore } from "./semaphore.ts";
import type { Session } from "./session.ts";
import { Tickets } from "./tickets.ts";
import { type CallInfo, type Message, originOf } from "./types.ts";

/** Each child that is waited for holds a request open, and the server allows an agent only so many. */
const MAX_CHILDREN_AT_ONCE = 256;

/** Names a tool and a resource, as every SDK does. */
export function targetOf(tool: string, action: string, resource = ""): string {
  return hash("sha256", [tool, action, resource].join("\n")).slice(0, 16);
}

/** What a run keeps about its steps and tools. Most handlers use neither, so it is made when it is first needed. */
class RunState {
  readonly journal = new Journal();
  /** The names of the steps that are under way or done. */
  readonly steps = new Set<string>();
  readonly tickets = new Tickets();
  /** In a handler: how often each tool was used on each resource. */
  readonly uses = new Map<string, number>();
  /** The resource of each action whose error the run was given, or that it has stopped waiting for. */
  readonly givenUp = new Map<string, string>();
  /** The equal uses of a tool that are under way in one branch. */
  readonly overlaps = new Map<string, { isOpen: boolean; begun: number; underWay: number }>();
  /** The equal requests for a child that are under way in one branch. */
  readonly twins = new Map<string, { begun: number; underWay: number }>();
  readonly children = new Semaphore(MAX_CHILDREN_AT_ONCE);
  /** The branches in which a step or a tool is at work, and those that wait for a person or sleep, and those that wait for a call. */
  readonly busy = new Set<{ branch: string }>();
  readonly waits = new Set<{ branch: string }>();
  readonly calling = new Set<{ branch: string }>();
  /** When any of those last changed. */
  lastActive = 0;
  /** Aborts once the function has returned. Only a run that sleeps has one. */
  ended: AbortController | undefined;

  async listed<T>(list: Set<{ branch: string }>, branch: string, work: () => Promise<T>): Promise<T> {
    const item = { branch: `${branch}/` };
    list.add(item);
    this.lastActive = performance.now();
    try {
      return await work();
    } finally {
      list.delete(item);
      this.lastActive = performance.now();
    }
  }
}

/** One attempt at a call, or the handling of one message. */
export class Run {
  readonly session: Session;
  readonly event: Message;
  /** Aborts once the work is no longer this worker's. */
  readonly signal: AbortSignal;
  /** A handler of messages has none. */
  readonly call: CallInfo | undefined;
  readonly citation: Work;
  /** Lets another call begin, or functions that wait for their children could leave those no room. */
  makeRoom: () => void = () => {};
  /** Aborts the signal of a call. */
  stop: (reason: Error) => void = () => {};
  isPushed = false;
  /** A handler must run again, to be given the result of an action that it took for failed. */
  corrected = false;
  #state: RunState | undefined;

  constructor(session: Session, event: Message, signal: AbortSignal, call?: CallInfo) {
    this.session = session;
    this.event = event;
    this.signal = signal;
    this.call = call;
    this.citation = call ? { call_id: call.call_id } : { message_id: event.id };
  }

  get state(): RunState {
    this.#state ??= new RunState();
    return this.#state;
  }

  /** Notes that the function has returned. */
  end(): void {
    this.#state?.ended?.abort();
  }

  /** Runs some code as the work of this run. */
  enter<T>(work: () => T): T {
    return within({ run: this, path: "", step: "", signal: this.signal }, work);
  }

  needCall(): CallInfo {
    if (!this.call) throw new Error("a handler of messages has no call to do this in");
    return this.call;
  }

  /** Names a step by what it is and the step that it is in. Stored steps depend on this. */
  identify(kind: string, ...content: unknown[]): string {
    const label = kind
      .replace(/[^ -~]/g, "?")
      .trim()
      .slice(0, 100);
    const root = this.call ? (this.call.origin ?? this.call.call_id) : originOf(this.event);
    return `${label}:${digest([root, here().step, kind, content]).slice(0, 32)}`;
  }

  /** Is `identify` for what a run may ask for several times. It adds a number that tells those times apart. */
  key(kind: string, ...content: unknown[]): string {
    return this.state.journal.nextName(this.identify(kind, ...content), here().path);
  }

  /** Notes that the current branch waits for a person or sleeps. */
  waiting<T>(work: () => Promise<T>): Promise<T> {
    this.makeRoom();
    return this.state.listed(this.state.waits, here().path, work);
  }

  /** Notes that the current branch waits for a call. */
  calling<T>(work: () => Promise<T>): Promise<T> {
    this.makeRoom();
    return this.state.listed(this.state.calling, here().path, work);
  }

  /** Notes that work in a branch would be cut short if the run were stopped. */
  working<T>(branch: string, work: () => Promise<T>): Promise<T> {
    return this.state.listed(this.state.busy, branch, work);
  }

  /** Whether it waits for a person or sleeps, with nothing at work but the steps around that. */
  get isIdle(): boolean {
    const waits = [...this.state.waits];
    return waits.length > 0 && [...this.state.busy].every((busy) => waits.some((wait) => wait.branch.startsWith(busy.branch)));
  }

  /** Names a handler's next use of a target, alike on every run. */
  nextOnce(target: string): string {
    // A trigger's replay is a new message with the same cause.
    const source = this.event.authid.startsWith("trigger:") ? this.event.causationid : originOf(this.event);
    return `parley:${source}/${target}/${count(this.state.uses, target)}`;
  }

  /** Repeats a request while the server holds it back, as it does until a person has answered a rerun's divergence. */
  async whileHeld<T>(request: (options: RequestOptions) => Promise<T>): Promise<T> {
    const key = randomUUID();
    this.state.journal.markErrorsHandled();
    for (let isHeld = false; ; isHeld = true) {
      try {
        return await (isHeld ? this.waiting(() => request({ key, query: { wait: LONG_POLL } })) : request({ key }));
      } catch (error) {
        if (codeOf(error) !== "held") throw error;
      }
    }
  }
}

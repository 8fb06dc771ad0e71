// What a model has had done in one conversation. There an equal use of a tool is the same action or call,
// and the model is told whenever a result is not simply that of what it has just asked for.

import { count } from "./journal.ts";
import { encode } from "./json.ts";
import { Semaphore } from "./semaphore.ts";
import type { Api } from "./types.ts";

export class Deeds {
  /** The conversation's id. In a call, the journal gives every run the same. */
  id = "";
  /** The name of each action by its hash, where there is no journal. */
  readonly onces = new Map<string, string>();
  readonly actions = new Set<string>();
  /** The id of the last call that was made under each name of a request. */
  readonly children = new Map<string, string>();
  readonly locks = new Map<string, Semaphore>();
}

/** One call of a tool by the model. */
export class ModelToolCall {
  readonly actions: string[] = [];
  readonly children = new Map<string, string>();
  readonly remarks: string[] = [];
  /** Counts its requests for calls by their hash. */
  readonly #requests = new Map<string, number>();
  readonly #deeds: Deeds;

  constructor(deeds: Deeds) {
    this.#deeds = deeds;
  }

  onceInCall(hash: string): string {
    return `parley:${this.#deeds.id}/${hash}`;
  }

  /** Returns the name that an equal action has had, or else a fresh one. */
  onceOutsideCall(hash: string, fresh: () => string): string {
    const once = this.#deeds.onces.get(hash) ?? fresh();
    this.#deeds.onces.set(hash, once);
    return once;
  }

  /** Notes an action that is about to run, or has succeeded. */
  noteAction(name: string, id: string, hasSucceeded: boolean): void {
    if (hasSucceeded && this.#deeds.actions.has(id)) this.noteRepeat(name);
    this.#deeds.actions.add(id);
    this.actions.push(id);
  }

  noteRepeat(name: string): void {
    this.remarks.push(`You had already done this ${name}, and nothing was done again.`);
  }

  /** Has `obtain` give the call for a request. It gets the id of the one that an earlier tool call got for an equal request. */
  child(hash: string, obtain: (earlierId: string | undefined) => Promise<Api["CallState"]>): Promise<Api["CallState"]> {
    // Equal requests of one tool call are its code's doing and not the model's, so they get names of their own.
    const name = `${hash}/${count(this.#requests, hash)}`;
    // A framework runs tools side by side, and the second must learn what came of the first.
    const { locks, children } = this.#deeds;
    const lock = locks.get(name) ?? new Semaphore(1);
    locks.set(name, lock);
    return lock.run(async () => {
      const call = await obtain(children.get(name));
      children.set(name, call.id);
      this.children.set(name, call.id);
      return call;
    });
  }

  /** Is `noteAction` for a protected tool. The gateway says these things itself. */
  noteDecision(name: string, decision: Api["Authorization"]): void {
    const hasSucceeded = decision.status === "succeeded";
    this.noteAction(name, decision.action_id, hasSucceeded);
    const change = changeIn(name, decision);
    if (change) this.remarks.push(change);
    if (hasSucceeded && (decision.result ?? null) === null) this.remarks.push(`${name} has happened, but no result of it is on record.`);
  }

  withRemarks(text: string): string {
    const isBare = this.remarks.length > 0 && ["", "null"].includes(text);
    return (isBare ? this.remarks : [text, ...this.remarks]).join("\n");
  }
}

function changeIn(name: string, { action, parameters_differ, redact }: Api["Authorization"]): string {
  if (!action) return "";
  if (parameters_differ) {
    return `This is the result of an earlier ${name}, which was asked for in other words. Nothing was done with your arguments.`;
  }
  const parameters = encode(action.parameters);
  // That is policy's doing, and such an action cannot be edited.
  if (redact?.tool?.length && parameters.includes("[REDACTED]")) return "";
  return `A person changed the arguments of ${name} before it ran${redact?.model?.length ? "" : `, to ${parameters}`}.`;
}

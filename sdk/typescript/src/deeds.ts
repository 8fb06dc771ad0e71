// What a model has had done in one conversation. There an equal use of a tool is the same action,
// and the model is told whenever a result is not simply that of what it has just asked for.

import { encode } from "./json.ts";
import type { Api } from "./types.ts";

export class Deeds {
  /** The conversation's id. In a call, the journal gives every run the same. */
  id = "";
  /** The name of each action by its hash, where there is no journal. */
  readonly onces = new Map<string, string>();
  readonly actions = new Set<string>();
}

/** One call of a tool by the model. */
export class ModelToolCall {
  readonly actions: string[] = [];
  readonly remarks: string[] = [];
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
    if (hasSucceeded && this.#deeds.actions.has(id)) this.remarks.push(`You had already done this ${name}, and nothing was done again.`);
    this.#deeds.actions.add(id);
    this.actions.push(id);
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

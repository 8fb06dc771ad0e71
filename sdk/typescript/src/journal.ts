import { type Client, path } from "./client.ts";
import { causesOf } from "./errors.ts";
import type { Api } from "./types.ts";

type Entry = Api["JournalEntry"];

export function count(counts: Map<string, number>, name: string, change = 1): number {
  const counted = (counts.get(name) ?? 0) + change;
  counts.set(name, counted);
  return counted;
}

/** The steps of a call's journal, as one attempt goes through them. */
export class Journal {
  /** By name and then by try, which is 0 for a result. */
  readonly #steps = new Map<string, Map<number, Entry>>();
  /** The earlier runs' steps that this run has not asked for yet, by their name without its number, and then by branch. */
  readonly #unused = new Map<string, Map<string, string[]>>();
  readonly #numbers = new Map<string, number>();
  readonly #tries = new Map<string, number>();
  /** The errors of this attempt's steps and actions, in order, and how many of those the function has gone on from. */
  readonly #errors: { name: string; error: unknown }[] = [];
  #handled = 0;

  async read(api: Client, callId: string): Promise<void> {
    for await (const entry of api.items<Entry>(path`/v1/calls/${callId}/journal`, { query: { limit: 1000 } })) {
      if (!entry.id && entry.kind !== "error" && !entry.forgotten) this.add(entry);
    }
  }

  add(entry: Entry): void {
    const { name = "", branch = "" } = entry;
    const tries = this.#steps.get(name) ?? new Map<number, Entry>();
    if (tries.size === 0) {
      const shared = name.slice(0, name.lastIndexOf(":"));
      const branches = this.#unused.get(shared) ?? new Map<string, string[]>();
      const names = branches.get(branch) ?? [];
      names.push(name);
      this.#unused.set(shared, branches.set(branch, names));
    }
    this.#steps.set(name, tries.set(entry.try ?? 0, entry));
  }

  /** Returns the name of an earlier equal step, this branch's if it has one, or else a new one. */
  nextName(shared: string, branch: string): string {
    const branches = this.#unused.get(shared);
    const source = branches?.has(branch) ? branch : (branches?.keys().next().value ?? "");
    const names = branches?.get(source);
    const earlier = names?.shift();
    if (names?.length === 0) branches?.delete(source);
    if (earlier) return earlier;
    for (;;) {
      const name = `${shared}:${count(this.#numbers, shared)}`;
      if (!this.#steps.has(name)) return name;
    }
  }

  /** Returns which use of a name this is, and what an earlier run got at it: its failures, and then its result. */
  recall(name: string): { use: number; entry: Entry | undefined } {
    const use = count(this.#tries, name);
    const tries = this.#steps.get(name);
    return { use, entry: tries?.get(use) ?? tries?.get(0) };
  }

  /** Takes back a use that left no record. */
  uncount(name: string): void {
    count(this.#tries, name, -1);
  }

  noteError(name: string, error: unknown): void {
    this.#errors.push({ name, error });
  }

  /** The function starts more work, which shows that it has dealt with its errors so far. */
  markErrorsHandled(): void {
    this.#handled = this.#errors.length;
  }

  /** The steps and actions that the next attempt should try again: those whose errors led to this one, or were the last thing to happen. */
  toForget(error: unknown): string[] {
    const causes = causesOf(error);
    const unhandled = this.#errors.filter((noted, at) => at >= this.#handled || causes.has(noted.error));
    return [...new Set(unhandled.map(({ name }) => name))];
  }
}

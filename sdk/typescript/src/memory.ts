import { type Client, path, type RequestOptions } from "./client.ts";
import { Problem } from "./errors.ts";
import { here, thisRun } from "./scope.ts";
import { recorded } from "./steps.ts";
import type { Api } from "./types.ts";

type Entry = Api["MemoryItem"];

/**
 * One scope of shared memory: global, agent, agent:<id>, session:<id> or tree:<call id>.
 * Inside a function each use is recorded, so a later run reads what the first did and writes nothing twice.
 */
export class Memory {
  readonly #api: Client;
  readonly #scope: string;

  constructor(client: Client, scope: string) {
    this.#api = client;
    this.#scope = scope;
  }

  /** Returns a key's value, version, metadata and trust, if it exists. */
  async entry(key: string): Promise<Entry | undefined> {
    const found = await this.#use("get", [key], (options) =>
      this.#atKey("get", "GET", key, undefined, options).catch((error) => {
        if (error instanceof Problem && error.code === "not_found" && error.field === "key") return null;
        throw error;
      }),
    );
    return found ?? undefined;
  }

  async get<Value = unknown>(key: string): Promise<Value | undefined> {
    return (await this.entry(key))?.value as Value | undefined;
  }

  /** Returns the new version. */
  set(key: string, value: unknown, more?: Omit<Api["Write"], "value">): Promise<number> {
    const write = { ...more, value: value ?? null };
    return this.#use("set", [key, write], async (options) => (await this.#atKey("set", "PUT", key, write, options)).version);
  }

  async delete(key: string, condition?: Api["Condition"]): Promise<void> {
    await this.#use(
      "delete",
      [key, condition],
      async (options) => (await this.#atKey("delete", "DELETE", key, condition, options)).version,
    );
  }

  /** Yields the entries in the order of their keys. `min_trust` leaves out those that would lower the reader's trust. */
  async *keys(filter: { prefix?: string; min_trust?: string } = {}): AsyncGenerator<Entry> {
    const route = path`/v1/memory/${this.#scope}/keys`;
    let after: string | undefined;
    do {
      const query = { ...filter, after };
      const page = await this.#use("keys", [query], () => this.#api.request<Api["PageMemoryItem"]>("GET", route, undefined, { query }));
      yield* page.items;
      after = page.next;
    } while (after);
  }

  /** Returns the nearest entries first. */
  async search(embedding: readonly number[], more?: Omit<Api["Search"], "embedding">): Promise<Api["MemoryMatch"][]> {
    const route = path`/v1/memory/${this.#scope}/search`;
    const search = { ...more, embedding };
    return (await this.#use("search", [search], () => this.#api.request<Api["MemoryMatches"]>("POST", route, search))).items;
  }

  #atKey(verb: string, method: string, key: string, body: unknown, options: RequestOptions): Promise<Entry> {
    const command = { name: `memory.${verb}`, about: { scope: this.#scope, key } };
    return this.#api.request(method, path`/v1/memory/${this.#scope}/keys/${key}`, body, { ...options, command });
  }

  async #use<T>(verb: string, asked: unknown[], request: (options: RequestOptions) => Promise<T>): Promise<T> {
    const { run } = here();
    if (!run?.call) return request({});
    const key = run.key(verb, this.#scope, ...asked);
    return recorded(run, key, () => request({ key }), { kind: "memory" });
  }
}

/** Returns a scope of memory, by default the agent's own. `session` and `tree` are those of the running call. */
export function memory(scope = "agent"): Memory {
  const { call, session } = thisRun();
  if (scope === "session") {
    if (call?.session) return new Memory(session.api, `session:${call.session}`);
    throw new Error('there is no session here: the caller must give the call a session, or the code must name one as "session:<id>"');
  }
  if (scope === "tree") {
    if (call) return new Memory(session.api, `tree:${call.origin ?? call.call_id}`);
    throw new Error("a handler of messages has no call, and so no tree");
  }
  return new Memory(session.api, scope);
}

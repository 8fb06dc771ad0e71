// The REST API, with retries that idempotency keys make safe.

import { randomUUID } from "node:crypto";
import { type Endpoint, findEndpoint } from "./endpoint.ts";
import { isOutage, isTemporary, Problem } from "./errors.ts";
import { type Outgoing, sendByHttp } from "./http.ts";
import { encode } from "./json.ts";
import { type Command, RequestSocket } from "./request-socket.ts";
import { here } from "./scope.ts";
import { delay } from "./time.ts";
import type { Api } from "./types.ts";

export const LONG_POLL = "30s";
const DEFAULT_PATIENCE_MS = 60_000;
const FIRST_PAUSE_MS = 100;
const LONGEST_PAUSE_MS = 2000;
const OUTAGE_PAUSE_MS = 1000;

export interface ClientOptions {
  /** By default PARLEY_URL, or else the local server. */
  url?: string;
  /** By default PARLEY_TOKEN, or else the admin token of a local server. */
  token?: string;
  /** How long a request is repeated while the server is away or overloaded: a minute by default. */
  patienceMs?: number;
}

export type Query = Record<string, string | number | boolean | undefined>;

export interface RequestOptions {
  query?: Query;
  /** An idempotency key that outlasts the process, in place of a random one. */
  key?: string;
  /** By default that of the running function. */
  signal?: AbortSignal;
  patienceMs?: number;
  /** The command that does the same on a socket. The body must then be an object. */
  command?: Command;
  /** A repeat changes nothing, so the request needs no idempotency key. */
  harmless?: boolean;
}

/** A tag for a route's template, which escapes each value so that it stays one segment. */
export function path(parts: TemplateStringsArray, ...values: (string | number)[]): string {
  const segments = values.map((value) => encodeURIComponent(value).replace(/^\.\.?$/, (dots) => "%2E".repeat(dots.length)));
  return String.raw(parts, ...segments);
}

function withQuery(route: string, query: Query | undefined): string {
  if (!query) return route;
  const given = Object.entries(query).filter(([, value]) => value !== undefined);
  const text = given.map(([name, value]) => `${encodeURIComponent(name)}=${encodeURIComponent(String(value))}`).join("&");
  return text ? `${route}${route.includes("?") ? "&" : "?"}${text}` : route;
}

/** Calls one server with one token. A refusal throws a Problem. It never keeps a process from exiting. */
export class Client {
  readonly endpoint: Endpoint;
  readonly patienceMs: number;
  readonly #socket: RequestSocket;

  constructor(options: ClientOptions = {}) {
    this.endpoint = findEndpoint(options.url, options.token);
    this.patienceMs = options.patienceMs ?? DEFAULT_PATIENCE_MS;
    this.#socket = new RequestSocket(this.endpoint);
  }

  /** Returns a client like this one with another token. */
  as(token: string): Client {
    return new Client({ url: this.endpoint.url, token, patienceMs: this.patienceMs });
  }

  /** Closes its connections. Without this they close once they have been idle for a while. */
  close(): void {
    this.#socket.close();
    this.endpoint.agent.destroy();
  }

  /** Returns the answer of any route. */
  async request<Answer = unknown>(method: string, route: string, body?: unknown, options: RequestOptions = {}): Promise<Answer> {
    const scope = here();
    const outgoing: Outgoing = {
      method,
      path: withQuery(route, options.query),
      content: body === undefined ? undefined : encode(body),
      // HTTP trims a header, and a repeat may go by either way.
      key: method === "GET" || options.harmless ? undefined : options.key?.trim() || randomUUID(),
      work: scope.run?.citation,
      signal: options.signal ?? scope.signal,
    };
    // Patience counts from the first failure, or a long poll could use it up before there was anything to retry.
    let deadline: number | undefined;
    for (let pause = FIRST_PAUSE_MS; ; pause = Math.min(2 * pause, LONGEST_PAUSE_MS)) {
      outgoing.signal?.throwIfAborted();
      try {
        return (await this.#attempt(outgoing, options)) as Answer;
      } catch (error) {
        deadline ??= performance.now() + (options.patienceMs ?? this.patienceMs);
        if (!isTemporary(error) || performance.now() + pause > deadline) throw error;
      }
      // The jitter keeps the clients of a server that restarts from all coming back at once.
      await delay(pause * (0.5 + Math.random()), outgoing.signal);
    }
  }

  async #attempt(outgoing: Outgoing, { command, query }: RequestOptions): Promise<unknown> {
    const wait = query?.wait?.toString();
    // Any wait but a call's is left to HTTP, where the server notices if its caller gives up.
    if (!command || (wait && command.name !== "call")) return sendByHttp(this.endpoint, outgoing);
    const frame = await this.#socket.ask(command, wait, outgoing);
    if (frame && !frame.problem) return frame.body;
    // Only HTTP can wait for a call that is held.
    if (frame?.problem && !(wait && frame.problem.code === "held")) throw new Problem(frame.problem);
    const answer = await sendByHttp(this.endpoint, outgoing);
    this.#socket.open();
    return answer;
  }

  /** Posts, and sits out any outage or freeze. */
  async insist<Answer = unknown>(route: string, body: unknown, options: RequestOptions = {}): Promise<Answer> {
    const repeatable = { ...options, key: options.key ?? randomUUID(), signal: options.signal ?? here().signal };
    for (;;) {
      try {
        return await this.request<Answer>("POST", route, body, repeatable);
      } catch (error) {
        if (!isOutage(error) || repeatable.signal?.aborted) throw error;
      }
      await delay(OUTAGE_PAUSE_MS, repeatable.signal);
    }
  }

  /** Reads a route with long polls until what it gives is final, through any outage. */
  async wait<State>(route: string, isFinal: (state: State) => unknown, options: RequestOptions = {}): Promise<State> {
    const polling = { ...options, query: { ...options.query, wait: LONG_POLL } };
    for (;;) {
      try {
        const state = await this.request<State>("GET", route, undefined, polling);
        if (isFinal(state)) return state;
      } catch (error) {
        if (!isTemporary(error)) throw error;
      }
      await delay(FIRST_PAUSE_MS);
    }
  }

  /** Yields every item of a list route, a page at a time. */
  async *items<Item = unknown>(route: string, options: RequestOptions = {}): AsyncGenerator<Item> {
    for (let query = options.query; ; ) {
      const page = await this.request<{ items: Item[]; next?: string }>("GET", route, undefined, { ...options, query });
      yield* page.items;
      if (!page.next) return;
      query = { ...query, after: page.next };
    }
  }

  /** Returns once the message is on disk. */
  send(message: Api["Letter"], options?: RequestOptions): Promise<Api["Sent"]> {
    return this.request("POST", "/v1/messages", message, { ...options, command: { name: "send" } });
  }

  /** Returns once the call is on disk. */
  start(request: Api["Request"], options?: RequestOptions): Promise<Api["CallState"]> {
    return this.request("POST", "/v1/calls", request, { ...options, command: { name: "call" } });
  }

  /** Starts a call, and returns it once it has ended. A call that fails is no error here. */
  async call(request: Api["Request"], options?: RequestOptions): Promise<Api["CallState"]> {
    const call = await this.start(request, { ...options, query: { wait: LONG_POLL } });
    return call.ended_at ? call : this.awaitCall(call.id, { signal: options?.signal });
  }

  awaitCall(id: string, options?: RequestOptions): Promise<Api["CallState"]> {
    return this.wait<Api["CallState"]>(path`/v1/calls/${id}`, (call) => call.ended_at, options);
  }

  /** Ends a call and all below it. */
  cancel(id: string, reason?: string): Promise<Api["CallState"]> {
    return this.request("POST", path`/v1/calls/${id}/cancel`, { reason });
  }

  /** Keeps a delayed message from being sent. It is refused with already_sent if it comes too late. */
  cancelMessage(id: string): Promise<Api["DelayedMessage"]> {
    return this.request("POST", path`/v1/delayed-messages/${id}/cancel`);
  }

  /** Asks an agent for its profile. If it does not answer in time, that is its last, or the default. */
  async preferences(agent: string): Promise<Api["Profile"]> {
    const asked = await this.request<Api["Exchange"]>("POST", "/v1/preferences/queries", { to: agent });
    const route = path`/v1/preferences/queries/${asked.correlation_id}`;
    return (await this.wait<Api["Exchange"]>(route, (exchange) => exchange.source !== "pending")).profile;
  }

  /** Says what a package asks for. Give the plan's digest to installPackage or upgradePackage. */
  planPackage(request: Api["PlanRequest"]): Promise<Api["PackagePlan"]> {
    return this.request("POST", "/v1/package-plans", request, { harmless: true });
  }

  /** Has a package built and started. awaitPackage gives the outcome. */
  installPackage(name: string, request: Api["DeployRequest"]): Promise<Api["Package"]> {
    return this.request("PUT", path`/v1/packages/${name}`, request);
  }

  /** Has a package replaced, if the new build works. awaitPackage gives the outcome. */
  upgradePackage(name: string, request: Api["DeployRequest"]): Promise<Api["Package"]> {
    return this.request("POST", path`/v1/packages/${name}/upgrade`, request);
  }

  /** Waits while a package is being deployed, started or stopped. */
  awaitPackage(name: string): Promise<Api["Package"]> {
    const isSettled = ({ deployment, status }: Api["Package"]) =>
      deployment.status !== "in_progress" && !["starting", "stopping"].includes(status);
    return this.wait(path`/v1/packages/${name}`, isSettled);
  }

  packages(): AsyncGenerator<Api["Package"]> {
    return this.items("/v1/packages");
  }

  startPackage(name: string): Promise<Api["Package"]> {
    return this.request("POST", path`/v1/packages/${name}/start`);
  }

  stopPackage(name: string): Promise<Api["Package"]> {
    return this.request("POST", path`/v1/packages/${name}/stop`);
  }

  /** Stops a package, and removes it with its data and its own secrets. */
  async uninstallPackage(name: string): Promise<void> {
    await this.request("DELETE", path`/v1/packages/${name}`);
  }

  /** Returns the lines that follow a page's cursor, or without one the last lines. */
  packageLog(name: string, after?: string): Promise<Api["LogPage"]> {
    return this.request("GET", path`/v1/packages/${name}/logs`, undefined, { query: { after } });
  }

  /** Yields what is parked for an agent, or for any. */
  deadLetters(agent?: string): AsyncGenerator<Api["DeadLetter"]> {
    return this.items("/v1/dead-letters", { query: { agent } });
  }

  /** Sends a dead letter to its agent again. */
  async retryDeadLetter({ agent_id, event }: Api["DeadLetter"]): Promise<void> {
    await this.request("POST", path`/v1/agents/${agent_id}/dead-letters/retry`, { event });
  }

  /** Gives a dead letter up for good. The reason goes on the record. */
  async discardDeadLetter({ agent_id, event }: Api["DeadLetter"], reason?: string): Promise<void> {
    await this.request("POST", path`/v1/agents/${agent_id}/dead-letters/discard`, { event, reason });
  }
}

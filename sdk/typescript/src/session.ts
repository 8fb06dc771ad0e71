import { randomUUID } from "node:crypto";
import { type Client, path } from "./client.ts";
import { Connection, type Frame } from "./connection.ts";
import { isOutage, isTemporary, messageOf, Withdrawn } from "./errors.ts";
import type { DeclaredFunction } from "./router.ts";
import { delay, milliseconds } from "./time.ts";
import type { Api, Logger } from "./types.ts";

/** Bounds each request that is made while the agent stops. */
export const FAREWELL_MS = 3000;
const RECONNECT_MS = 1000;
const WARNING_SPACING_MS = 60_000;

export type Functions = ReadonlyMap<string, DeclaredFunction>;

/** An agent once it has registered. */
export class Session {
  readonly id: string;
  readonly api: Client;
  readonly enrolment: Api["Enrolment"];
  readonly functions: Functions;
  readonly log: Logger;
  readonly #ownsToken: boolean;
  readonly #work = new AbortController();

  static async register(registrar: Client, asked: Api["Registration"], functions: Functions, log: Logger, signal?: AbortSignal) {
    const registration = {
      ...asked,
      functions: Array.from(functions, ([name, declared]) => declared.declaration(name)),
      // An empty list removes the triggers of an earlier version.
      triggers: [...functions].flatMap(([name, declared]) => declared.triggers(name)),
    };
    const key = randomUUID();
    const register = (patienceMs?: number): Promise<Api["Enrolment"]> =>
      registrar.request("POST", "/v1/agents", registration, { key, signal, patienceMs });
    // The first request is sent only once, so that a wrong URL is logged at once and not after a minute of retries.
    const enrolment = await register(0).catch((error) => {
      if (!isTemporary(error)) throw error;
      log.warn(`${asked.id} is waiting: ${messageOf(error)}`);
      return register();
    });
    for (const trigger of enrolment.triggers ?? []) log.info(`the trigger ${trigger.id} is at ${trigger.url ?? "no URL"}`);
    return new Session(registrar, enrolment, functions, log);
  }

  private constructor(registrar: Client, enrolment: Api["Enrolment"], functions: Functions, log: Logger) {
    this.id = enrolment.id;
    this.api = registrar.as(enrolment.token);
    this.enrolment = enrolment;
    this.functions = functions;
    this.log = log;
    this.#ownsToken = enrolment.token !== registrar.endpoint.token;
  }

  /** Aborts when functions and handlers have had their time to finish. */
  get work(): AbortSignal {
    return this.#work.signal;
  }

  abandonWork(): void {
    this.#work.abort(new Withdrawn("its worker is stopping"));
  }

  connect(receive: (frame: Frame) => void, signal: AbortSignal): Promise<Connection> {
    return Connection.open(this.api.endpoint, path`/v1/agents/${this.id}/connect`, receive, signal);
  }

  /** Connects again whenever a connection fails, until the signal aborts. */
  async stayConnected(serving: AbortSignal, serve: () => Promise<void>): Promise<void> {
    let warnedAt = Number.NEGATIVE_INFINITY;
    while (!serving.aborted) {
      try {
        await serve();
      } catch (error) {
        if (!serving.aborted && performance.now() - warnedAt > WARNING_SPACING_MS) {
          this.log.warn(`${this.id} is not connected, and tries again every second: ${messageOf(error)}`);
          warnedAt = performance.now();
        }
        await delay(RECONNECT_MS, serving);
      }
    }
  }

  /** Throws once the agent has been shut out for good. It goes on through a freeze, which can be lifted. */
  async sendHeartbeats(signal: AbortSignal): Promise<void> {
    const options = { query: { version: this.enrolment.version }, harmless: true, signal };
    do {
      try {
        await this.api.request("POST", path`/v1/agents/${this.id}/heartbeat`, undefined, options);
      } catch (error) {
        if (!signal.aborted && !isOutage(error)) throw error;
      }
    } while (await delay(milliseconds(this.enrolment.heartbeat_interval), signal));
  }

  /** Ends what is left of the work, and a token that was issued for this run. */
  async end(): Promise<void> {
    this.abandonWork();
    if (this.#ownsToken) {
      const route = path`/v1/agents/${this.id}/tokens/${this.enrolment.token_id}/revoke`;
      await this.api
        .request("POST", route, undefined, { signal: AbortSignal.timeout(FAREWELL_MS) })
        .catch((error) => this.log.warn(`the token ${this.enrolment.token_id} was not revoked: ${messageOf(error)}`));
    }
    this.api.close();
  }
}

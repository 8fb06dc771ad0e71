import { Client } from "./client.ts";
import { messageOf } from "./errors.ts";
import { readInbox } from "./inbox.ts";
import { type Handler, Mail } from "./mail.ts";
import { Router } from "./router.ts";
import { here } from "./scope.ts";
import { Session } from "./session.ts";
import { aborted } from "./time.ts";
import type { Api, Logger } from "./types.ts";
import { Worker } from "./worker.ts";

const DEFAULT_CONCURRENCY = 16;
const DEFAULT_CLAIM_TTL_MS = 15_000;
const DEFAULT_DRAIN_TIMEOUT_MS = 20_000;

type Registration = Api["Registration"];

export interface AgentOptions
  extends Omit<Registration, "id" | "functions" | "triggers" | "transport" | "endpoint" | "secret" | "journal"> {
  /** Where its mail comes from. Without this an agent stays on the transport that it has, and a new one uses its inbox. */
  transport?: "inbox" | "amqp";
  /** Answers other agents' preference queries. */
  profile?: Api["Profile"];
  /** Registers the agent. Its token is a key that may do that, or the agent's own. */
  client?: Client;
  /** How many functions run at once, not counting those that have waited for a call or a person: 16 by default. */
  concurrency?: number;
  /** How soon after the process dies its calls are offered again: 15 s by default. */
  claimTtlMs?: number;
  /** How long functions get to finish when the agent stops: 20 s by default. */
  drainTimeoutMs?: number;
  /** By default `console`. */
  logger?: Logger;
}

function checkRange(name: string, value: number | undefined, least: number, most: number): void {
  if (value === undefined || (Number.isInteger(value) && value >= least && value <= most)) return;
  throw new RangeError(`${name} must be an integer from ${least} to ${most}, not ${value}`);
}

/**
 * A set of functions under one id. A function can run more than once. What it does through
 * call, send, pause, step, memory and protect is recorded, so that a later run does not do it again.
 */
export class Agent extends Router {
  readonly id: string;
  readonly #options: AgentOptions;
  #handler: Handler | undefined;

  constructor(id: string, options: AgentOptions = {}) {
    super();
    checkRange("concurrency", options.concurrency, 1, 10_000);
    checkRange("claimTtlMs", options.claimTtlMs, 100, 86_400_000);
    checkRange("drainTimeoutMs", options.drainTimeoutMs, 0, 86_400_000);
    this.id = id;
    this.#options = options;
  }

  /**
   * Declares the function that gets each message and signal, in order and at least once. If it throws it runs again, for some
   * minutes, and the message is then parked as a dead letter. Replicas take turns. An agent that has no handler keeps its mail.
   */
  onMessage<Data = unknown>(handler: Handler<Data>): this {
    this.#handler = handler as Handler;
    return this;
  }

  /** Is `serve` for a program that is nothing else. It serves until SIGINT or SIGTERM, and then ends the process. */
  async run(): Promise<never> {
    const interrupted = new AbortController();
    const interrupt = (): void => {
      // A second signal ends the process at once.
      process.off("SIGINT", interrupt).off("SIGTERM", interrupt);
      interrupted.abort();
    };
    process.on("SIGINT", interrupt).on("SIGTERM", interrupt);
    // A promise that one function has left behind must not end every other call too.
    process.on("unhandledRejection", (error) => {
      const { run } = here();
      if (!run) throw error;
      if (!run.signal.aborted) run.session.log.warn("a promise that nothing awaits was rejected:", error);
    });
    try {
      await this.serve(interrupted.signal);
    } catch (error) {
      console.error(`${this.id}: ${messageOf(error)}`);
      process.exit(1);
    }
    process.exit();
  }

  /**
   * Registers, and serves through restarts of the server until the signal aborts. It then takes no more work, lets what is
   * running finish, and gives back the calls that wait for a person. The agent stays registered, so calls to it wait for its return.
   */
  async serve(signal: AbortSignal = new AbortController().signal): Promise<void> {
    let session: Session;
    try {
      session = await this.#register({}, signal);
    } catch (error) {
      if (signal.aborted) return;
      throw error;
    }
    try {
      if (session.enrolment.transport === "push") {
        throw new Error(`the calls of ${this.id} are pushed to an endpoint; give it a transport to have them come here`);
      }
      await this.#work(session, signal);
    } finally {
      await session.end();
    }
  }

  /**
   * Registers the agent as a serverless one that is reached at an endpoint, and returns what must be served there.
   * It gets calls and no messages, and each call has five minutes.
   */
  async handler(endpoint: string, { secret }: Pick<Registration, "secret"> = {}): Promise<(request: Request) => Promise<Response>> {
    const { pushHandler } = await import("./push.ts");
    const session = await this.#register({ transport: "push", endpoint, secret, journal: true });
    return pushHandler(session, secret ?? session.enrolment.secret ?? "");
  }

  #register(more: Partial<Registration>, signal?: AbortSignal): Promise<Session> {
    const { client, logger, profile: _profile, concurrency: _slots, claimTtlMs: _ttl, drainTimeoutMs: _drain, ...fields } = this.#options;
    const registration = { ...fields, ...more, id: this.id };
    return Session.register(client ?? new Client(), registration, new Map(this.functions), logger ?? console, signal);
  }

  async #work(session: Session, signal: AbortSignal): Promise<void> {
    const {
      concurrency = DEFAULT_CONCURRENCY,
      claimTtlMs = DEFAULT_CLAIM_TTL_MS,
      drainTimeoutMs = DEFAULT_DRAIN_TIMEOUT_MS,
    } = this.#options;
    const shutOut = new AbortController();
    const serving = AbortSignal.any([signal, shutOut.signal]);
    // Calls and mail have a connection each, so that neither ever waits for the other.
    const loops = (await this.#mailReaders(session, serving)).map((read) => session.stayConnected(serving, read));
    if (session.functions.size > 0) loops.push(new Worker(session, serving, concurrency, claimTtlMs).serve());
    loops.push(session.sendHeartbeats(serving).catch((error) => shutOut.abort(error)));
    session.log.info(`${this.id} is serving at ${session.api.endpoint.url}`);

    await aborted(serving);
    const limit = setTimeout(() => session.abandonWork(), drainTimeoutMs);
    await Promise.all(loops).finally(() => clearTimeout(limit));
    shutOut.signal.throwIfAborted();
  }

  async #mailReaders(session: Session, serving: AbortSignal): Promise<(() => Promise<void>)[]> {
    const { profile } = this.#options;
    const { amqp } = session.enrolment;
    const mail = new Mail(session, this.#handler, profile);
    const readers = !this.#handler && profile ? [() => mail.answerQueries(serving)] : [];
    if (amqp) {
      const { readQueue } = await import("./amqp.ts");
      readers.push(() => readQueue(mail, amqp, serving));
    } else if (this.#handler) {
      readers.push(() => readInbox(mail, serving));
    }
    return readers;
  }
}

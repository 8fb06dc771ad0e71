// An agent's calls. They come claimed over a WebSocket, and the server renews each claim while that lives,
// so a function that blocks the event loop keeps its call.

import { randomUUID } from "node:crypto";
import { hostname } from "node:os";
import { attempt, runFor } from "./attempt.ts";
import { path } from "./client.ts";
import type { Connection, Frame } from "./connection.ts";
import { isTemporary, isUnfit, messageOf, Problem, Withdrawn } from "./errors.ts";
import { describe } from "./recorded-errors.ts";
import type { Run } from "./run.ts";
import { FAREWELL_MS, type Session } from "./session.ts";
import { abortable, aborted, delay } from "./time.ts";
import type { Api, Message, Offer } from "./types.ts";

const STOP_ID = "stop";
const DRAIN_POLL_MS = 50;
const RENEWALS_PER_TTL = 3;
/** The most that the server takes over from an earlier connection. */
const MAX_RESUMED = 10_000;

interface Job {
  readonly run: Run;
  readonly stop: AbortController;
  /** Its connection has ended, so it renews its claim itself. */
  isRenewing?: boolean;
  isGivenBack?: boolean;
  isDone?: boolean;
}

export class Worker {
  readonly #session: Session;
  readonly #serving: AbortSignal;
  readonly #claim: Api["Claim"];
  readonly #claimTtlMs: number;
  readonly #jobs = new Set<Job>();
  #connection: Connection | undefined;
  /** The slots that no function has, and how many of those the server has credit for. */
  #free: number;
  #credited = 0;
  #isCreditDue = false;
  /** Aborts once the server has said that no more calls come. */
  readonly #stopped = new AbortController();

  constructor(session: Session, serving: AbortSignal, concurrency: number, claimTtlMs: number) {
    this.#session = session;
    this.#serving = serving;
    this.#free = concurrency;
    this.#claimTtlMs = claimTtlMs;
    const worker = `${hostname().slice(0, 100)}:${process.pid}:${randomUUID().slice(0, 8)}`;
    this.#claim = { ttl: `${claimTtlMs}ms`, worker, journal: true, functions: [...session.functions.keys()] };
  }

  /** Takes calls until the agent stops, and then lets those that are running finish. */
  async serve(): Promise<void> {
    await this.#session.stayConnected(this.#serving, () => this.#takeCalls());
    while (this.#jobs.size > 0) {
      for (const job of this.#jobs) {
        if (job.run.isIdle || this.#session.work.aborted) this.#giveBack(job);
      }
      await delay(DRAIN_POLL_MS);
    }
    this.#connection?.close();
  }

  async #takeCalls(): Promise<void> {
    const connection = await this.#session.connect((frame) => this.#receive(frame), this.#serving);
    connection.ended.throwIfAborted();
    this.#connection = connection;
    connection.ended.addEventListener("abort", () => {
      this.#connection = undefined;
      for (const job of this.#jobs) void this.#renew(job);
    });
    const resume = [...this.#jobs].slice(0, MAX_RESUMED).map(({ run }) => ({ call_id: run.call?.call_id, attempt: run.call?.attempt }));
    this.#credited = this.#free;
    connection.send(JSON.stringify({ command: "credit", body: { calls: this.#free, claim: this.#claim, resume } }));

    await aborted(AbortSignal.any([connection.ended, this.#serving]));
    connection.ended.throwIfAborted();
    connection.send(JSON.stringify({ id: STOP_ID, command: "credit", body: { stop: true } }));
    const isUnanswered = await delay(FAREWELL_MS, AbortSignal.any([connection.ended, this.#stopped.signal]));
    if (isUnanswered) connection.close();
  }

  #receive(frame: Frame): void {
    if (frame.problem) throw new Problem(frame.problem);
    if (frame.id === STOP_ID) this.#stopped.abort();
    if (frame.type === "call") void this.#perform(frame.event as Message<Offer>);
    if (frame.type === "withdrawn") this.#withdraw(frame.body as { call_id: string; status?: string });
  }

  #withdraw({ call_id, status = "passed on" }: { call_id: string; status?: string }): void {
    for (const { run, stop } of this.#jobs) {
      if (run.call?.call_id === call_id) stop.abort(new Withdrawn(`the call is ${status}`));
    }
  }

  #giveBack(job: Job): void {
    job.isGivenBack = true;
    job.stop.abort(new Withdrawn("its worker is stopping"));
  }

  /** Takes a slot, and returns a function that gives it back, however often it is called. */
  #takeSlot(): () => void {
    this.#free--;
    this.#credited--;
    let isHeld = true;
    return () => {
      if (!isHeld) return;
      isHeld = false;
      this.#free++;
      if (!this.#isCreditDue) process.nextTick(() => this.#giveCredit());
      this.#isCreditDue = true;
    };
  }

  #giveCredit(): void {
    this.#isCreditDue = false;
    const calls = this.#free - this.#credited;
    if (calls <= 0 || this.#serving.aborted) return;
    this.#credited = this.#free;
    this.#connection?.send(JSON.stringify({ command: "credit", body: { calls } }));
  }

  async #perform(offer: Message<Offer>): Promise<void> {
    const stop = new AbortController();
    const run = runFor(this.#session, offer, stop.signal);
    const job: Job = { run, stop };
    run.makeRoom = this.#takeSlot();
    run.stop = (reason) => stop.abort(reason);
    this.#jobs.add(job);
    try {
      // Nothing waits for a function that ignores its signal, and what it says once it is stopped is not its outcome.
      const report = await abortable(attempt(run), stop.signal);
      run.makeRoom();
      await run.working("report", () => this.#report(run, report));
    } catch (error) {
      if (job.isGivenBack) await this.#release(offer.data);
      else if (!stop.signal.aborted) this.#session.log.warn(`the outcome of ${offer.data.call_id} was not taken: ${messageOf(error)}`);
    } finally {
      run.makeRoom();
      job.isDone = true;
      this.#jobs.delete(job);
    }
  }

  async #report(run: Run, report: Api["Report"]): Promise<void> {
    const { call_id, attempt } = run.needCall();
    const route = path`/v1/calls/${call_id}/result`;
    const options = { command: { name: "calls.result", about: { call_id } }, signal: run.signal };
    try {
      await this.#session.api.insist(route, report, options);
    } catch (error) {
      if (!isUnfit(error)) throw error;
      // The server would refuse the result of another attempt too, so the call fails.
      await this.#session.api.insist(route, { attempt, error: describe(error) }, options);
    }
  }

  /** Gives a call back, so that stopping costs it no attempt. */
  async #release({ call_id, attempt }: Offer): Promise<void> {
    const release = { attempt, worker: this.#claim.worker };
    await this.#session.api
      .request("POST", path`/v1/calls/${call_id}/release`, release, { signal: AbortSignal.timeout(FAREWELL_MS) })
      .catch((error) => this.#session.log.warn(`the claim of ${call_id} is left to lapse: ${messageOf(error)}`));
  }

  async #renew(job: Job): Promise<void> {
    if (job.isRenewing) return;
    job.isRenewing = true;
    const { call_id, attempt } = job.run.needCall();
    const options = { harmless: true, signal: job.stop.signal, patienceMs: 0 };
    while (!job.isDone && !job.stop.signal.aborted) {
      try {
        await this.#session.api.request("POST", path`/v1/calls/${call_id}/claim`, { ...this.#claim, attempt }, options);
      } catch (cause) {
        if (!isTemporary(cause)) job.stop.abort(new Withdrawn(`its claim is lost: ${messageOf(cause)}`, { cause }));
      }
      await delay(Math.min(this.#claimTtlMs / RENEWALS_PER_TTL, FAREWELL_MS), this.#session.work);
    }
  }
}

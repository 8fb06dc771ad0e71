// One use of a protected tool, from telling it apart from others to saying how it ended.

import { randomUUID } from "node:crypto";
import { actionHash } from "./canonical.ts";
import { Client, path } from "./client.ts";
import { Failure, isUnfit, messageOf, NotAllowed, Unreachable } from "./errors.ts";
import { decode, encode } from "./json.ts";
import { describeAction, Permission } from "./permission.ts";
import type { Tool } from "./protect.ts";
import { preserve, revive } from "./recorded-errors.ts";
import { type Run, targetOf } from "./run.ts";
import { validateDecoded } from "./schema.ts";
import { here, insideStep, twinBranch, within } from "./scope.ts";
import { MAX_RECORDED_BYTES } from "./steps.ts";
import { newTicket, type Ticket, type Tickets } from "./tickets.ts";
import type { Api } from "./types.ts";

type Outcome = Omit<Api["ActionOutcome"], "try">;

export class ToolUse<Parameters, Result> {
  readonly #scope = here();
  readonly #run: Run | undefined = this.#scope.run;
  readonly #signal: AbortSignal = this.#scope.signal ?? new AbortController().signal;
  readonly #tool: Tool<Parameters, Result>;
  readonly #api: Client;
  readonly #tickets: Tickets;
  readonly #action: Api["Action"];
  readonly #branch: string;
  readonly #ticket: Ticket;
  readonly #permission: Permission<Parameters, Result>;
  /** It took its once from an earlier use, which may have acted. */
  readonly #isRetry: boolean;
  /** What this use has in common with a retry of it, which finds the ticket by that. It is cleared once a ticket was left. */
  #slot: string | undefined;
  /** The id of its action, from when the tool runs. */
  #begun: string | undefined;
  #endOverlap = (): void => {};

  constructor(tool: Tool<Parameters, Result>, parameters: Parameters) {
    this.#signal.throwIfAborted();
    const run = this.#run;
    this.#tool = tool;
    this.#tickets = run?.state.tickets ?? tool.tickets;
    try {
      if (!run) tool.client ??= new Client();
      this.#api = run?.session.api ?? (tool.client as Client);
      // A copy is asked for, so that nothing can change the request between its repeats.
      this.#action = decode(encode(describeAction(tool, parameters)));
      const given = tool.once && String(tool.once(parameters) ?? "");
      if (given === "") throw new Error("its once is empty");

      const hash = actionHash(this.#action);
      const asker = tool.readOnly ? undefined : this.#scope.toolCall;
      const named = given ?? (run?.call ? asker?.onceInCall(hash) : undefined);
      const needsOnce = !named && !run?.call;
      // A handler has no journal that would notice a retry with other parameters, so a second use on the resource counts as one.
      this.#slot = needsOnce && run && this.#action.resource ? this.#target() : hash + (named ?? "");
      this.#branch = run && !named && !asker && !tool.readOnly ? this.#beginOverlap(run, hash) : this.#scope.path;
      this.#ticket = this.#tickets.take(this.#slot, hash) ?? newTicket(hash);
      this.#isRetry = this.#ticket.once !== undefined;
      const ownOnce = (): string => this.#ticket.once ?? this.#defaultOnce();
      if (needsOnce) this.#ticket.once = asker?.onceOutsideCall(hash, ownOnce) ?? ownOnce();

      const place = run?.call
        ? { call_id: run.call.call_id, attempt: run.call.attempt, branch: this.#branch }
        : { causation_id: run?.event.id };
      const proposal = { ...this.#action, ...place, idempotent: tool.idempotent, once: named ?? this.#ticket.once };
      this.#permission = new Permission(this.#api, tool, parameters, proposal, this.#ticket);
    } catch (error) {
      throw this.#refusal(error);
    }
  }

  async perform(): Promise<Result> {
    const abandon = (): void => this.#abandon();
    this.#signal.addEventListener("abort", abandon);
    try {
      this.#run?.state.journal.markErrorsHandled();
      await this.#obtainPermission();
      // From here to the tool's start nothing is awaited, so a begin's answer goes either to this use or to its retry.
      this.#signal.throwIfAborted();
      const { decision, leave, parameters } = this.#permission;
      if (decision && !decision.raised) this.#scope.toolCall?.noteDecision(`${this.#tool.tool}.${this.#tool.action}`, decision);
      if (leave) return await this.#act(leave, parameters);
      if (decision?.raised) throw this.#noteError(decision.action_id, revive(decision.raised));
      if (decision?.status === "succeeded") return await this.#earlierResult(decision);
      // It changes nothing, so it has no outcome to report, and a retry asks anew.
      this.#slot = undefined;
      return await this.#tool.run(parameters, { signal: this.#signal, idempotencyKey: "" });
    } finally {
      this.#signal.removeEventListener("abort", abandon);
      this.#endOverlap();
    }
  }

  #refusal(cause: unknown): NotAllowed {
    return new NotAllowed(`${this.#tool.tool}.${this.#tool.action} is not allowed: ${messageOf(cause)}`, { cause });
  }

  #target(): string {
    return targetOf(this.#tool.tool, this.#tool.action, this.#action.resource ?? "");
  }

  #defaultOnce(): string {
    return this.#run ? this.#run.nextOnce(this.#target()) : randomUUID();
  }

  /**
   * Returns the branch to ask in. Equal uses that start together, as under Promise.all, are several actions. One that starts later,
   * while another is under way in its branch, looks just like a retry after Promise.race gave up on that, and would pay twice.
   */
  #beginOverlap({ state: { overlaps } }: Run, hash: string): string {
    const { path } = this.#scope;
    const key = hash + path;
    const overlap = overlaps.get(key) ?? { isOpen: true, begun: 0, underWay: 0 };
    if (!overlap.isOpen) {
      throw new Error("an equal use is under way; to give up on one use withTimeout, and to do both use parallel or branch");
    }
    if (overlap.begun === 0) {
      overlaps.set(key, overlap);
      setImmediate(() => {
        overlap.isOpen = false;
      });
    }
    overlap.underWay++;
    this.#endOverlap = () => {
      this.#endOverlap = () => {};
      if (--overlap.underWay === 0) overlaps.delete(key);
    };
    return twinBranch(path, ++overlap.begun);
  }

  /** Leaves a ticket to the use that tries again. Only the first is left. */
  #handOn(ticket: Ticket): void {
    if (this.#slot) this.#tickets.keep(this.#slot, ticket);
    this.#slot = undefined;
  }

  /** Runs as the signal aborts, and so before the caller can try again. */
  #abandon(): void {
    this.#endOverlap();
    this.#handOn({ ...this.#ticket, abandoned: this.#ticket.abandoned || this.#begun !== undefined });
    if (this.#begun) this.#giveUp(this.#begun);
  }

  /** Notes that the run goes on without the action's result, and may do the deed again. */
  #giveUp(actionId: string): void {
    if (this.#action.resource) this.#run?.state.givenUp.set(actionId, this.#action.resource);
  }

  #noteError(actionId: string, error: unknown): unknown {
    this.#run?.state.journal.noteError(actionId, error);
    this.#giveUp(actionId);
    // Under the same key, a retry would get this error again.
    this.#handOn(newTicket(this.#ticket.hash, this.#ticket.once));
    return error;
  }

  async #obtainPermission(): Promise<void> {
    try {
      await this.#permission.obtain();
    } catch (error) {
      this.#signal.throwIfAborted();
      if (this.#isRetry || error instanceof Unreachable) this.#handOn(this.#ticket);
      throw this.#refusal(error);
    }
  }

  async #earlierResult({ action_id, result }: Api["Authorization"]): Promise<Result> {
    this.#run?.state.givenUp.delete(action_id);
    const { output } = this.#tool;
    // A person who resolves an action need not give what the tool would have.
    return output ? validateDecoded(output, result, "invalid_result").catch(() => result as Result) : (result as Result);
  }

  #act(leave: Api["Leave"], parameters: Parameters): Promise<Result> {
    this.#begun = leave.action_id;
    this.#ticket.beginKey = undefined;
    this.#run?.state.givenUp.delete(leave.action_id);
    // What the tool does inside is a part of this action, and no repeat of what another has done.
    const inside = insideStep({ ...this.#scope, path: this.#branch, toolCall: undefined }, `${leave.action_id}/${leave.try}`);
    const act = async (): Promise<Result> => {
      let result: Result;
      try {
        result = await within(inside, () => this.#tool.run(parameters, { signal: this.#signal, idempotencyKey: leave.idempotency_key }));
      } catch (error) {
        await this.#reportFailure(leave, this.#noteError(leave.action_id, error));
        throw error;
      }
      await this.#reportSuccess(leave, result);
      return result;
    };
    return this.#run ? this.#run.working(inside.path, act) : act();
  }

  async #reportSuccess(leave: Api["Leave"], result: unknown): Promise<void> {
    try {
      if (Buffer.byteLength(encode(result)) > MAX_RECORDED_BYTES) throw new RangeError(`it is over ${MAX_RECORDED_BYTES} bytes`);
    } catch (unfit) {
      // That the tool acted matters more than what it returned.
      this.#warn(`the result of ${leave.action_id} is recorded as null: ${messageOf(unfit)}`);
      return this.#report(leave, { result: null });
    }
    return this.#report(leave, { result: result ?? null }, { result: null });
  }

  async #reportFailure(leave: Api["Leave"], error: unknown): Promise<void> {
    if (error instanceof Failure) error.didNothing = error.acted === false;
    const outcome = { error: preserve(error, this.#signal), acted: error instanceof Failure ? error.acted : undefined };
    if (error instanceof Failure && error.acted === false) {
      // That is this tool's word, and proves nothing about a tool around it.
      error.acted = undefined;
      this.#run?.state.givenUp.delete(leave.action_id);
    } else if (this.#run?.signal.aborted) {
      // A tool that its worker has cut short has no error of its own.
      return;
    }
    await this.#report(leave, outcome, { ...outcome, error: { ...outcome.error, details: undefined } });
  }

  /** Reports the first outcome that the server can store. An action whose outcome is not taken comes to be in doubt. */
  async #report({ action_id, try: number }: Api["Leave"], ...outcomes: Outcome[]): Promise<void> {
    const command = { name: "actions.outcome", about: { action_id } };
    // It goes on when its caller has given up, for as long as the agent runs.
    const signal = this.#run?.session.work ?? new AbortController().signal;
    for (const outcome of outcomes) {
      try {
        await this.#api.insist(path`/v1/actions/${action_id}/outcome`, { ...outcome, try: number }, { command, signal });
        return;
      } catch (error) {
        this.#warn(`an outcome of ${action_id} was not taken: ${messageOf(error)}`);
        if (!isUnfit(error)) return;
      }
    }
  }

  #warn(message: string): void {
    (this.#run?.session.log ?? console).warn(message);
  }
}

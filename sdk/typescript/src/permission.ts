// Asking the guard for an action, until it may begin or has an outcome.

import { randomUUID } from "node:crypto";
import { actionHash, digest } from "./canonical.ts";
import { type Client, LONG_POLL, path, type RequestOptions } from "./client.ts";
import { codeOf, isTemporary, Problem, Unreachable } from "./errors.ts";
import type { Tool } from "./protect.ts";
import { validateDecoded } from "./schema.ts";
import { below, here } from "./scope.ts";
import type { Ticket } from "./tickets.ts";
import { delay } from "./time.ts";
import type { Api } from "./types.ts";

/** These refusals mean that the action's turn has not come. */
const NOT_YET = ["held", "in_doubt", "already_begun", "not_approved"];
const UNDECIDED = ["waiting", "begun", "in_doubt"];
const MAX_GIVEN_UP = 100;
const PAUSE_MS = 50;

export function describeAction<Parameters, Result>(tool: Tool<Parameters, Result>, parameters: Parameters): Api["Action"] {
  const resource = tool.resource ? tool.resource(parameters) : null;
  return { tool: tool.tool, action: tool.action, resource, mutates_state: !tool.readOnly, parameters };
}

export class Permission<Parameters, Result> {
  /** The last answer to the authorize. There is none for a harmless tool that runs while Parley is away. */
  decision: Api["Authorization"] | undefined;
  /** The answer to the begin. There is none for a tool that changes nothing. */
  leave: Api["Leave"] | undefined;
  /** The parameters that may run. */
  parameters: Parameters;
  readonly #scope = here();
  readonly #api: Client;
  readonly #tool: Tool<Parameters, Result>;
  readonly #proposal: Api["Proposal"];
  readonly #ticket: Ticket;

  constructor(api: Client, tool: Tool<Parameters, Result>, parameters: Parameters, proposal: Api["Proposal"], ticket: Ticket) {
    this.#api = api;
    this.#tool = tool;
    this.parameters = parameters;
    this.#proposal = proposal;
    this.#ticket = ticket;
  }

  /** Asks until the answer is final. An outage fails the first request, but does not end a wait that has begun. */
  async obtain(): Promise<void> {
    for (let isFirst = true; ; isFirst = false) {
      try {
        // If this use has sent a begin and lost the answer, the action may be begun already, and the server would wait for it in vain.
        const waits = !isFirst && !this.#ticket.beginKey;
        const options = { key: this.#ticket.key, command: { name: "authorize" } };
        this.decision = await this.#post<Api["Authorization"]>("/v1/authorize", this.#proposal, options, waits);
        if (await this.#follow(this.decision)) return;
      } catch (error) {
        if (isFirst && error instanceof Unreachable && this.#mayRunUnasked()) return;
        if (!NOT_YET.includes(codeOf(error)) && (isFirst || !isTemporary(error))) throw error;
      }
      if (!isFirst) await this.#waiting(() => delay(PAUSE_MS));
    }
  }

  /** In a rerun it may not, since an earlier attempt may have been told no. */
  #mayRunUnasked(): boolean {
    const isRerun = (this.#scope.run?.call?.attempt ?? 1) > 1;
    return !this.decision && this.#tool.readOnly === true && !this.#tool.strict && !isRerun;
  }

  #waiting<T>(work: () => Promise<T>): Promise<T> {
    return this.#scope.run ? this.#scope.run.waiting(work) : work();
  }

  /** If it waits, an agent that stops gives the call back. If not, an agent that stops lets the request finish. */
  #post<Answer>(route: string, body: unknown, options: RequestOptions, waits: boolean): Promise<Answer> {
    const post = (): Promise<Answer> =>
      this.#api.request("POST", route, body, waits ? { ...options, query: { wait: LONG_POLL } } : options);
    if (waits) return this.#waiting(post);
    return this.#scope.run ? this.#scope.run.working(below(this.#scope.path, "request"), post) : post();
  }

  /** Returns whether the tool may run or has an outcome, and false if it is too early to say. */
  async #follow(decision: Api["Authorization"]): Promise<boolean> {
    const { status, detail } = decision;
    const ticket = this.#ticket;
    if (decision.decision !== "allow" || decision.risk === "high" || decision.risk === "critical") this.#tool.strict = true;
    if (decision.parameters_differ) {
      this.#scope.run?.session.log.warn(`the action ${decision.action_id} was first asked for in other words`);
    } else if (decision.action_hash !== ticket.hash) {
      throw new Error("the decision is for another action");
    }
    // The use that was abandoned has had its error, and another call may have asked for the action too, and ended.
    if ((decision.raised && ticket.abandoned) || (status === "withdrawn" && detail === "call_ended")) {
      // Under the same key, the next request would get the same answer.
      ticket.key = randomUUID();
      ticket.abandoned = false;
      return false;
    }
    if (decision.raised || status === "succeeded") return true;
    if (status === "allowed" || status === "failed" || decision.repeatable || (status === "begun" && ticket.beginKey)) {
      await this.#begin(decision);
      return true;
    }
    if (UNDECIDED.includes(status)) return false;
    if (status === "denied") throw new Error(decision.reason);
    if (status === "unreported") throw new Error("an agent that reports no outcomes may have run it");
    throw new Error(`its approval is ${status}${detail ? `: ${detail}` : ""}`);
  }

  /** Settles the parameters that run, and returns the hash that permits them. */
  async #settleParameters({ action, current_hash }: Api["Authorization"]): Promise<string> {
    const { input } = this.#tool;
    if (action) {
      this.parameters = input ? await validateDecoded(input, action.parameters, "invalid_input") : (action.parameters as Parameters);
    }
    // The caller may have changed the parameters during a wait. Those of the server are compared as they were read, since 1.0 is 1 here.
    const toRun = describeAction(this.#tool, this.parameters);
    const permitted = action ? current_hash : this.#ticket.hash;
    const isExact = action ? digest(toRun) === digest(action) : actionHash(toRun) === permitted;
    if (!isExact || !permitted) throw new Error("what would run is not exactly what was permitted");
    return permitted;
  }

  async #begin(decision: Api["Authorization"]): Promise<void> {
    const action_hash = await this.#settleParameters(decision);
    if (!decision.mutates_state) {
      if (decision.approval) await this.#post(path`/v1/approvals/${decision.approval.id}/consume`, { action_hash }, {}, false);
      return;
    }
    const start = { action_hash, call_id: this.#proposal.call_id, attempt: this.#proposal.attempt, given_up: this.#givenUp() };
    try {
      await this.#sendBegin(decision.action_id, start, false);
    } catch (error) {
      if (codeOf(error) !== "in_doubt") throw error;
      await this.#sendBegin(decision.action_id, start, true);
    }
  }

  /** Only the run can tell the server that it has given up on an action, and that a further one on its resource may thus repeat it. */
  #givenUp(): string[] | undefined {
    const actions = [...(this.#scope.run?.state.givenUp ?? [])].filter(([, resource]) => resource === this.#proposal.resource);
    return actions.length > 0 ? actions.slice(-MAX_GIVEN_UP).map(([id]) => id) : undefined;
  }

  /** Keeps the idempotency key until there is an answer. If the answer is lost, the next begin is then a repeat, and gets it. */
  async #sendBegin(action_id: string, start: Api["Start"], waits: boolean): Promise<void> {
    const ticket = this.#ticket;
    const isResent = ticket.beginKey !== undefined;
    ticket.beginKey ??= randomUUID();
    const options = { key: ticket.beginKey, command: { name: "actions.begin", about: { action_id } } };
    try {
      this.leave = await this.#post<Api["Leave"]>(path`/v1/actions/${action_id}/begin`, start, options, waits);
    } catch (error) {
      if (error instanceof Problem && !isTemporary(error)) ticket.beginKey = undefined;
      if (codeOf(error) === "corrected" && this.#scope.run) this.#scope.run.corrected = true;
      if (isResent && codeOf(error) === "already_begun") throw new Error("the answer to its begin was lost", { cause: error });
      throw error;
    }
  }
}

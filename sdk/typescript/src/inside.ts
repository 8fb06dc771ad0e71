// What a function or a handler can ask of the mesh.

import { type Client, LONG_POLL, path } from "./client.ts";
import { Failure } from "./errors.ts";
import { followOutput, type Output } from "./output.ts";
import type { Run } from "./run.ts";
import { type Schema, validateDecoded } from "./schema.ts";
import { below, here, thisRun } from "./scope.ts";
import { recorded } from "./steps.ts";
import type { Api, CallInfo } from "./types.ts";

/** The fields by which a journal knows a request, which the SDK fills in. */
type Place = "attempt" | "branch" | "parent";

export interface CallOptions<Result> extends Omit<Api["Request"], Place | "target" | "function" | "input"> {
  /** Checks the result, and gives it its type. */
  returns?: Schema<Result>;
  /** Gets each item of the child's output as it comes. */
  onOutput?: (item: Output) => unknown;
}

export type SendOptions = Omit<Api["Letter"], "payload">;

export type PauseOptions = Omit<Api["Pause"], Place | "question" | "release">;

/** What came of a question to a person. A no is not an error, so check `approved`. */
export type Answer = Api["Approval"] & { approved: boolean };

/** The call that is running, or undefined in a handler of messages and outside an agent. */
export function currentCall(): CallInfo | undefined {
  return here().run?.call;
}

/** The agent's own client, for any other route. What it does is not in the journal. */
export function currentClient(): Client {
  return thisRun().session.api;
}

/** Starts a child. Equal ones that overlap, as under Promise.all, each get a branch, so that no later run swaps their results. */
async function startChild(run: Run, request: Api["Request"], atOnce: boolean): Promise<Api["CallState"]> {
  const { call_id, attempt } = run.needCall();
  const { children } = run.state;
  const asked = run.identify("call", request);
  let branch = here().path;
  for (let twin = 2; children.has(asked + branch); twin++) branch = below(here().path, `#=${twin}`);
  children.add(asked + branch);
  try {
    const child = { ...request, parent: call_id, attempt, branch };
    return await run.whileHeld((how) => run.session.api.start(child, atOnce ? how : { key: how.key, query: { wait: LONG_POLL } }));
  } finally {
    children.delete(asked + branch);
  }
}

/**
 * Calls agent.function and returns its result, or throws a Failure. With the option `capability`, the target is just the function.
 * A later run that calls the same with the same input gets the same call.
 */
export async function call<Result = unknown>(target: string, input: unknown = {}, options: CallOptions<Result> = {}): Promise<Result> {
  const run = thisRun();
  const { api } = run.session;
  const { returns, onOutput, ...fields } = options;
  const request = { ...fields, ...(fields.capability ? { function: target } : { target }), input };
  run.makeRoom();
  // A handler has no journal, so its key is all that tells a repeat.
  let state = await (run.call
    ? startChild(run, request, !!onOutput)
    : api[onOutput ? "start" : "call"](request, { key: run.key("call", request) }));
  if (onOutput) for await (const item of followOutput(api, state.id)) if (item.type !== "end") await onOutput(item);
  if (!state.ended_at) state = await api.awaitCall(state.id);
  if (state.status !== "succeeded") {
    // It is not retryable: the child has had its attempts, and another of the parent's would get the same answer.
    const { message = `the call is ${state.status}`, code, details } = state.error ?? {};
    throw new Failure(`${target}: ${message}`, { code, details });
  }
  return returns ? validateDecoded(returns, state.result, "invalid_result") : (state.result as Result);
}

/** Sends a payload `to` an agent, to a `capability`, or with `pattern: "broadcast"` to all, once however often the code runs. */
export async function send(payload: unknown, options: SendOptions): Promise<Api["Sent"]> {
  const run = thisRun();
  const cause = run.call ? {} : { causation_id: run.event.id, correlation_id: run.event.correlationid };
  const message = { ...cause, ...options, payload };
  const key = run.key("send", message);
  return recorded(run, key, () => run.session.api.send({ traceparent: run.event.traceparent, ...message }, { key }), { kind: "message" });
}

/** Asks a person, and waits. The call's timeout stands still meanwhile. */
export async function pause(question: string, options?: PauseOptions): Promise<Answer> {
  const run = thisRun();
  const { api } = run.session;
  const { call_id, attempt } = run.needCall();
  const asking = { ...options, question, attempt, branch: here().path };
  const asked = await run.whileHeld((how) => api.request<Api["Approval"]>("POST", path`/v1/calls/${call_id}/pause`, asking, how));
  const isAnswered = ({ status }: Api["Approval"]): boolean => status !== "pending";
  const answer = isAnswered(asked) ? asked : await run.waiting(() => api.wait(path`/v1/approvals/${asked.id}`, isAnswered));
  return { ...answer, approved: answer.status === "approved" };
}

/** Adds a line, or a progress from 0 to 100, to the call's record. It does so on every run. */
export async function note(message: string, options?: Omit<Api["Note"], Place | "message">): Promise<void> {
  const run = thisRun();
  const { call_id, attempt } = run.needCall();
  const command = { name: "calls.note", about: { call_id } };
  await run.session.api.request("POST", path`/v1/calls/${call_id}/notes`, { ...options, message, attempt }, { command });
}

// What a function or a handler can ask of the mesh.

import { digest } from "./canonical.ts";
import { type Client, LONG_POLL, path, type RequestOptions } from "./client.ts";
import { Failure } from "./errors.ts";
import { followOutput, type Output } from "./output.ts";
import type { Run } from "./run.ts";
import { type Schema, validateDecoded } from "./schema.ts";
import { here, thisRun, twinBranch } from "./scope.ts";
import { type Schedule, scheduleOf } from "./sleep.ts";
import { recorded } from "./steps.ts";
import type { Api, CallInfo } from "./types.ts";

/** The fields by which a journal knows a request, which the SDK fills in. */
type Place = "attempt" | "branch" | "parent";

export type StartOptions = Omit<Api["Request"], Place | keyof Schedule | "target" | "function" | "input" | "detached"> & Schedule;

export interface CallOptions<Result> extends StartOptions {
  /** Checks the result, and gives it its type. */
  returns?: Schema<Result>;
  /** Gets each item of the child's output as it comes. */
  onOutput?: (item: Output) => unknown;
}

export type SendOptions = Omit<Api["Letter"], keyof Schedule | "payload"> & Schedule;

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

type Ask = (request: Api["Request"], options: RequestOptions) => Promise<Api["CallState"]>;
type Await = (started: Api["CallState"]) => Promise<Api["CallState"]>;

/** Is `makeCall`, unless a model is repeating itself and the call that it had made before has changed something. Then it finishes that one. */
async function requestCall(
  run: Run,
  target: string,
  input: unknown,
  options: StartOptions,
  ask: Ask,
  finish: Await,
): Promise<Api["CallState"]> {
  const make = () => makeCall(run, target, input, options, ask, finish);
  const { toolCall } = here();
  const hash = toolCall && hashOf([target, input, { ...options, ...scheduleOf(options) }]);
  if (!toolCall || !hash) return make();
  return toolCall.child(hash, async (earlierId) => {
    const earlier = earlierId ? await run.session.api.request<Api["CallState"]>("GET", path`/v1/calls/${earlierId}`) : undefined;
    if (!earlier?.consequential) return make();
    if (!earlier.ended_at || earlier.status === "succeeded") toolCall.noteRepeat(target);
    return finish(earlier);
  });
}

function hashOf(request: unknown): string | undefined {
  try {
    return digest(request);
  } catch {
    // No call can be made of such a request, and the attempt says why.
    return undefined;
  }
}

/** Makes a call, and gives what `finish` makes of it. */
async function makeCall(
  run: Run,
  target: string,
  input: unknown,
  options: StartOptions,
  ask: Ask,
  finish: Await,
): Promise<Api["CallState"]> {
  // A later run may work out other times for the same call.
  const { delay, at, ...fields } = options;
  const request = { ...fields, ...(fields.capability ? { function: target } : { target }), input };
  const timed = { ...request, ...scheduleOf({ delay, at }) };
  if (!run.call) {
    // A handler has no journal, so its key is all that tells a repeat.
    const key = run.key("call", request);
    return run.state.children.run(async () => finish(await ask(timed, { key })));
  }
  // Equal children that overlap, as under Promise.all, each get a branch, so that no later run swaps their results.
  const { path: outer } = here();
  const asked = run.identify("call", request) + outer;
  const twins = run.state.twins.get(asked) ?? { begun: 0, underWay: 0 };
  run.state.twins.set(asked, twins);
  twins.underWay++;
  const child = { ...timed, parent: run.call.call_id, attempt: run.call.attempt, branch: twinBranch(outer, ++twins.begun) };
  try {
    return await run.state.children.run(async () => finish(await run.whileHeld((how) => ask(child, how))));
  } finally {
    if (--twins.underWay === 0) run.state.twins.delete(asked);
  }
}

/** Makes a call that is not waited for, such as one with a `delay`, and returns its id. A later run gets the same call. */
export async function start(target: string, input: unknown = {}, options: StartOptions = {}): Promise<string> {
  const run = thisRun();
  const ask: Ask = (request, how) => run.session.api.start({ ...request, detached: run.call && true }, how);
  return (await requestCall(run, target, input, options, ask, async (started) => started)).id;
}

/**
 * Calls agent.function and returns its result, or throws a Failure. With the option `capability`, the target is just the function.
 * A later run that calls the same with the same input gets the same call.
 */
export async function call<Result = unknown>(target: string, input: unknown = {}, options: CallOptions<Result> = {}): Promise<Result> {
  const run = thisRun();
  const { api } = run.session;
  const { returns, onOutput, ...fields } = options;
  const ask: Ask = (request, how) => api.start(request, onOutput ? how : { key: how.key, query: { wait: LONG_POLL } });
  const finish: Await = async (started) => {
    if (onOutput) for await (const item of followOutput(api, started.id)) if (item.type !== "end") await onOutput(item);
    return started.ended_at ? started : api.awaitCall(started.id);
  };
  const state = await run.calling(() => requestCall(run, target, input, fields, ask, finish));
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
  const { delay, at, ...fields } = options;
  const message = { ...cause, ...fields, payload };
  const key = run.key("send", message);
  const letter = { traceparent: run.event.traceparent, ...message, ...scheduleOf({ delay, at }) };
  return recorded(run, key, () => run.session.api.send(letter, { key }), { kind: "message" });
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

// A task for a coding agent, which the parley command runs.

import { spawn } from "node:child_process";
import { once } from "node:events";
import { createInterface } from "node:readline";
import type { Readable } from "node:stream";
import { text } from "node:stream/consumers";
import { Failure, messageOf } from "./errors.ts";
import { decode, encode } from "./json.ts";
import { emit } from "./output.ts";
import type { Run } from "./run.ts";
import { jsonSchemaOf, type Schema, validateDecoded } from "./schema.ts";
import { here, thisRun } from "./scope.ts";
import { repeatableStep } from "./steps.ts";

/** What the command gets to stop its coding agent, before it is killed. */
const STOP_GRACE_MS = 10_000;

export interface HarnessOptions {
  /** The default is Claude Code. */
  agent?: "claude-code" | "codex" | "opencode";
  /** It is otherwise left to the coding agent. OpenCode needs one, written provider/name. */
  model?: string;
  /** The folder to work in, by default this process's. */
  dir?: string;
  /** Those of the gateway that it gets, each a server or server.tool. By default it gets all that the agent may use. */
  tools?: readonly string[];
  /** Further variables for it. Its shell can read them, so give no credential. */
  env?: Readonly<Record<string, string>>;
  /** Starts it in place of the usual program. */
  command?: readonly string[];
  /** Limits its requests to the model. The default is 50. */
  maxTurns?: number;
  /** Stops it once those have used that many, in and out. The default is 2,000,000. */
  maxTotalTokens?: number;
  /** It stands still while the coding agent waits for a person. The default is ten minutes. */
  timeoutMs?: number;
  /** What the coding agent is shown, where the library of the schema cannot write that. */
  jsonSchema?: Record<string, unknown>;
}

/** A coding agent's answer, and what it took. */
export interface HarnessResult<T> {
  answer: T;
  turns: number;
  inputTokens: number;
  outputTokens: number;
  sessionId: string;
}

interface Stored {
  answer: unknown;
  turns: number;
  input_tokens: number;
  output_tokens: number;
  session_id: string;
}

interface HarnessEvent {
  output?: string;
  waiting?: boolean;
  result?: Stored;
  error?: { message: string; code: string; retryable?: boolean };
}

/**
 * Hands a task to a coding agent, and gives its answer as the schema reads it, or without one its last message. Each permission that it
 * asks for is an action of the call, and its progress is the call's output. A later run goes on with its session, or gets the recorded result.
 */
export function harness<T>(task: string, schema: Schema<T>, options?: HarnessOptions): Promise<HarnessResult<T>>;
export function harness(task: string, schema?: undefined, options?: HarnessOptions): Promise<HarnessResult<string>>;
export async function harness(task: string, schema?: Schema, options: HarnessOptions = {}): Promise<HarnessResult<unknown>> {
  const run = thisRun();
  const { call_id, attempt } = run.needCall();
  const { agent, model, dir, tools, env, command, maxTurns, maxTotalTokens, timeoutMs, jsonSchema, ...others } = options;
  const [unknown] = Object.keys(others);
  if (unknown) throw new TypeError(`harness has no option ${unknown}`);
  if (schema && !schema["~standard"])
    throw new TypeError("the second argument of harness is a schema or undefined, and options come third");
  const shown = jsonSchema ?? jsonSchemaOf(schema, "input");
  if (schema && !shown) throw new TypeError("the schema cannot be written as JSON Schema; give jsonSchema too");

  const { url, token } = run.session.api.endpoint;
  const limits = { max_turns: maxTurns, max_total_tokens: maxTotalTokens, timeout_ms: timeoutMs && Math.ceil(timeoutMs) };
  const request = { protocol: 1, url, token, call_id, attempt, task, schema: shown, agent, model, dir, tools, env, command, ...limits };
  const stored = await repeatableStep("harness", [task, shown ?? null], () => runCommand(run, request));
  return {
    answer: schema ? await validateDecoded(schema, stored.answer, "harness_answer") : stored.answer,
    turns: stored.turns,
    inputTokens: stored.input_tokens,
    outputTokens: stored.output_tokens,
    sessionId: stored.session_id,
  };
}

/** Keeps the command's input open for as long as the work is wanted. */
async function runCommand(run: Run, request: object): Promise<Stored> {
  const { path: branch, step, signal } = here();
  const line = `${encode({ ...request, step, branch })}\n`;
  const child = spawn(process.env.PARLEY_BIN || "parley", ["harness", "run"]);
  await once(child, "spawn").catch((cause: unknown) => {
    throw new Failure(`a harness needs the parley command, on PATH or in PARLEY_BIN: ${messageOf(cause)}`, {
      code: "harness_setup",
      cause,
    });
  });
  const ended = Promise.all([text(child.stderr), once(child, "exit")]);
  const stop = (): void => {
    child.stdin.end();
    setTimeout(() => child.kill("SIGKILL"), STOP_GRACE_MS).unref();
  };
  // A command that has not read the request says why.
  child.stdin.on("error", () => {}).write(line);
  signal?.addEventListener("abort", stop);
  if (signal?.aborted) stop();
  const last = await follow(run, child.stdout).finally(() => {
    signal?.removeEventListener("abort", stop);
    stop();
  });
  const [stderr] = await ended;
  if (last.result) return last.result;
  signal?.throwIfAborted();
  if (last.error) throw new Failure(last.error.message, last.error);
  const message = `parley harness run ended without an answer (${child.signalCode ?? child.exitCode}): ${stderr.slice(0, 1000)}`;
  throw new Failure(message, { code: "harness_crashed", retryable: true });
}

/** Returns the event that ends the work, or an empty one if none came. */
async function follow(run: Run, output: Readable): Promise<HarnessEvent> {
  let endWait = (): void => {};
  try {
    for await (const line of createInterface({ input: output })) {
      const event = parse(line);
      if (event.result || event.error) return event;
      if (event.output) emit(event.output);
      if (event.waiting !== undefined) endWait();
      if (event.waiting) {
        const wait = new Promise<void>((resolve) => {
          endWait = resolve;
        });
        void run.waiting(() => wait);
      }
    }
    return {};
  } finally {
    endWait();
  }
}

function parse(line: string): HarnessEvent {
  try {
    return decode(line);
  } catch {
    // A command that was killed can leave half a line.
    return {};
  }
}

/** A refusal by the server. */
export class Problem extends Error {
  override name = "Problem";
  readonly status: number;
  readonly code: string;
  readonly field: string;

  constructor(problem: { status: number; code: string; detail: string; field?: string }, options?: ErrorOptions) {
    super(problem.detail, options);
    this.status = problem.status;
    this.code = problem.code;
    this.field = problem.field ?? "";
  }
}

/** The server gave no answer. */
export class Unreachable extends Problem {
  override name = "Unreachable";

  constructor(url: string, cause: unknown) {
    super({ status: 503, code: "unreachable", detail: `Parley cannot be reached at ${url}: ${messageOf(cause)}` }, { cause });
  }
}

export interface FailureOptions extends ErrorOptions {
  code?: string;
  /** Asks for another attempt at the call. */
  retryable?: boolean;
  details?: unknown;
  /** A protected tool gives `false` if it is sure that it did nothing. */
  acted?: false;
}

/** Throw it to give a call's error a code, or to ask for another attempt. A call that has failed throws it too. */
export class Failure extends Error {
  override name = "Failure";
  readonly code: string;
  readonly retryable: boolean;
  readonly details: unknown;
  acted: false | undefined;
  /** What `acted` said to the last protected tool that threw it, which takes that away. */
  declare didNothing?: boolean;

  constructor(message: string, options: FailureOptions = {}) {
    super(message, options);
    this.code = options.code ?? "";
    this.retryable = options.retryable ?? false;
    this.details = options.details;
    this.acted = options.acted;
  }
}

/** A protected tool did not run. */
export class NotAllowed extends Error {
  override name = "NotAllowed";
}

/** Why a function's signal aborts when its call is no longer this worker's to finish. */
export class Withdrawn extends Error {
  override name = "Withdrawn";
}

export function messageOf(error: unknown): string {
  if (error instanceof Error) return String(error.message || (error as { code?: unknown }).code || error.name);
  if (typeof error !== "object" || error === null) return String(error);
  return "message" in error && typeof error.message === "string" ? error.message : "an object that is no Error was thrown";
}

/** The code of a Problem, or "". */
export function codeOf(error: unknown): string {
  return error instanceof Problem ? error.code : "";
}

/** Whether the same request may succeed later. */
export function isTemporary(error: unknown): boolean {
  return error instanceof Problem && (error.status === 429 || error.status > 501);
}

/** Whether the server refuses what was sent, or it cannot be sent at all, and a repeat would fare no better. */
export function isUnfit(error: unknown): boolean {
  return error instanceof Problem ? [400, 413, 422].includes(error.status) : error instanceof TypeError || error instanceof RangeError;
}

/** Returns an error with all that led to it. */
export function causesOf(error: unknown): Set<unknown> {
  const found = new Set([error]);
  for (const each of found) {
    if (each instanceof Error && each.cause !== undefined) found.add(each.cause);
    if (each instanceof AggregateError) for (const member of each.errors) found.add(member);
  }
  return found;
}

/** Whether Parley was away or the agent frozen. Both pass, and say nothing about the work. */
export function isOutage(error: unknown): boolean {
  return [...causesOf(error)].some((cause) => isTemporary(cause) || codeOf(cause) === "agent_frozen");
}

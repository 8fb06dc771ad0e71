// The form in which the record keeps an error, and how a later run gets the error back.

import { causesOf, Failure, isOutage, messageOf, NotAllowed, Problem, Unreachable } from "./errors.ts";
import type { Api } from "./types.ts";

const MAX_TEXT = 16_000;
const MAX_PROPERTY = 1000;
const MAX_NAME = 200;

type ErrorClass = abstract new (...parameters: never[]) => Error;

interface Kept {
  /** The error's class, and then those that it extends. */
  classes: string[];
  properties: Record<string, unknown>;
  details?: unknown;
}

const known = new Map<string, ErrorClass>();

/** Lets `instanceof` recognise errors of these classes when a later run gets them from the journal. Their constructors do not run. */
export function registerErrors(...classes: ErrorClass[]): void {
  for (const each of classes) known.set(each.name, each);
}

registerErrors(Error, TypeError, RangeError, SyntaxError, ReferenceError, URIError, Failure, NotAllowed, Problem, Unreachable);

export function clip(text: string, length: number): string {
  return text.slice(0, length).toWellFormed();
}

function classesOf(error: unknown): string[] {
  const names: string[] = [];
  for (let link = error; link instanceof Error; ) {
    link = Object.getPrototypeOf(link);
    names.push(clip((link as Error).constructor.name, MAX_NAME));
  }
  return names;
}

/** Returns an error as a call reports it. A framework may have wrapped a Failure, which still has its say. */
export function describe(error: unknown): Api["Failure"] {
  const failure = [...causesOf(error)].find((cause) => cause instanceof Failure);
  const name = error instanceof Error ? String(error.name) : typeof error;
  return {
    message: clip(messageOf(error) || name, MAX_TEXT),
    code: failure?.code ?? (error instanceof Problem ? error.code : clip(name, MAX_NAME)),
    type: classesOf(error)[0] ?? name,
    retryable: failure?.retryable || isOutage(error),
    details: failure?.details,
    traceback: error instanceof Error ? clip(String(error.stack), MAX_TEXT) : undefined,
  };
}

/** Leaves out what is large or nested, such as a request with its credentials. */
function isPlain(value: unknown): boolean {
  if (typeof value === "string") return value.length <= MAX_PROPERTY && value.isWellFormed();
  return value === null || typeof value === "boolean" || Number.isFinite(value);
}

/**
 * Returns the error of a step or a tool, with what `revive` needs to throw it again. If the signal of
 * its caller has aborted, that caller got the signal's reason, and a later run must get the same.
 */
export function preserve(error: unknown, signal?: AbortSignal): Api["Failure"] {
  if (signal?.aborted) return { ...preserve(signal.reason), traceback: describe(error).traceback };
  const described = describe(error);
  const own = typeof error === "object" && error !== null ? Object.entries(error) : [];
  const properties = Object.fromEntries(own.filter(([key, value]) => !key.startsWith("_") && key !== "acted" && isPlain(value)));
  if (error instanceof Error) properties.name = clip(String(error.name), MAX_NAME);
  const details: Kept = { classes: classesOf(error), properties, details: described.details };
  return { ...described, details };
}

export function revive(recorded: Api["Failure"]): Error {
  const kept = recorded.details as Partial<Kept> | null | undefined;
  const { message, code, retryable } = recorded;
  if (!Array.isArray(kept?.classes)) return new Failure(message, { code, retryable, details: recorded.details });
  if (kept.classes.includes("DOMException")) return new DOMException(message, String(kept.properties?.name));

  const nearest = kept.classes.map((name) => known.get(name)).find((found) => found) ?? Error;
  const error: Error = Object.setPrototypeOf(new Error(message), nearest.prototype);
  const properties = { ...kept.properties };
  if (error instanceof Failure) properties.details = kept.details;
  else if (retryable) error.cause = new Failure(message, { code, retryable, details: kept.details });
  return Object.defineProperties(error, Object.getOwnPropertyDescriptors(properties));
}

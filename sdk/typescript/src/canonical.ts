// aegis-jcs-1, the canonical JSON that actions and receipts are hashed in.

import { hash } from "node:crypto";
import { encode } from "./json.ts";
import type { Api } from "./types.ts";

// Commas and colons say nothing once the text is known to be JSON.
const TOKEN = /"[^"\\]*(?:\\.[^"\\]*)*"|[{}[\]]|[^\s,:{}[\]"]+/g;

function readString(token: string): string {
  const text: string = JSON.parse(token);
  if (!text.isWellFormed()) throw new SyntaxError("a string has half of a surrogate pair");
  return text;
}

function writeObject(next: () => string): string {
  const members = new Map<string, string>();
  for (let token = next(); token !== "}"; token = next()) {
    const key = readString(token);
    if (members.has(key)) throw new SyntaxError(`an object has the key ${token} twice`);
    members.set(key, write(next(), next));
  }
  // UTF-8 sorts by code point, which JavaScript's strings do not.
  const keys = Array.from(members.keys(), (key) => ({ key, bytes: Buffer.from(key) })).sort((a, b) => Buffer.compare(a.bytes, b.bytes));
  return `{${keys.map(({ key }) => `${JSON.stringify(key)}:${members.get(key)}`).join(",")}}`;
}

function write(token: string, next: () => string): string {
  if (token === "{") return writeObject(next);
  if (token !== "[") return token.startsWith('"') ? JSON.stringify(readString(token)) : token;
  const items: string[] = [];
  for (let item = next(); item !== "]"; item = next()) items.push(write(item, next));
  return `[${items.join(",")}]`;
}

/** Returns the canonical form of JSON text, or throws a SyntaxError. */
export function canonical(text: string): string {
  JSON.parse(text);
  const tokens = (text.match(TOKEN) ?? []).values();
  const next = (): string => tokens.next().value ?? "";
  return write(next(), next);
}

/** The SHA-256 of a value's canonical form, in hex. */
export function digest(value: unknown): string {
  return hash("sha256", canonical(encode(value)));
}

/** Returns the hash of an action's five fields. */
export function actionHash({ tool, action, resource, mutates_state, parameters }: Api["Action"]): string {
  return digest({ tool, action, resource: resource ?? null, mutates_state, parameters });
}

/**
 * Checks a chain of receipts from its start, and returns its last hash. It throws for an empty chain, or naming the first bad receipt.
 * A chain that was cut short passes too, so compare that hash with one that you noted earlier.
 */
export async function verifyReceipts(receipts: Iterable<unknown> | AsyncIterable<unknown>): Promise<string> {
  let previous = "";
  let number = 0;
  for await (const receipt of receipts) {
    number++;
    const { receipt_hash: claimed, ...body } = receipt as Record<string, unknown>;
    if (digest(body) !== claimed) throw new Error(`receipt ${number} was altered`);
    if (body.prev_receipt_hash !== previous) throw new Error(`receipt ${number} does not follow the one before it`);
    previous = claimed;
  }
  if (!previous) throw new Error("there are no receipts");
  return previous;
}

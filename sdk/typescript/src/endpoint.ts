// Which server a client talks to, with which token, and by which way.

import { existsSync, readFileSync } from "node:fs";
import type { Agent } from "node:http";
import { homedir } from "node:os";
import { join } from "node:path";

const DEFAULT_URL = "http://127.0.0.1:7420";

export interface Endpoint {
  readonly url: string;
  readonly token: string;
  readonly agent: Agent;
}

/** An import of node:http would load all of fetch too, which is a third of the time that an agent takes to start. */
export function httpFor({ protocol }: URL): Pick<typeof import("node:http"), "Agent" | "request"> {
  return protocol === "https:" ? process.getBuiltinModule("node:https") : process.getBuiltinModule("node:http");
}

function isLocal({ hostname }: URL): boolean {
  return hostname === "localhost" || hostname === "[::1]" || /^127(\.\d+){3}$/.test(hostname);
}

function localAdminToken(): string {
  if (process.env.PARLEY_ADMIN_TOKEN) return process.env.PARLEY_ADMIN_TOKEN;
  const file = join(process.env.PARLEY_DATA || join(homedir(), ".parley"), "admin.token");
  if (!existsSync(file)) return "";
  const saved = readFileSync(file);
  // Windows may have saved it as UTF-16. The decoder drops a byte order mark.
  return new TextDecoder(saved[0] === 0xff ? "utf-16le" : "utf-8").decode(saved);
}

export function findEndpoint(givenUrl?: string, givenToken?: string): Endpoint {
  const url = (givenUrl || process.env.PARLEY_URL || DEFAULT_URL).replace(/\/+$/, "");
  const parsed = URL.parse(url);
  if (!parsed || !["http:", "https:"].includes(parsed.protocol)) {
    throw new TypeError(`${JSON.stringify(url)} is not a URL such as ${DEFAULT_URL}`);
  }
  const local = isLocal(parsed);
  const token = (givenToken || process.env.PARLEY_TOKEN || (local ? localAdminToken() : "")).trim();
  const { Agent } = httpFor(parsed);
  return { url, token, agent: new Agent({ keepAlive: true, proxyEnv: local ? undefined : process.env }) };
}

// One request over HTTP. It uses node:http, since fetch would resolve a segment of dots into another route.

import type { IncomingMessage, OutgoingHttpHeaders } from "node:http";
import { text } from "node:stream/consumers";
import { type Endpoint, httpFor } from "./endpoint.ts";
import { Problem, Unreachable } from "./errors.ts";
import { decode } from "./json.ts";

/** Twice as long as the server holds a long poll. */
const SILENCE_MS = 60_000;

/** The call or the message that a request is made for. Trust goes by it. */
export type Work = { call_id: string } | { message_id: string };

export interface Outgoing {
  method: string;
  /** With its query. */
  path: string;
  content: string | undefined;
  key: string | undefined;
  work: Work | undefined;
  signal: AbortSignal | undefined;
}

function headersOf({ token }: Endpoint, { key, work }: Outgoing): OutgoingHttpHeaders {
  const headers: OutgoingHttpHeaders = { Authorization: `Bearer ${token}`, "Content-Type": "application/json" };
  if (key) headers["Idempotency-Key"] = key;
  if (work && "call_id" in work) headers["Parley-Call"] = encodeURIComponent(work.call_id);
  if (work && "message_id" in work) headers["Parley-Message"] = encodeURIComponent(work.message_id);
  return headers;
}

/** Falls back on the status where the body is no problem document, such as a proxy's error page. */
function problemOf(path: string, status: number, body: string): Problem {
  const unexplained = { status, code: "", detail: `${path} answered ${status}` };
  try {
    return new Problem({ ...unexplained, ...JSON.parse(body), status });
  } catch {
    return new Problem(unexplained);
  }
}

export async function sendByHttp(endpoint: Endpoint, outgoing: Outgoing): Promise<unknown> {
  const { method, path, content = "", signal } = outgoing;
  const server = new URL(endpoint.url);
  const request = httpFor(server).request(server, {
    method,
    path: server.pathname.replace(/\/$/, "") + path,
    headers: { ...headersOf(endpoint, outgoing), "Content-Length": Buffer.byteLength(content) },
    agent: endpoint.agent,
    timeout: SILENCE_MS,
    signal,
  });
  let status: number;
  let body: string;
  try {
    const response = await new Promise<IncomingMessage>((resolve, reject) => {
      request.on("response", resolve).on("error", reject);
      request.on("timeout", () => request.destroy(new Error("it did not answer in time")));
      request.end(content);
    });
    status = response.statusCode ?? 0;
    body = await text(response);
  } catch (cause) {
    signal?.throwIfAborted();
    throw new Unreachable(endpoint.url, cause);
  }
  if (status >= 300) throw problemOf(path, status, body);
  try {
    return body ? decode(body) : undefined;
  } catch (cause) {
    throw new Error(`${endpoint.url} did not answer ${path} with JSON, as Parley does`, { cause });
  }
}

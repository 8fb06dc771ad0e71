// Calls that the server posts to a serverless agent.

import { Webhook } from "standardwebhooks";
import { attempt, runFor } from "./attempt.ts";
import { decode, encode } from "./json.ts";
import type { Session } from "./session.ts";
import type { Message, Offer } from "./types.ts";

const MAX_BODY_BYTES = 32 << 20;

/** Returns undefined for a body that is too long. */
async function readBody(request: Request): Promise<string | undefined> {
  const chunks: Uint8Array[] = [];
  let size = 0;
  for await (const chunk of request.body ?? []) {
    size += chunk.length;
    if (size > MAX_BODY_BYTES) return undefined;
    chunks.push(chunk);
  }
  return Buffer.concat(chunks).toString();
}

export function pushHandler(session: Session, secret: string): (request: Request) => Promise<Response> {
  const verifier = new Webhook(secret);
  return async (request) => {
    const body = await readBody(request);
    if (body === undefined) return new Response(`the body is over ${MAX_BODY_BYTES} bytes`, { status: 413 });
    try {
      verifier.verify(body, Object.fromEntries(request.headers));
    } catch {
      return new Response("this is not signed by Parley", { status: 401 });
    }
    const asleep = new AbortController();
    const run = runFor(session, decode<Message<Offer>>(body), AbortSignal.any([request.signal, asleep.signal]));
    run.isPushed = true;
    run.stop = (reason) => asleep.abort(reason);
    const report = await attempt(run);
    if (asleep.signal.aborted) return new Response(null, { status: 202 });
    return new Response(encode(report), { headers: { "Content-Type": "application/json" } });
  };
}

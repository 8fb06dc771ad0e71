import { Failure } from "./errors.ts";
import { encode } from "./json.ts";
import { flushOutput } from "./output.ts";
import { describe } from "./recorded-errors.ts";
import { Run } from "./run.ts";
import type { Session } from "./session.ts";
import type { Api, Message, Offer } from "./types.ts";

export function runFor(session: Session, offer: Message<Offer>, signal: AbortSignal): Run {
  const { input: _input, ...call } = offer.data;
  return new Run(session, offer, signal, call);
}

/** Runs the function of a call, and says how that went. The report can be encoded. */
export async function attempt(run: Run): Promise<Api["Report"]> {
  const call = run.needCall();
  const { api, functions, log } = run.session;
  try {
    const declared = functions.get(call.function);
    // A pushed call can reach a version of the agent that lacks the function. Its next attempt may reach one that has it.
    if (!declared) throw new Failure(`this worker has no function ${call.function}`, { code: "unknown_function", retryable: true });
    const result = await run.enter(async () => {
      if (call.attempt > 1 || call.origin) await run.state.journal.read(api, call.call_id);
      return declared.invoke((run.event.data as Offer).input, call, run.signal);
    });
    return encodable({ attempt: call.attempt, result: result ?? null });
  } catch (error) {
    if (!run.signal.aborted) log.warn(`${call.function} failed:`, error instanceof Failure ? error.message : error);
    return encodable({ attempt: call.attempt, error: describe(error), forget: run.state.journal.toForget(error) });
  } finally {
    run.end();
    await flushOutput(run);
  }
}

function encodable(report: Api["Report"]): Api["Report"] {
  try {
    encode(report);
    return report;
  } catch (unfit) {
    return report.error
      ? { ...report, error: { ...report.error, details: undefined } }
      : { attempt: report.attempt, error: describe(unfit) };
  }
}

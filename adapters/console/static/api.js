import { parse, stringify } from "./json.js";

/** How many seconds a request may take. A slow one is a search, a query, a download, or a change that waits for a process. */
const TIMEOUTS = { read: 6, write: 20, slow: 150 };

/** Fills in a path, and escapes each value so that it stays one segment or parameter. */
export const url = (parts, ...values) => String.raw({ raw: parts }, ...values.map((value) => encodeURIComponent(value ?? "")));

/** The writes whose outcome is not known, each with its idempotency key and its form. While that form is on the page, the same write has the same key. */
let unsettled = [];

/** Notes how a form's last write ended. A later one of that form is another act, even if it is for the same again. */
export function settle(form, error) {
  unsettled = unsettled.filter((earlier) => earlier.form !== form && earlier.form.isConnected);
  if (error?.isUnsettled) unsettled.push({ ...error.attempt, form });
}

function refusal(path, status, text) {
  let problem = {};
  try {
    problem = JSON.parse(text);
  } catch {
    // A proxy's page says no more than its status.
  }
  if (status === 401 && path !== "/v1/session") dispatchEvent(new CustomEvent("signedout", { detail: problem.detail }));
  if (status === 403 && viewer.identity && path !== "/v1/session") dispatchEvent(new Event("forbidden"));
  // A person has typed no field called id.
  const message = problem.detail?.replace(/^(id|cursor): /, "") ?? `The server answered ${status}.`;
  return Object.assign(new Error(message), { status });
}

function silence(error, seconds) {
  const cause = error.name === "TimeoutError" ? `Parley has not answered for ${seconds} seconds.` : "Parley cannot be reached.";
  return new Error(`${cause} Check your connection, and that the server is running.`);
}

/** Returns the whole answer as a Blob. An error has the status if there was one, and isUnsettled if a write may have happened. */
export async function send(method, path, body, { isSlow = false } = {}) {
  const content = body && stringify(body);
  const write = method !== "GET" && `${viewer.actor} ${method} ${path} ${content}`;
  const earlier = unsettled.find((other) => other.write === write && other.form.isConnected);
  const attempt = { write, key: earlier?.key ?? crypto.getRandomValues(new Uint32Array(4)).join("-") };
  const headers = { "Parley-Viewer": viewer.actor, ...(write && { "Idempotency-Key": attempt.key }) };
  const seconds = isSlow ? TIMEOUTS.slow : TIMEOUTS[write ? "write" : "read"];
  let response;
  let answer;
  try {
    response = await fetch(`.${path}`, { method, body: content, headers, signal: AbortSignal.timeout(1000 * seconds) });
    answer = await response.blob();
  } catch (error) {
    throw Object.assign(silence(error, seconds), { attempt, isUnsettled: true });
  }
  if (response.ok || path === "/readyz") return answer;
  // These refusals come before the key is looked at, and so say nothing of an earlier try.
  const isUnsettled = response.status >= 500 || (Boolean(earlier) && [401, 403, 429].includes(response.status));
  throw Object.assign(refusal(path, response.status, await answer.text()), { attempt, isUnsettled });
}

export const request = async (method, path, body, options) => parse(await (await send(method, path, body, options)).text());
export const get = (path, options) => request("GET", path, undefined, options);
export const post = (path, body, options) => request("POST", path, body, options);
export const put = (path, body, options) => request("PUT", path, body, options);
export const remove = (path, options) => request("DELETE", path, undefined, options);
export const SLOW = { isSlow: true };

/** For the catch of a read of something that may not exist. */
export const orNull = (error) => (error.status === 404 ? null : Promise.reject(error));

/** Who is signed in. The server decides what they may do; this only hides what would be refused. */
export const viewer = {
  actor: "",
  role: "",
  groups: [],
  /** The issuer and the subject of a person who has signed on. */
  identity: null,
  is(...roles) {
    return this.role === "admin" || roles.includes(this.role);
  },
};

import { parse, stringify } from "./json.js";

/** How many seconds a request may take. A slow one is a search, a query, a download, or a change that waits for a process. */
const TIMEOUTS = { read: 6, write: 20, slow: 150 };

/** Fills in a path, and escapes each value so that it stays one segment or parameter. */
export const url = (parts, ...values) => String.raw({ raw: parts }, ...values.map((value) => encodeURIComponent(value ?? "")));

/** The idempotency key of each write whose outcome is not known. Asking for the same again then repeats nothing. */
const unsettled = new Map();

function keyFor(write) {
  if (!unsettled.has(write)) unsettled.set(write, crypto.getRandomValues(new Uint32Array(4)).join("-"));
  return unsettled.get(write);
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
  return Object.assign(new Error(message), { status, isUnsettled: status >= 500 });
}

function silence(error, seconds) {
  const cause = error.name === "TimeoutError" ? `Parley has not answered for ${seconds} seconds.` : "Parley cannot be reached.";
  return Object.assign(new Error(`${cause} Check your connection, and that the server is running.`), { isUnsettled: true });
}

/** Returns the whole answer as a Blob. An error has the status if there was one, and isUnsettled if a write may have happened. */
export async function send(method, path, body, { isSlow = false } = {}) {
  const content = body && stringify(body);
  const write = method !== "GET" && `${viewer.actor} ${method} ${path} ${content}`;
  const headers = { "Parley-Viewer": viewer.actor, ...(write && { "Idempotency-Key": keyFor(write) }) };
  const seconds = isSlow ? TIMEOUTS.slow : TIMEOUTS[write ? "write" : "read"];
  let response;
  let answer;
  try {
    response = await fetch(`.${path}`, { method, body: content, headers, signal: AbortSignal.timeout(1000 * seconds) });
    answer = await response.blob();
  } catch (error) {
    throw silence(error, seconds);
  }
  if (response.ok || path === "/readyz") {
    unsettled.delete(write);
    return answer;
  }
  // These refusals come before the key is looked at, and so say nothing of an earlier try.
  if (response.status < 500 && ![401, 429].includes(response.status)) unsettled.delete(write);
  throw refusal(path, response.status, await answer.text());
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

import { parse, stringify } from "./json.js";

/** Fills in a path, and escapes each value so that it stays one segment or parameter. */
export const url = (parts, ...values) => String.raw({ raw: parts }, ...values.map((value) => encodeURIComponent(value ?? "")));

export async function send(method, path, body) {
  let response;
  try {
    response = await fetch(`.${path}`, { method, body: body && stringify(body), headers: { "Parley-Viewer": viewer.actor } });
  } catch {
    throw new Error("Parley cannot be reached. Check your connection, and that the server is running.");
  }
  if (response.ok || path === "/readyz") return response;
  const problem = await response.json().catch(() => ({}));
  if (response.status === 401 && path !== "/v1/session") dispatchEvent(new CustomEvent("signedout", { detail: problem.detail }));
  if (response.status === 403 && viewer.identity && path !== "/v1/session") dispatchEvent(new Event("forbidden"));
  // A person has typed no field called id.
  const message = problem.detail?.replace(/^(id|cursor): /, "") ?? `The server answered ${response.status}.`;
  throw Object.assign(new Error(message), { status: response.status });
}

export const request = async (method, path, body) => parse(await (await send(method, path, body)).text());
export const get = (path) => request("GET", path);
export const post = (path, body) => request("POST", path, body);

/** Who is signed in. The server decides what they may do; this only hides what would be refused. */
export const viewer = {
  actor: "",
  role: "",
  groups: [],
  /** The issuer and the subject of a person who has signed on. */
  identity: null,
  /** The names of keys by id, for a viewer who may list them. */
  keys: new Map(),
  is(...roles) {
    return this.role === "admin" || roles.includes(this.role);
  },
};

// People appear by their names, which the API's answers do not have.

import { get, url, viewer } from "./api.js";

const KEY = /"key:([\w-]{1,100})"/g;
const AT_ONCE = 100;

const names = new Map();

/** Fetches the names of the keys that some JSON mentions, and says whether it has learnt any. It never fails: an id is better than nothing. */
export async function learnNames(json) {
  const unknown = [...new Set([...json.matchAll(KEY)].map(([, id]) => id))].filter((id) => !names.has(id));
  // A payload can mention any number of made-up keys. Each load gets further.
  const ids = unknown.slice(0, AT_ONCE);
  if (ids.length === 0 || !viewer.is("approver", "auditor", "analyst")) return false;
  const { items } = await get(url`/v1/key-names?ids=${ids.join(",")}`).catch(() => ({}));
  if (!items) return false;
  for (const id of ids) names.set(id, items.find((key) => key.id === id)?.name);
  return items.length > 0;
}

export const forgetNames = () => names.clear();

/** Takes an actor, such as key:ID or agent:ID. */
export function nameOf(actor) {
  const [kind, id] = actor.split(/:(.*)/);
  // The token from the server's environment is no key, and has no other name.
  if (actor === "key:admin") return "admin";
  return { key: names.get(id) || actor, agent: id, trigger: "a trigger", system: "Parley" }[kind] ?? actor;
}

/** Throws a refusal again, with a name in the place of the key that it begins with. */
export async function withNames(refusal) {
  const [actor] = refusal.message.match(/^key:[\w-]+/) ?? [];
  if (actor) {
    await learnNames(`"${actor}"`);
    refusal.message = nameOf(actor) + refusal.message.slice(actor.length);
  }
  throw refusal;
}

// People appear by their names, which the API's answers do not have.

import { get, url, viewer } from "./api.js";

const KEY = /"key:([\w-]{1,100})"/g;
const AT_ONCE = 100;

const names = new Map();

/** Fetches the names of the keys that some JSON mentions. */
export async function learnNames(json) {
  const unknown = [...new Set([...json.matchAll(KEY)].map(([, id]) => id))].filter((id) => !names.has(id));
  // A payload can mention any number of made-up keys. Each load gets further.
  const ids = unknown.slice(0, AT_ONCE);
  if (ids.length === 0 || !viewer.is("approver", "auditor", "analyst")) return;
  const { items } = await get(url`/v1/key-names?ids=${ids.join(",")}`);
  for (const id of ids) names.set(id, items.find((key) => key.id === id)?.name);
}

export const forgetNames = () => names.clear();

/** Takes an actor, such as key:ID or agent:ID. */
export function nameOf(actor) {
  const [kind, id] = actor.split(/:(.*)/);
  return { key: names.get(id) || actor, agent: id, trigger: "a trigger", system: "Parley" }[kind] ?? actor;
}

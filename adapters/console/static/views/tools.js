import { get, orNull, put, remove, url, viewer } from "../api.js";
import { h } from "../dom.js";
import { act, action, field, input, primary, select } from "../forms.js";
import { badge, card, empty, list, page } from "../parts.js";

export const RISKS = { low: "Low", medium: "Medium", high: "High", critical: "Critical" };

const FLOORS = { "": "What policy says", require_approval: "A person’s approval", deny: "A denial" };

/** The route takes all of a tool's actions, so the others are read and given back. */
async function setAction({ tool, effect, at_least, ...entry }) {
  const path = url`/v1/tools/${tool.trim()}`;
  const before = (await get(path).catch(orNull))?.actions ?? [];
  const same = before.find((other) => other.action === entry.action);
  const wanted = { ...same, ...entry, mutates_state: effect === "mutates", at_least: at_least || undefined };
  await put(path, { actions: [...before.filter((other) => other !== same), wanted] });
  return `${tool}.${entry.action} is in the catalogue.`;
}

const setter = () =>
  act(
    "row",
    setAction,
    field("Tool", input("tool", { required: "" })),
    field("Action", input("action", { required: "" })),
    field("Effect", select("effect", { mutates: "It changes something", reads: "It only reads" })),
    field("Risk", select("risk", RISKS, "medium")),
    field("At least", select("at_least", FLOORS)),
    primary("Set the action"),
  );

const describe = (a) =>
  h(
    "div",
    h("bdi", a.action),
    a.mutates_state ? " changes something " : " only reads ",
    badge(a.risk),
    a.at_least && [" ", badge(a.at_least)],
  );

export function tools(query) {
  const end = (name) => async () => {
    await remove(url`/v1/tools/${name}`);
    return `${name} is out of the catalogue.`;
  };
  const cells = {
    Tool: (t) => h("bdi", t.name),
    "What it does": (t) => t.actions.map(describe),
    "": (t) => viewer.is() && action("Remove", end(t.name), `Remove ${t.name}? Policy will then take an agent’s word for what it does.`),
  };
  return page(
    "Tools",
    "What you know of each tool. Policy goes by this, and not by what an agent says.",
    card("", list(query, "/v1/tools", cells, empty("The catalogue is empty."))),
    viewer.is() && card("Set an action", setter()),
  );
}

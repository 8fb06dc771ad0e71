import { get, orNull, post, put, remove, SLOW, url, viewer } from "../api.js";
import { fill, h } from "../dom.js";
import { act, action, button, field, form, input, primary, textarea } from "../forms.js";
import { live } from "../live.js";
import { actor, agentLink, badge, card, counted, empty, facts, go, link, list, page, table } from "../parts.js";
import { keyed } from "../patch.js";
import { when } from "../time.js";
import { decisionLink } from "./decisions.js";

const TESTED = 1000;

export function policies(query) {
  const cells = {
    Policy: (p) => link(url`/policies/${p.name}`, p.name),
    About: (p) => p.description,
    "Set by": (p) => actor(p.set_by),
    Set: (p) => when(p.set_at),
  };
  const begin = ({ name }) => go(url`/policies/${name.trim()}`);
  return page(
    "Policies",
    "The Cedar rules that allow an action, deny it, or put it to a person.",
    card("", list(query, "/v1/policies", cells, empty("There is no policy, so every action is denied."))),
    card("Draft a new policy", form("row", begin, field("Name", input("name", { required: "" })), button("Begin"))),
  );
}

function changes({ items, next, replayed }) {
  const cells = {
    Request: ({ was }) => [decisionLink(was), was.action.resource && ` on ${was.action.resource}`],
    Agent: ({ was }) => agentLink(was.agent_id),
    Was: ({ was }) => badge(was.decision),
    "Would be": ({ would_be }) => [badge(would_be.decision), " ", would_be.reason],
  };
  const extent = next ? " There are more decisions than these, and “parley policy test” goes through them all." : "";
  return [h("p.done", `Of ${counted(replayed, "past decision")}, ${items.length} would change.${extent}`), table(items, cells)];
}

function editor(name, policy) {
  const path = url`/v1/policies/${name}`;
  const tested = h("div.stack", { "aria-live": "polite" });
  const submit = async (draft, verb) => {
    if (verb === "test") {
      fill(tested, changes(await post(`${path}/test?limit=${TESTED}`, draft, SLOW)));
      return;
    }
    if (!confirm(`Put this in force as ${name}?`)) return;
    await put(path, draft);
    return `The policy ${name} is in force.`;
  };
  // A result must not stand under rules that it is not of.
  const source = textarea("source", policy?.source ?? "", { rows: 16, required: "", oninput: () => void fill(tested) });
  const draft = act(
    "stack",
    submit,
    field("What it is for", input("description", { value: policy?.description })),
    field("Rules", source),
    h("div.row", button("Test against history", { value: "test" }), viewer.is() && primary("Put it in force")),
    tested,
  );
  return keyed(policy?.version, draft);
}

export function policy(_, name) {
  const path = url`/v1/policies/${name}`;
  const end = async () => {
    await remove(path);
    go("/policies");
    return `The policy ${name} is removed.`;
  };
  const render = (p) => [
    p
      ? facts({ Version: p.version, "Set by": [actor(p.set_by), ", ", when(p.set_at)] })
      : h("p.quiet", "This is a draft. No policy has its name."),
    editor(name, p),
    p && viewer.is() && action("Remove", end, `Remove the policy ${name}?`),
  ];
  return page(
    name,
    "",
    card(
      "",
      live(() => get(path).catch(orNull), render),
    ),
  );
}

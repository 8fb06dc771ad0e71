import { post, put, remove, SLOW, url, viewer } from "../api.js";
import { fill, h } from "../dom.js";
import { act, action, button, field, input, select } from "../forms.js";
import { actor, badge, card, count, counted, empty, list, page, words } from "../parts.js";
import { clockText, when } from "../time.js";

const KINDS = ["messages", "calls", "actions", "webhooks", "memory", "other"];
const SELECTORS = { containing: "Payloads that contain", call: "The tree of the call", event: "The event with the cursor" };

const leftOf = ({ left = {} }) =>
  Object.entries(left)
    .map(([cause, events]) => `${count(events)} ${words(cause)}`)
    .join(", ");

function erasureList(query) {
  const cells = {
    Asked: (x) => when(x.requested_at),
    By: (x) => actor(x.requested_by),
    Reason: (x) => h("bdi", x.reason),
    Selects: (x) => [x.by, x.kind && ` ${x.kind}`],
    Events: (x) => count(x.count),
    Left: leftOf,
    Status: (x) => badge(x.status),
  };
  return list(query, "/v1/erasures", cells, empty("Nothing has been erased.", "parley erase --help"));
}

function eraseForm() {
  const tried = h("p", { "aria-live": "polite" });
  // Every erasure is tried out first, so that the question can say how much would go.
  async function submit({ selector, value, reason }, wanted) {
    const asked = { [selector]: value.trim(), reason };
    const trial = await post("/v1/erasures", { ...asked, dry_run: true }, SLOW);
    const left = trial.left ? ` It has to leave: ${leftOf(trial)}.` : "";
    const summary = `This erases the payloads of ${counted(trial.count, "event")}.${left}`;
    const goesAhead = wanted === "erase" && confirm(`${summary} It cannot be undone. Go ahead?`);
    fill(tried, !goesAhead && `${summary} Nothing was erased.`);
    if (!goesAhead) return;
    const erasure = await post("/v1/erasures", asked, SLOW);
    return `Erasing ${counted(erasure.count, "event")}. Out of Parley's reach: ${erasure.out_of_reach.join("; ")}.`;
  }
  return act(
    "stack",
    submit,
    h(
      "div.row",
      field("Select", select("selector", SELECTORS)),
      field("Text, id or cursor", input("value", { required: "" })),
      field("Reason, which is kept for good", input("reason")),
    ),
    h("p", button("See what would go"), " ", button("Erase", { value: "erase" })),
    tried,
  );
}

function holdList(query) {
  const release = (hold) =>
    act(
      "row",
      async ({ reason }) => {
        await post(url`/v1/legal-holds/${hold.name}/release`, { reason });
        return `The hold ${hold.name} is released.`;
      },
      input("reason", { required: "", "aria-label": `Why ${hold.name} is released`, placeholder: "Reason" }),
      button("Release"),
    );
  const covers = ({ call, agent, from, to }) =>
    [call && `call ${call}`, agent && `agent ${agent}`, from && `from ${clockText(from)}`, to && `to ${clockText(to)}`]
      .filter(Boolean)
      .join(", ") || "Everything";
  const cells = {
    Hold: (hold) => hold.name,
    Covers: covers,
    Reason: (hold) => h("bdi", hold.reason),
    "Placed by": (hold) => actor(hold.placed_by),
    "": (hold) => viewer.is() && release(hold),
  };
  return list(query, "/v1/legal-holds", cells, empty("No legal hold is in force."), "hold");
}

function holdForm() {
  async function submit({ name, ...terms }) {
    await put(url`/v1/legal-holds/${name}`, terms);
    return `The hold ${name} is in force.`;
  }
  return act(
    "row",
    submit,
    field("Name of a new hold", input("name", { required: "" })),
    field("Only the agent", input("agent")),
    field("Only the call", input("call")),
    field("Why it is held", input("reason", { required: "" })),
    button("Place the hold"),
  );
}

function ruleList(query) {
  const end = (rule) => async () => {
    await remove(url`/v1/retention/${rule.kind}`);
    return `The payloads of ${rule.kind} are kept for good.`;
  };
  const cells = {
    Kind: (rule) => rule.kind,
    "Kept for": (rule) => rule.age,
    "Set by": (rule) => actor(rule.set_by),
    "": (rule) => viewer.is() && action("Keep for good", end(rule)),
  };
  return list(query, "/v1/retention", cells, empty("Every payload is kept for good."), "rule");
}

function ruleForm() {
  async function submit({ kind, age }) {
    if (!confirm(`Erase the payloads of ${kind} that are older than ${age}, now and from now on? It cannot be undone.`)) return;
    await put(url`/v1/retention/${kind}`, { age: age.trim() });
    return `The payloads of ${kind} are kept for ${age}.`;
  }
  return act(
    "row",
    submit,
    field("Kind", select("kind", KINDS)),
    field("Keep for", input("age", { required: "", placeholder: "90d" })),
    button("Set the retention"),
  );
}

export const erasures = (query) =>
  page(
    "Erasure",
    "Payloads are erased by destroying their keys. Every proof still holds afterwards.",
    viewer.is() && card("Erase", eraseForm()),
    card("Erasures", erasureList(query)),
    card("Legal holds", holdList(query), viewer.is() && holdForm()),
    card("Retention", ruleList(query), viewer.is() && ruleForm()),
  );

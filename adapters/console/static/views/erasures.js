import { get, post, request, url, viewer } from "../api.js";
import { h } from "../dom.js";
import { live, refresh } from "../live.js";
import { action, actor, badge, button, card, count, empty, field, form, input, page, pager, table, when, words } from "../parts.js";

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
  return live(
    () => get(url`/v1/erasures?limit=50&after=${query.after}`),
    ({ items, next }) => [table(items, cells, empty("Nothing has been erased.", "parley erase --help")), pager(query, next)],
  );
}

function eraseForm() {
  // Every erasure is tried out first, so that the question can say how much would go.
  async function submit({ selector, value, reason }, wanted) {
    const asked = { [selector]: value.trim(), reason };
    const trial = await post("/v1/erasures", { ...asked, dry_run: true });
    const left = trial.left ? ` It has to leave: ${leftOf(trial)}.` : "";
    const summary = `This erases the payloads of ${count(trial.count)} events.${left}`;
    if (wanted !== "erase" || !confirm(`${summary} It cannot be undone. Go ahead?`)) return h("p", `${summary} Nothing was erased.`);
    const erasure = await post("/v1/erasures", asked);
    refresh();
    return h("p", `Erasing ${count(erasure.count)} events. Out of Parley's reach: ${erasure.out_of_reach.join("; ")}.`);
  }
  const selectors = Object.entries(SELECTORS).map(([value, label]) => h("option", { value }, label));
  return form(
    "stack",
    submit,
    h(
      "div.row",
      field("Select", h("select", { name: "selector" }, selectors)),
      field("Text, id or cursor", input("value", { required: "" })),
      field("Reason, which is kept for good", input("reason")),
    ),
    h("p", button("See what would go"), " ", button("Erase", { value: "erase" })),
  );
}

function holdList() {
  const release = (hold) =>
    form(
      "row",
      async ({ reason }) => {
        await post(url`/v1/legal-holds/${hold.name}/release`, { reason });
        refresh();
      },
      input("reason", { required: "", "aria-label": `Why ${hold.name} is released`, placeholder: "Reason" }),
      button("Release"),
    );
  const covers = ({ call, agent, from, to }) =>
    [call && `call ${call}`, agent && `agent ${agent}`, from && `from ${from}`, to && `to ${to}`].filter(Boolean).join(", ") ||
    "Everything";
  const cells = {
    Hold: (hold) => hold.name,
    Covers: covers,
    Reason: (hold) => h("bdi", hold.reason),
    "Placed by": (hold) => actor(hold.placed_by),
    "": (hold) => viewer.is() && release(hold),
  };
  return live(
    () => get("/v1/legal-holds?limit=1000"),
    ({ items }) => table(items, cells, empty("No legal hold is in force.")),
  );
}

function holdForm() {
  async function submit({ name, ...terms }) {
    await request("PUT", url`/v1/legal-holds/${name}`, terms);
    refresh();
    return h("small", "The hold is in force.");
  }
  return form(
    "row",
    submit,
    field("Name of a new hold", input("name", { required: "" })),
    field("Only the agent", input("agent")),
    field("Only the call", input("call")),
    field("Why it is held", input("reason", { required: "" })),
    button("Place the hold"),
  );
}

function ruleList() {
  const remove = (rule) => () => request("DELETE", url`/v1/retention/${rule.kind}`);
  const cells = {
    Kind: (rule) => rule.kind,
    "Kept for": (rule) => rule.age,
    "Set by": (rule) => actor(rule.set_by),
    "": (rule) => viewer.is() && action("Keep for good", remove(rule)),
  };
  return live(
    () => get("/v1/retention"),
    ({ items }) => table(items, cells, empty("Every payload is kept for good.")),
  );
}

function ruleForm() {
  async function submit({ kind, age }) {
    if (!confirm(`Erase the payloads of ${kind} that are older than ${age}, now and from now on? It cannot be undone.`)) return;
    await request("PUT", url`/v1/retention/${kind}`, { age: age.trim() });
    refresh();
    return h("small", "The rule is in force.");
  }
  const kinds = KINDS.map((kind) => h("option", kind));
  return form(
    "row",
    submit,
    field("Kind", h("select", { name: "kind" }, kinds)),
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
    card("Legal holds", holdList(), viewer.is() && holdForm()),
    card("Retention", ruleList(), viewer.is() && ruleForm()),
  );

import { get, post, remove, request, SLOW, url, viewer } from "../api.js";
import { h } from "../dom.js";
import { act, action, button, copyable, field, input, listOf, primary, select } from "../forms.js";
import { stringify } from "../json.js";
import { live } from "../live.js";
import { agentLink, badge, callPath, card, counted, empty, facts, go, link, list, page, table, value, words } from "../parts.js";
import { keyed } from "../patch.js";
import { clock, when } from "../time.js";

const SOURCES = ["github", "stripe", "slack", "standard", "shopify", "gitlab", "linear", "hmac", "bearer", "cron"];

const titleOf = (t) => t.name || t.id;

const warning = (t) => t.warning && h("p.problem", `It would start nothing now: ${t.warning}.`);

const settingFields = (t) => [
  field("Target", input("target", { value: t.target, required: "", placeholder: "agent.function" })),
  t.source !== "cron" && field("Event types", input("types", { value: t.event_types?.join(", "), placeholder: "all" })),
  !t.url &&
    field(
      "Schedule, for cron",
      input("schedule", { value: t.schedule, required: Boolean(t.schedule) && "", placeholder: "0 9 * * MON-FRI" }),
    ),
  !t.url && field("Its time zone", input("timezone", { value: t.timezone, placeholder: "UTC" })),
];

function creator() {
  const submit = async ({ types, ...settings }) => {
    const made = await post("/v1/triggers", { ...settings, event_types: listOf(types) });
    return h(
      "div.stack",
      facts({
        "You created": link(url`/triggers/${made.id}`, titleOf(made)),
        URL: made.url && copyable(made.url),
        Secret: made.secret && [copyable(made.secret), h("small", "Give both to the provider now. The secret is not shown again.")],
      }),
      warning(made),
    );
  };
  return act("row", submit, field("Name", input("name")), field("Source", select("source", SOURCES)), settingFields({}), primary("Create"));
}

export function triggers(query) {
  const cells = {
    Trigger: (t) => link(url`/triggers/${t.id}`, titleOf(t)),
    Source: (t) => t.source,
    Target: (t) => t.target,
    Status: (t) => badge(t.status),
  };
  const none = empty("No triggers yet. An admin can create one to start work from a webhook or a schedule.");
  return page(
    "Triggers",
    "Webhooks and schedules that start work.",
    card("", list(query, "/v1/triggers", cells, none)),
    viewer.is() && card("New trigger", creator()),
  );
}

function controls(t, path) {
  const title = titleOf(t);
  const sample = async () => {
    const { id, ignored } = await post(`${path}/test`);
    return [link(url`/triggers/${t.id}?delivery=${id}`, "A sample"), ` was sent to ${title}${ignored ? ", which ignored its type" : ""}.`];
  };
  const move = (verb) => async () => `${title} is ${(await post(`${path}/${verb}`)).status}.`;
  const replayAll = async () => `You replayed ${counted((await post(`${path}/replay`, undefined, SLOW)).count, "failed run")} of ${title}.`;
  const end = async () => {
    await remove(path);
    go("/triggers");
    return `${title} is removed.`;
  };
  const setSecret = async ({ secret }) => {
    await post(`${path}/secret`, { secret });
    return `${title} has its secret.`;
  };
  const change = async ({ types, ...settings }) => {
    // To the server an empty setting is one that stays as it is.
    const timezone = t.schedule && (settings.timezone || "UTC");
    await request("PATCH", path, { ...settings, timezone, event_types: types === undefined ? undefined : listOf(types) });
    return `${title} is changed.`;
  };
  const secret = field("The provider’s signing secret", input("secret", { type: "password", required: "" }));
  const settings = stringify([t.target, t.event_types ?? [], t.schedule ?? "", t.timezone ?? ""]);
  return [
    t.url && !t.has_secret && act("row", setSecret, secret, button("Save")),
    h(
      "div.row",
      action("Send a sample", sample),
      t.status === "paused" ? action("Resume", move("resume")) : action("Pause", move("pause")),
      action("Replay all that failed", replayAll, "Run every failed delivery again?"),
      action("Remove", end, `Remove ${title}? Its URL will take nothing more.`),
    ),
    h("details", h("summary", "Change it"), keyed(settings, act("row", change, settingFields(t), button("Save the changes")))),
  ];
}

function about(t, path) {
  return [
    h("h2", titleOf(t), " ", badge(t.status)),
    warning(t),
    facts({
      Source: t.source,
      Target: t.target,
      "Declared by": t.declared_by && agentLink(t.declared_by),
      URL: t.url && copyable(t.url),
      "Event types": t.event_types?.join(", "),
      Schedule: t.schedule && [`${t.schedule} in ${t.timezone || "UTC"}`, t.next_tick && [", next ", clock(t.next_tick)]],
    }),
    viewer.is() && t.status !== "removed" && controls(t, path),
  ];
}

function deliveries(query, id, path) {
  const replay = (d) => async () => {
    const { count } = await post(path + url`/deliveries/${d.id}/replay`);
    return [link(url`/audit/${d.id}`, "The delivery"), count > 0 ? " is being run again." : " was waiting to run already."];
  };
  const cells = {
    Received: (d) => link(url`/triggers/${id}?delivery=${d.id}`, when(d.received_at)),
    Event: (d) => [d.event_type || h("span.quiet", "no type"), d.test && [" ", badge("sample")]],
    Status: (d) => badge(d.status),
    Outcome: (d) => [
      d.call_id ? link(callPath(d.call_id), `Call ${words(d.call_status ?? "")}`) : d.reason,
      d.replays > 0 && h("div", link(url`/audit/${d.id}`, `After ${counted(d.replays, "replay")}: see every run`)),
    ],
    "": (d) => viewer.is() && action("Replay", replay(d), "Run this delivery again?"),
  };
  return list(query, `${path}/deliveries`, cells, empty("Nothing has arrived. Send a sample to try it."));
}

export function trigger(query, id) {
  const path = url`/v1/triggers/${id}`;
  const load = () => get(path);
  const payload = () =>
    live(
      () => get(path + url`/deliveries/${query.delivery}`),
      (d) => value(d.payload ?? null),
      { once: true },
    );
  const refusals = ({ items }) =>
    items.length > 0 && card("Refused lately", table(items, { When: (r) => when(r.at), Why: (r) => r.detail }));
  return page(
    "Trigger",
    "",
    card(
      "",
      live(load, (loaded) => about(loaded, path)),
    ),
    query.delivery && card("Payload", payload()),
    card("Deliveries", deliveries(query, id, path)),
    live(() => get(`${path}/refusals`), refusals),
  );
}

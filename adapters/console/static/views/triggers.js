import { get, post, url, viewer } from "../api.js";
import { h } from "../dom.js";
import { live, refresh } from "../live.js";
import { action, badge, button, card, empty, facts, field, form, input, link, page, pager, table, value, when, words } from "../parts.js";

const SOURCES = ["github", "stripe", "slack", "standard", "shopify", "gitlab", "linear", "hmac", "bearer", "cron"];

function copyable(text) {
  const shown = h("code", text);
  const copy = async (event) => {
    // Only a secure page has a clipboard, so the text is selected too.
    getSelection().selectAllChildren(shown);
    await navigator.clipboard?.writeText(text);
    event.target.textContent = navigator.clipboard ? "Copied" : "Selected";
  };
  return h("span.row", shown, button("Copy", { type: "button", onclick: copy }));
}

function creator() {
  const submit = async ({ types, ...settings }) => {
    const made = await post("/v1/triggers", { ...settings, event_types: types.split(/[\s,]+/).filter(Boolean) });
    refresh();
    return h(
      "div.exact",
      facts({
        Created: link(url`/triggers/${made.id}`, made.name || made.id),
        URL: made.url && copyable(made.url),
        Secret: made.secret && [copyable(made.secret), h("small", "Give both to the provider now. The secret is not shown again.")],
      }),
    );
  };
  return form(
    "row",
    submit,
    field("Name", input("name")),
    field(
      "Source",
      h(
        "select",
        { name: "source" },
        SOURCES.map((source) => h("option", source)),
      ),
    ),
    field("Target", input("target", { required: "", placeholder: "agent.function" })),
    field("Event types", input("types", { placeholder: "all" })),
    field("Schedule, for cron", input("schedule", { placeholder: "0 9 * * MON-FRI" })),
    button("Create", { class: "primary" }),
  );
}

export function triggers(query) {
  const cells = {
    Trigger: (t) => link(url`/triggers/${t.id}`, t.name || t.id),
    Source: (t) => t.source,
    Target: (t) => t.target,
    Status: (t) => badge(t.status),
  };
  const none = empty("No triggers yet. An admin can create one to start work from a webhook or a schedule.");
  const list = ({ items, next }) => [table(items, cells, none), pager(query, next)];
  return page(
    "Triggers",
    "Webhooks and schedules that start work.",
    card(
      "",
      live(() => get(url`/v1/triggers?limit=50&after=${query.after}`), list),
    ),
    viewer.is() && card("New trigger", creator()),
  );
}

export function trigger(query, id) {
  const path = url`/v1/triggers/${id}`;
  const setSecret = async ({ secret }) => {
    await post(`${path}/secret`, { secret });
    refresh();
  };
  const about = (t) => [
    h("h2", t.name || t.id, " ", badge(t.status)),
    facts({
      Source: t.source,
      Target: t.target,
      URL: t.url && copyable(t.url),
      "Event types": t.event_types?.join(", "),
      Schedule: t.schedule && [t.schedule, t.next_tick && [", next ", when(t.next_tick)]],
    }),
    viewer.is() &&
      t.url &&
      !t.has_secret &&
      form("row", setSecret, field("The provider’s signing secret", input("secret", { type: "password", required: "" })), button("Save")),
    viewer.is() &&
      h(
        "div.row",
        action("Send a sample", () => post(`${path}/test`)),
        t.status === "paused" ? action("Resume", () => post(`${path}/resume`)) : action("Pause", () => post(`${path}/pause`)),
        action("Replay all that failed", () => post(`${path}/replay`), "Run every failed delivery again?"),
      ),
  ];
  const cells = {
    Received: (d) => link(url`/triggers/${id}?delivery=${d.id}`, when(d.received_at)),
    Event: (d) => d.event_type || h("span.quiet", "no type"),
    Status: (d) => badge(d.status),
    Outcome: (d) => (d.call_id ? link(url`/calls/${d.call_id}`, `Call ${words(d.call_status ?? "")}`) : d.reason),
    "": (d) => viewer.is() && action("Replay", () => post(path + url`/deliveries/${d.id}/replay`), "Run this delivery again?"),
  };
  const deliveries = ({ items, next }) => [table(items, cells, empty("Nothing has arrived. Send a sample to try it.")), pager(query, next)];
  const refusals = ({ items }) =>
    items.length > 0 && card("Refused lately", table(items, { When: (r) => when(r.at), Why: (r) => r.detail }));
  return page(
    "Trigger",
    "",
    card(
      "",
      live(() => get(path), about),
    ),
    query.delivery &&
      card(
        "Payload",
        live(
          () => get(path + url`/deliveries/${query.delivery}`),
          (d) => value(d.payload),
          { once: true },
        ),
      ),
    card(
      "Deliveries",
      live(() => get(path + url`/deliveries?limit=25&after=${query.after}`), deliveries),
    ),
    live(() => get(`${path}/refusals`), refusals),
  );
}

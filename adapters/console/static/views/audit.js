import { get, send, url, viewer } from "../api.js";
import { download, h } from "../dom.js";
import { live } from "../live.js";
import {
  actor,
  button,
  card,
  clock,
  count,
  empty,
  facts,
  field,
  filters,
  form,
  go,
  input,
  link,
  page,
  pager,
  table,
  tabs,
  value,
  words,
} from "../parts.js";

const shortIDs = (text) => text.replace(/ ?\b[0-9a-f]{8}[0-9a-f-]{24,}(\.\d+)*/g, "").replace(/:$/, "");

// Only what comes before the first quotation is reworded: the rest may be an agent's own text.
const plainly = (summary) =>
  summary
    .replace(/^[^"]*/, (own) =>
      shortIDs(own)
        .replace(/, attempt 1,/, ",")
        .replace(/, at the trust (\w+)$/, (_, trust) => ` (trust: ${words(trust)})`)
        .replace("require_approval", "“ask a person”"),
    )
    .replace(/^(\w+ delivery)(?: ""| (".*")) to the trigger \S+$/, "$1 $2 to a trigger");

const KINDS = {
  "parley.approval.*": "Approvals",
  "parley.action.*": "Decisions",
  "parley.call.*": "Calls",
  "parley.message.*": "Messages",
  "parley.agent.*": "Agents",
  "parley.key.*": "Keys",
  "parley.policy.*": "Policies",
  "parley.trigger.*": "Triggers",
  "parley.query.*": "Queries",
};

/** Parley's own types read as words. No sender may use their prefix. */
const title = (type) =>
  type.replace(/^parley\.(\w)(\w*)\.(\w+)\.v\d+$/, (_, first, rest, verb) => `${first.toUpperCase()}${rest} ${words(verb)}`);

/** Shows what led to something. Ids are left to the events that the steps link to. */
export function chain({ items, truncated }) {
  const step = (s) => {
    const summary = plainly(s.summary);
    const what = viewer.is("auditor") ? link(url`/audit/${s.cursor}`, summary) : summary;
    return h(s.asked ? "li.asked" : "li", h("div", what), h("small", clock(s.recorded_at), " · ", s.actor_name ?? shortIDs(s.actor)));
  };
  return [h("ol.chain", items.map(step)), truncated && h("p.quiet", "The chain has more events than these.")];
}

async function pack({ from, to, agent, call }) {
  const at = (day, time) => (day ? new Date(`${day}T${time}`).toISOString() : "");
  const path = url`/v1/audit/pack?from=${at(from, "00:00")}&to=${at(to, "23:59:59.999")}&agent=${agent}&call=${call}`;
  download("evidence.zip", await (await send("GET", path)).blob());
  return h("p.quiet", "Downloaded. Open report.html in it to read it.");
}

async function latestCheckpoint() {
  const { items } = await get("/v1/events?type=parley.audit.checkpointed.v1&newest=true&limit=1");
  return [items[0] ?? null, (await get("/v1/audit/key")).key];
}

function checkpoint([latest, key]) {
  if (!latest) return empty("None has been signed yet. The first comes within a minute.");
  const save = () => download("checkpoint", new Blob([latest.data.note]));
  return [
    facts({ Signed: clock(latest.parleytime), Covers: `${count(latest.data.size)} events`, "Public key": h("span.id", key) }),
    h("p", button("Save it", { onclick: save })),
  ];
}

export function audit(query) {
  const { type = "", contains = "", after, paused = "" } = query;
  const cursor = (e) => `${e.parleystream}@${e.parleyrevision}`;
  const cells = {
    Event: (e) => link(url`/audit/${cursor(e)}`, title(e.type)),
    Time: (e) => clock(e.parleytime),
    By: (e) => actor(e.authid),
    About: (e) => e.subject && h("span.id", e.subject),
  };
  const list = ({ items, next }) => [
    table(items, cells, empty("No event matches. Capitals count, and a type can end in *, as in parley.approval.*")),
    pager(query, next),
  ];
  const load = () => get(url`/v1/events?newest=true&heartbeats=false&limit=25&type=${type}&contains=${contains}&after=${after}`);
  const date = (name) => input(name, { type: "date" });
  return page(
    "Audit",
    "Everything that has happened, newest first.",
    card(
      "",
      h(
        "div.toolbar",
        tabs("paused", paused, { "": "Live", yes: "Paused" }),
        filters(
          field("Containing", input("contains", { value: contains, placeholder: "a name or an order number", maxlength: 200 })),
          field("Type", input("type", { value: type, placeholder: "all", list: "kinds" })),
          h(
            "datalist",
            { id: "kinds" },
            Object.entries(KINDS).map(([value, label]) => h("option", { value }, label)),
          ),
        ),
        form(
          "row",
          ({ id }) => go(url`/audit/${id.trim()}`),
          field("Event, call or approval id", input("id", { required: "" })),
          button("Trace"),
        ),
      ),
      live(load, list, { once: Boolean(paused || after || contains) }),
    ),
    h(
      "div.split.even",
      card("Latest checkpoint", live(latestCheckpoint, checkpoint)),
      card(
        "Evidence pack",
        h("p.quiet", "A ZIP that an outsider can check. Fill in only what should narrow it."),
        form(
          "row",
          pack,
          field("From", date("from")),
          field("To", date("to")),
          field("Agent", input("agent")),
          field("Call id", input("call")),
          button("Download"),
        ),
      ),
    ),
  );
}

export function cause(_, id) {
  const load = async () => {
    const steps = await get(url`/v1/audit/why?id=${id}`);
    return [steps, await get(url`/v1/events/${steps.items.find((step) => step.asked).cursor}`)];
  };
  const render = ([steps, { data, ...attributes }]) => [
    card("What led to it", chain(steps)),
    card(attributes.type, data !== undefined && value(data), h("details", h("summary", "Attributes"), value(attributes))),
  ];
  return page("Event", "", live(load, render, { once: true }));
}

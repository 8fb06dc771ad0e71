import { get, SLOW, send, url, viewer } from "../api.js";
import { download, h } from "../dom.js";
import { button, field, filters, form, input } from "../forms.js";
import { stringify } from "../json.js";
import { live } from "../live.js";
import { actor, agentLink, callPath, card, count, empty, facts, go, link, page, pager, table, tabs, value, words } from "../parts.js";
import { keyed } from "../patch.js";
import { search } from "../search.js";
import { clock, zone } from "../time.js";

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
    .replace(/^(\w+ delivery)( ".*")? to the trigger( \S+)?$/, "$1$2 to a trigger");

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
    return keyed(s.cursor, h(s.asked ? "li.asked" : "li", h("div", what), h("small", clock(s.recorded_at), " · ", actor(s.actor))));
  };
  return [h("ol.chain", items.map(step)), truncated && h("p.quiet", "The chain has more events than these.")];
}

async function pack({ from, to, agent, call }) {
  const at = (day, time) => (day ? new Date(`${day}T${time}`).toISOString() : "");
  const path = url`/v1/audit/pack?from=${at(from, "00:00")}&to=${at(to, "23:59:59.999")}&agent=${agent}&call=${call}`;
  download("evidence.zip", await send("GET", path, undefined, SLOW));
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

const NO_MATCH =
  "No event matches. Capitals count, and a type can end in *. Events name a person by the id of their key, which Keys and people links to.";
const PAGE = 25;
const AROUND = 40;

/** Shows why an event is among the results of a search. */
function excerpt(event, sought) {
  const [text, needle] = [stringify(event), JSON.stringify(sought).slice(1, -1)];
  const at = text.indexOf(needle);
  if (at < 0) return "";
  const part = (from, to) => text.slice(Math.max(0, from), to).toWellFormed();
  return h("code.brief", "…", part(at - AROUND, at), h("strong", needle), part(at + needle.length, at + needle.length + AROUND), "…");
}

export function audit(query) {
  const { type = "", contains = "", after, paused = "" } = query;
  const cursor = (e) => `${e.parleystream}@${e.parleyrevision}`;
  const cells = {
    Event: (e) => link(url`/audit/${cursor(e)}`, title(e.type)),
    Time: (e) => clock(e.parleytime),
    By: (e) => actor(e.authid),
    About: (e) => e.subject && h("span.id", e.subject),
    ...(contains && { Found: (e) => excerpt(e, contains) }),
  };
  const list = ({ items, next, isSearching }) => [
    table(items, cells, !isSearching && empty(NO_MATCH)),
    isSearching ? h("p.quiet", { role: "status" }, "Searching older events…") : pager(query, next),
  ];
  const path = url`/v1/events?newest=true&heartbeats=false&type=${type}&contains=${contains}`;
  const load = () => get(path + url`&limit=${PAGE}&after=${after}`);
  // No index finds text, or the beginning of a type that an agent chose.
  const mustScan = contains || (type.endsWith("*") && !type.startsWith("parley."));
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
          field("Containing", input("contains", { value: contains, placeholder: "an order number or an id", maxlength: 200 })),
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
      mustScan ? search(path, after, PAGE, list) : live(load, list, { once: Boolean(paused || after) }),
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
          field(`From, in ${zone()}`, date("from")),
          field("To", date("to")),
          field("Agent", input("agent")),
          field("Call id", input("call")),
          button("Download"),
        ),
      ),
    ),
  );
}

/** Links to what an event of Parley's own belongs to. A message's data is its sender's, and is not believed. */
function belongings({ parleystream, subject, data }) {
  const [, category, id] = parleystream.match(/^[^.]+\.([^-]+)-(.*)/);
  const own = category === "messages" ? {} : (data ?? {});
  const call = category === "calls" ? subject : own.call_id;
  return facts({
    Agent: own.agent_id && agentLink(own.agent_id),
    Call: call && link(callPath(call), "Its tree"),
    Approval: category === "decision" && (own.approval_id || own.decision === "require_approval") && link(url`/approvals/${id}`, "See it"),
    Trigger: own.trigger_id && link(url`/triggers/${own.trigger_id}`, own.trigger_id),
    Incident: own.incident_id && link(url`/incidents/${own.incident_id}`, "See it"),
  });
}

export function cause(_, id) {
  const load = async () => {
    const steps = await get(url`/v1/audit/why?id=${id}`);
    return [steps, await get(url`/v1/events/${steps.items.find((step) => step.asked).cursor}`)];
  };
  const render = ([steps, { data, ...attributes }]) => [
    card("What led to it", chain(steps)),
    card(
      attributes.type,
      belongings({ ...attributes, data }),
      data !== undefined && value(data),
      h("details", h("summary", "Attributes"), value(attributes)),
    ),
  ];
  return page("Event", "", live(load, render, { once: true }));
}

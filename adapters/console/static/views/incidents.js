import { get, post, url, viewer } from "../api.js";
import { h } from "../dom.js";
import { act, button, field, input } from "../forms.js";
import { stringify } from "../json.js";
import { live } from "../live.js";
import { learnNames, nameOf } from "../names.js";
import { actor, agentLink, badge, card, empty, facts, link, list, page, tabs, words } from "../parts.js";
import { clock, when } from "../time.js";
import { freezeSwitch } from "./agents.js";

const INCIDENTS = {
  Incident: (i) => link(url`/incidents/${i.id}`, words(i.kind)),
  Agent: (i) => agentLink(i.agent_id),
  Status: (i) => badge(i.status),
  Severity: (i) => badge(i.severity),
  Opened: (i) => when(i.opened_at),
};

const ALERTS = {
  Alert: (a) => link(url`/audit/${a.evidence}`, a.summary),
  Agent: (a) => a.agent_id && agentLink(a.agent_id),
  Seen: (a) => when(a.seen_at),
};

const LISTS = {
  "": [
    "/v1/incidents?status=open",
    INCIDENTS,
    "No incidents are open. One opens by itself when an agent’s requests form a worrying pattern.",
  ],
  closed: ["/v1/incidents?status=closed", INCIDENTS, "No incident has been closed."],
  alerts: ["/v1/alerts", ALERTS, "No alerts. One is raised for tampering, and for a change that was denied on untrusted input."],
};

export function incidents(query) {
  const show = Object.hasOwn(LISTS, query.show) ? query.show : "";
  const [path, cells, none] = LISTS[show];
  return page(
    "Incidents and alerts",
    "",
    card("", tabs("show", show, { "": "Open", closed: "Closed", alerts: "Alerts" }), list(query, path, cells, empty(none))),
  );
}

export function incident(_, id) {
  const path = url`/v1/incidents/${id}`;
  // Closing one that is closed succeeds, and changes nothing.
  const close = async ({ comment }) => {
    const i = await post(`${path}/close`, { comment });
    if (i.closed_by === viewer.actor && (i.comment ?? "") === comment) return `You closed the incident ${words(i.kind)} of ${i.agent_id}.`;
    await learnNames(stringify(i));
    throw new Error(`${nameOf(i.closed_by)} had closed it already, and your comment was not recorded.`);
  };
  const load = async () => {
    const i = await get(path);
    return [i, await get(url`/v1/agents/${i.agent_id}`).catch(() => null)];
  };
  const story = ([i, agent]) => [
    h("h2", words(i.kind), " ", badge(i.status)),
    facts({
      Agent: [agentLink(i.agent_id), agent?.frozen && [" ", badge("frozen")]],
      Severity: badge(i.severity),
      Seen: i.summary,
      Opened: when(i.opened_at),
      Closed: i.closed_by && [actor(i.closed_by), ", ", clock(i.closed_at)],
      Found: i.comment,
      Evidence: h(
        "span.tags",
        i.evidence.map((cursor, index) => link(url`/audit/${cursor}`, `Event ${index + 1}`)),
      ),
    }),
    h("pre", i.narrative),
    agent && viewer.is() && freezeSwitch(agent),
    i.status === "open" && viewer.is() && act("row", close, field("What you found", input("comment")), button("Close the incident")),
  ];
  return page("Incident", "", card("", live(load, story)));
}

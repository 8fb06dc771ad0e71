// What needs a person now.

import { get, url, viewer } from "../api.js";
import { h } from "../dom.js";
import { live } from "../live.js";
import { badge, empty, link } from "../parts.js";
import { keyed } from "../patch.js";
import { when } from "../time.js";

const SHOWN = 5;
/** A kind is counted up to here. */
const COUNTED = 100;
const DAY = 86_400_000;

/** What these alerts are about has a row of its own, which goes once it is settled. */
const LISTED_WHILE_OPEN = ["in_doubt", "diverged", "dead_letter", "queue_refused", "tool_changed"];

const ANSWERERS = ["approver", "auditor"];

// Each has the roles that may read it, its route, the view of them all, and for one of them its address, its words and its time.
const KINDS = [
  {
    status: "in_doubt",
    roles: ANSWERERS,
    route: "/v1/actions?status=in_doubt&",
    all: "/actions",
    entry: (a) => [url`/actions/${a.id}`, `Did ${a.action.tool}.${a.action.action} happen?`, a.decided_at],
  },
  {
    status: "diverged",
    roles: ANSWERERS,
    route: "/v1/divergences?",
    all: "/actions",
    entry: (c) => [url`/divergences/${c.id}`, `A rerun of ${c.agent_id}.${c.function} differs`, c.created_at],
  },
  {
    status: "pending",
    roles: ANSWERERS,
    route: "/v1/approvals?status=pending&",
    all: "/approvals",
    entry: (a) => [url`/approvals/${a.id}`, [a.question, a.action?.resource && ` (${a.action.resource})`], a.requested_at],
  },
  { status: "held", roles: [], route: "/v1/held?status=held&", all: "/held", entry: (w) => ["/held", w.summary, w.backup_at] },
  {
    status: "incident",
    roles: ["auditor"],
    route: "/v1/incidents?status=open&",
    all: "/incidents",
    entry: (i) => [url`/incidents/${i.id}`, `${i.agent_id}: ${i.summary}`, i.opened_at],
  },
  {
    status: "alert",
    roles: ["auditor"],
    route: "/v1/alerts?",
    all: "/incidents?show=alerts",
    counts: (a) => !LISTED_WHILE_OPEN.includes(a.rule) && Date.now() - new Date(a.seen_at) < DAY,
    entry: (a) => [url`/audit/${a.evidence}`, a.summary, a.seen_at],
  },
  {
    status: "parked",
    roles: ["auditor"],
    route: "/v1/dead-letters?",
    all: "/dead-letters",
    entry: (l) => ["/dead-letters", `A message to ${l.agent_id} was not delivered`, l.parked_at],
  },
  {
    status: "failed",
    roles: ["auditor"],
    route: "/v1/packages?",
    all: "/packages",
    limit: 500,
    counts: (p) => ["restarting", "unresponsive"].includes(p.status),
    entry: (p) => [url`/packages/${p.name}`, `The package ${p.name} is not running: ${p.problem}`],
  },
  {
    status: "changed",
    roles: ["auditor"],
    route: "/v1/servers?",
    all: "/servers",
    limit: 200,
    counts: (s) => s.changed > 0,
    entry: (s) => [url`/servers/${s.name}`, `A pinned tool of ${s.name} has changed, and is withheld`],
  },
  {
    status: "disabled",
    roles: ["auditor"],
    route: "/v1/channels?",
    all: "/channels",
    counts: (c) => c.disabled,
    entry: (c) => ["/channels", `The channel ${c.name} is told nothing until it is set again`],
  },
  {
    status: "offline",
    route: "/v1/agents?status=offline&",
    all: "/agents?status=offline",
    entry: (a) => [url`/agents/${a.id}`, `${a.id} has gone silent`, a.last_seen],
  },
];

async function load({ route, roles, limit = COUNTED, counts = () => true, entry }) {
  if (roles && !viewer.is(...roles)) return { entries: [], rest: 0 };
  const { items, next } = await get(`${route}limit=${limit}`);
  const found = items.filter(counts);
  return { entries: found.slice(0, SHOWN).map(entry), rest: found.length - SHOWN, isCut: Boolean(next) && found.length === items.length };
}

function rows({ entries, rest, isCut }, index) {
  const { status, all } = KINDS[index];
  const row = ([path, text, at]) => keyed(path, h("li", badge(status), link(path, text), h("span.quiet", when(at))));
  return [...entries.map(row), ...(rest > 0 ? [row([all, `and ${isCut ? "over " : ""}${rest} more`])] : [])];
}

export const attention = () =>
  live(
    () => Promise.all(KINDS.map(load)),
    (kinds) => {
      const all = kinds.flatMap(rows);
      if (all.length > 0) return h("ul.attention", all);
      return empty(viewer.is("auditor") ? "Nothing needs attention." : "Nothing that your role can see needs attention.");
    },
  );

import { get, post, url, viewer } from "../api.js";
import { h } from "../dom.js";
import { live } from "../live.js";
import {
  action,
  actor,
  agentLink,
  badge,
  card,
  clock,
  empty,
  facts,
  here,
  link,
  page,
  pager,
  table,
  tabs,
  value,
  when,
  words,
} from "../parts.js";
import { output } from "./output.js";

const target = (c) => `${c.agent_id}.${c.function}`;

const QUEUED_FOR = {
  delay: (c) => ["delayed until ", clock(c.retry_at)],
  sleep: (c) => ["asleep until ", clock(c.retry_at)],
  limit: () => "held by a limit of its function",
};

function took(c) {
  if (!c.ended_at) return "";
  const milliseconds = new Date(c.ended_at) - new Date(c.created_at);
  return milliseconds < 1000 ? `${milliseconds} ms` : `${(milliseconds / 1000).toFixed(1)} s`;
}

export function calls(query) {
  const { status = "", agent, after } = query;
  const cells = {
    Call: (c) => link(url`/calls/${c.id.split(".")[0]}?call=${c.id}`, target(c)),
    Status: (c) => [
      badge(c.status),
      c.reason && h("small", ` ${words(c.reason)}`),
      c.queued_for && h("small", " ", QUEUED_FOR[c.queued_for](c)),
    ],
    Caller: (c) => actor(c.caller),
    Began: (c) => when(c.created_at),
    Took: took,
  };
  const none = status
    ? empty("No call has this status.")
    : empty("No calls yet. Try a function on its agent’s page, or run:", "parley call AGENT.FUNCTION");
  const statuses = { "": "All", queued: "Queued", running: "Running", waiting: "Waiting", failed: "Failed", timed_out: "Timed out" };
  return page(
    "Calls",
    agent && `To ${agent}`,
    card(
      "",
      tabs("status", status, statuses),
      live(
        () => get(url`/v1/calls?limit=50&status=${status}&agent=${agent}&after=${after}`),
        ({ items, next }) => [table(items, cells, none), pager(query, next)],
      ),
    ),
  );
}

function timeline(tree, chosen) {
  const time = (at) => (at ? new Date(at).getTime() : Date.now());
  const start = Math.min(...tree.map((c) => time(c.created_at)));
  const length = Math.max(1, Math.max(...tree.map((c) => time(c.ended_at))) - start);
  const row = (c) => {
    const bar = h(`div.bar.${c.status}`);
    bar.style.marginLeft = `${(99 * (time(c.created_at) - start)) / length}%`;
    bar.style.width = `${(99 * (time(c.ended_at) - time(c.created_at))) / length}%`;
    const name = h("span.name", target(c), c.attempt > 1 && h("small", ` attempt ${c.attempt}`));
    name.style.paddingLeft = `${Math.min(c.depth, 8)}rem`;
    const attributes = { href: `#${here({ call: c.id })}`, "aria-current": c.id === chosen };
    return h("a", attributes, name, badge(c.status), h("div.track", bar), h("small", took(c)));
  };
  return h("div.timeline", tree.map(row));
}

const HOLDS = {
  restored: () => "An admin’s release, since the mesh was restored: see parley held",
  diverged: (c) => link(url`/divergences/${c.id}`, "A person’s choice, since a rerun has diverged"),
  in_doubt: () => link("/actions", "An action that is in doubt"),
};

function details([c, retries, asked]) {
  const open = !c.ended_at;
  const note = (n) => h("div", n.message, n.progress !== undefined && ` ${n.progress}%`, " ", h("small", clock(n.time)));
  const retry = ({ data }) => h("div", `Attempt ${data.attempt}: `, data.error.message);
  return [
    h("h2", target(c), " ", badge(c.status)),
    facts({
      Agent: agentLink(c.agent_id),
      Caller: actor(c.caller),
      Began: clock(c.created_at),
      "Waiting for": asked.length > 0 && asked.map((a) => h("div", link(url`/approvals/${a.id}`, "A person’s answer"))),
      Queued: QUEUED_FOR[c.queued_for]?.(c),
      "Held for": HOLDS[c.reason]?.(c),
      "Goes on from": c.retry_of && link(url`/calls/${c.retry_of}`, "An earlier call"),
      Replays: c.replay_of && link(url`/calls/${c.replay_of}`, "An earlier call"),
      Successor: c.successor && link(url`/calls/${c.successor}`, "A later call"),
      Input: "input" in c && value(c.input),
      Result: "result" in c && value(c.result),
      Error: c.error && [c.error.type && `${c.error.type}: `, c.error.message],
      Retries: retries.length > 0 && retries.map(retry),
      Notes: c.notes?.map(note),
      Id: h("span.id", c.id),
    }),
    h(
      "div.row",
      open && viewer.is() && action("Cancel", () => post(url`/v1/calls/${c.id}/cancel`), "Cancel this call and all below it?"),
      !open && c.status !== "succeeded" && !c.successor && viewer.is() && action("Retry", () => post(url`/v1/calls/${c.id}/retry`)),
      link(url`/audit/${c.id}`, "What led to this"),
    ),
  ];
}

async function loadCall(id) {
  const c = await get(url`/v1/calls/${id}`);
  const asked = c.ended_at ? [] : (await get(url`/v1/approvals?status=pending&call=${id}`)).items;
  if (c.attempt === 1 && !c.retry_at) return [c, [], asked];
  const stream = `${viewer.mesh}.calls-${id.split(/[.~]/)[0]}`;
  const { items } = await get(url`/v1/events?type=parley.call.interrupted.v1&limit=1000&stream=${stream}`);
  return [c, items.filter((e) => e.subject === id && !e.data.asleep), asked];
}

export function call(query, id) {
  const chosen = query.call ?? id;
  const tree = ({ items, next }) => [timeline(items, chosen), pager(query, next)];
  return page(
    "Call",
    "",
    card(
      "",
      live(() => get(url`/v1/calls/${id}/tree?limit=200&after=${query.after}`), tree),
    ),
    card(
      "",
      live(() => loadCall(chosen), details),
      output(chosen),
    ),
  );
}

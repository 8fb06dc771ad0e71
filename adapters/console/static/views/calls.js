import { url } from "../api.js";
import { h } from "../dom.js";
import { actor, badge, callPath, card, empty, link, list, page, tabs, words } from "../parts.js";
import { clock, when } from "../time.js";

const STATUSES = { "": "All", queued: "Queued", running: "Running", waiting: "Waiting", failed: "Failed", timed_out: "Timed out" };

export const target = (c) => `${c.agent_id}.${c.function}`;

export const QUEUED_FOR = {
  delay: (c) => ["delayed until ", clock(c.retry_at)],
  sleep: (c) => ["asleep until ", clock(c.retry_at)],
  limit: () => "held by a limit of its function",
};

export function took(c) {
  if (!c.ended_at) return "";
  const milliseconds = new Date(c.ended_at) - new Date(c.created_at);
  return milliseconds < 1000 ? `${milliseconds} ms` : `${(milliseconds / 1000).toFixed(1)} s`;
}

export function calls(query) {
  const { status = "", agent } = query;
  const cells = {
    Call: (c) => link(callPath(c.id), target(c)),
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
  return page(
    "Calls",
    agent && `To ${agent}`,
    card("", tabs("status", status, STATUSES), list(query, url`/v1/calls?status=${status}&agent=${agent}`, cells, none)),
  );
}

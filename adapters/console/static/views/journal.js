// What a call's runs have asked for and got, in order.

import { get, url } from "../api.js";
import { fill, h } from "../dom.js";
import { live, problem } from "../live.js";
import { badge, callPath, empty, link, pager, value } from "../parts.js";
import { keyed } from "../patch.js";
import { clock } from "../time.js";

/** What an SDK adds to the name that a step's author chose. */
const SUFFIX = /:[0-9a-f]{32}(:\d+)?$/;

export const failure = ({ type, code, message, details, traceback }) => [
  h(
    "div",
    [type, code].filter(Boolean).map((name) => h("code", `${name}: `)),
    message,
  ),
  details !== undefined && value(details),
  traceback && h("details", h("summary", "Traceback"), h("pre", traceback)),
];

const outcomeOf = (step) => (step.error ? failure(step.error) : value(step.result ?? null));

/** The journal lists only small results and errors, so a step's is fetched when a person opens it. */
function step(entry, summary) {
  if (entry.error) return failure(entry.error);
  async function ontoggle({ target }) {
    if (!target.open) return;
    const path = url`/v1/calls/${entry.call_id}/steps?name=${entry.name}&try=${entry.try ?? 0}`;
    fill(target.lastElementChild, "result" in entry ? outcomeOf(entry) : await get(path).then(outcomeOf, problem));
  }
  return h("details", { ontoggle }, h("summary", entry.try ? "It failed" : summary), h("div.own"));
}

// Each kind gives an entry's heading, and what stands below that.
const KINDS = {
  step: (e, name) => [["Step ", name], step(e, "Result")],
  message: (e, name) => [["Message ", name], step(e, "Answer")],
  memory: (e, name) => [["Memory ", name], step(e, "Value")],
  model: (e, name) => [["Model ", name], step(e, "Prompt and answer")],
  sleep: (e, name) => [["Sleep ", name, " until ", clock(e.until)]],
  child: (e, name) => [["Call ", e.id ? link(callPath(e.id), name) : name]],
  question: (e, name) => [["Question ", e.id ? link(url`/approvals/${e.id}`, name) : name]],
  action: (e, name) => [["Action ", e.id ? link(url`/actions/${e.id}`, name) : name, e.resource && [" on ", h("bdi", e.resource)]]],
  error: (e) => [[`Attempt ${e.attempt} ended`, e.name && [" on ", h("bdi", e.name)]], e.error && failure(e.error)],
};

function item(entry) {
  const [heading, below] = KINDS[entry.kind](entry, h("bdi", (entry.name ?? "").replace(SUFFIX, "")));
  const about = h("small", `Attempt ${entry.attempt}`, entry.time && [", ", clock(entry.time)]);
  return keyed(
    `${entry.call_id} ${entry.kind} ${entry.number}`,
    h("li", h("div", heading, entry.status && [" ", badge(entry.status)]), about, below),
  );
}

export const journal = (query, id) =>
  live(
    () => get(url`/v1/calls/${id}/journal?limit=200&after=${query.entry}`),
    ({ items, next }) => [
      items.length > 0 ? h("ol.chain", items.map(item)) : empty("It has recorded no step, model exchange, call or action."),
      pager(query, next, "entry"),
    ],
  );

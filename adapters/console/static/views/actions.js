import { get, post, url, viewer } from "../api.js";
import { h } from "../dom.js";
import { act, button, forApprovers, quietField } from "../forms.js";
import { stringify, typed } from "../json.js";
import { live } from "../live.js";
import { learnNames, nameOf } from "../names.js";
import {
  actor,
  agentLink,
  auditorsLink,
  badge,
  brief,
  callPath,
  card,
  empty,
  facts,
  link,
  list,
  page,
  pager,
  table,
  tabs,
  value,
  words,
} from "../parts.js";
import { keyed } from "../patch.js";
import { clock, when } from "../time.js";

const name = (a) => `${a.action.tool}.${a.action.action}`;

export function actions(query) {
  const { show = "" } = query;
  const cells = {
    Action: (a) => link(url`/actions/${a.id}`, name(a)),
    On: (a) => a.action.resource,
    With: (a) => brief(a.action.parameters),
    Status: (a) => badge(a.status),
    Agent: (a) => agentLink(a.agent_id),
    Asked: (a) => when(a.decided_at),
  };
  const diverged = {
    Call: (c) => link(url`/divergences/${c.id}`, `${c.agent_id}.${c.function}`),
    Attempt: (c) => c.attempt,
    Began: (c) => when(c.created_at),
  };
  const none = empty(
    show ? "No tool has been used yet." : "No action is in doubt. One that may or may not have happened shows here by itself.",
  );
  return page(
    "Actions",
    "",
    live(
      () => get(url`/v1/divergences?limit=50&after=${query.diverged}`),
      ({ items, next }) =>
        (items.length > 0 || query.diverged) && card("Calls that have diverged", table(items, diverged), pager(query, next, "diverged")),
    ),
    card(
      "",
      tabs("show", show, { "": "In doubt", all: "All" }),
      list(query, url`/v1/actions?status=${show ? "" : "in_doubt"}`, cells, none),
    ),
  );
}

const ENDINGS = {
  succeeded: "The tool says that it acted.",
  failed: "The tool says that it did nothing:",
  in_doubt: "The tool could not tell:",
};

const finding = ({ happened }) => (happened ? "it happened" : "it did not happen");

function attempt(t) {
  const ending = ENDINGS[t.outcome] ?? (t.ended_at ? "No outcome came." : "It is under way.");
  const found = t.resolution;
  return h(
    "div",
    [`Try ${t.try}, `, clock(t.begun_at), ". ", ending, " ", t.error?.message],
    found && h("div", actor(found.by), ` found that ${finding(found)}. `, found.comment),
  );
}

function resolveForm(a) {
  const submit = async ({ comment, result }, verb) => {
    const happened = verb === "happened";
    const given = happened && result.trim() ? typed("The result", result) : undefined;
    const path = url`/v1/actions/${a.id}`;
    const now = await post(`${path}/resolve`, { try: a.try, happened, result: given, comment }).catch((error) =>
      error.status === 409 ? get(path) : Promise.reject(error),
    );
    const found = now.history?.find((t) => t.try === a.try)?.resolution;
    if (found?.by === viewer.actor && found.happened === happened)
      return [`You found that ${finding(found)}: `, link(url`/actions/${a.id}`, name(a))];
    await learnNames(stringify(now));
    throw new Error(found ? `${nameOf(found.by)} had already found that ${finding(found)}.` : `The action is now ${words(now.status)}.`);
  };
  const form = act(
    "stack",
    submit,
    h("p", `Look for try ${a.try} in the provider’s records before you answer. If it did not happen, it can be begun again.`),
    quietField("If it happened: what the tool would have returned, as JSON", "result"),
    quietField("Comment, for the record", "comment"),
    h("div.row.answers", button("It happened", { value: "happened" }), button("It did not happen", { value: "not" })),
  );
  return keyed(a.try, form);
}

function details(a) {
  return [
    h("h2.question", name(a), " ", badge(a.status)),
    h("div.exact", facts({ On: a.action.resource !== null && value(a.action.resource), With: value(a.action.parameters) })),
    facts({
      "Asked by": [agentLink(a.agent_id), ", ", when(a.decided_at)],
      Call: a.call_id && auditorsLink(callPath(a.call_id), h("span.id", a.call_id)),
      Approval: a.approval_id && link(url`/approvals/${a.approval_id}`, "See who answered"),
      Cause: viewer.is("auditor") && link(url`/audit/${a.id}`, "What led to this"),
      Once: a.once,
      "Provider’s key": a.idempotency_key && h("span.id", a.idempotency_key),
      "Needs the group": a.approver_groups?.join(" and "),
      Tries: a.history?.map(attempt),
      Result: "result" in a && value(a.result),
      Id: h("span.id", a.id),
    }),
    a.status === "in_doubt" && forApprovers(a.approver_groups, () => resolveForm(a)),
  ];
}

export const actionPage = (_, id) =>
  page(
    "Action",
    "",
    card(
      "",
      live(() => get(url`/v1/actions/${id}`), details),
    ),
  );

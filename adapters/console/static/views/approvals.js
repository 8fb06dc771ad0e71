import { get, post, url } from "../api.js";
import { fill, h } from "../dom.js";
import { act, button, forApprovers, primary, quietField } from "../forms.js";
import { stringify } from "../json.js";
import { live } from "../live.js";
import { learnNames, nameOf } from "../names.js";
import { actor, agentLink, auditorsLink, badge, brief, callPath, card, empty, facts, link, list, page, tabs, value } from "../parts.js";
import { keyed } from "../patch.js";
import { clock, when } from "../time.js";
import { chain } from "./audit.js";
import { valuesEditor } from "./editor.js";

const ORIGINS = {
  trusted_internal_signed: "Your own systems",
  trusted_internal_unsigned: "Your own systems",
  unknown: "The agent did not say",
  semi_trusted_customer: "Input from outside, such as a customer’s",
  untrusted_external: "Untrusted input from outside",
  malicious_suspected: "Input that looks like an attack",
};

function outcomeOf(a) {
  const approved = a.decided_by && `${nameOf(a.decided_by)} approved it${a.original_action ? " with changes" : ""}`;
  switch (a.status) {
    case "approved":
      return `${approved}.`;
    case "consumed":
      return `${approved}, and the agent has used it.`;
    case "rejected":
      return `${nameOf(a.decided_by)} rejected it.`;
    case "expired":
      return approved ? `${approved}, but its time ran out, and it was never used.` : "Its time ran out before anybody answered.";
    default:
      return `${approved ? `${approved}, but it was never used. ` : ""}It was withdrawn, since nothing waits for it any more.`;
  }
}

export function approvals(query) {
  const { show = "" } = query;
  const cells = {
    Request: (a) => link(url`/approvals/${a.id}`, a.question),
    On: (a) => a.action?.resource,
    With: (a) => a.action && brief(a.action.parameters),
    For: (a) => a.approver_groups?.join(" and "),
    Status: (a) => [badge(a.status), a.decided_by && h("div", actor(a.decided_by))],
    Asked: (a) => when(a.requested_at),
    Expires: (a) => a.status === "pending" && when(a.expires_at),
  };
  const none = empty(show ? "No agent has asked yet." : "Nothing is waiting for you. When an agent needs a yes, it shows here by itself.");
  return page(
    "Approvals",
    "",
    card(
      "",
      tabs("show", show, { "": "Waiting", all: "All" }),
      list(query, url`/v1/approvals?status=${show ? "" : "pending"}`, cells, none),
    ),
  );
}

const actionFacts = (action) =>
  facts({
    Tool: h("bdi", action.tool),
    Action: h("bdi", action.action),
    On: action.resource !== null && value(action.resource),
    With: value(action.parameters),
  });

/** An answer that came too late is told whose came first, and what that was for. */
async function explainLoss(id, verb, refusal) {
  const now = await get(url`/v1/approvals/${id}`).catch(() => Promise.reject(refusal));
  if (now.status === "pending") throw refusal;
  await learnNames(stringify(now));
  const stands = now.action && now.decided_by && now.status !== "rejected" ? ` That was for ${stringify(now.action.parameters)}.` : "";
  throw new Error(`Your ${verb === "edit" ? "changes were" : "answer was"} not used. ${outcomeOf(now)}${stands}`);
}

const particulars = ({ resource, parameters }) => [resource && [" on ", h("bdi", resource)], " with ", brief(parameters)];

function answerForm(a) {
  const controls = h("div.stack");
  let editing;
  const submit = async ({ comment }, verb) => {
    const body = { action_hash: a.action_hash, comment, parameters: editing?.read() };
    const answered = await post(url`/v1/approvals/${a.id}/${verb}`, body).catch((error) =>
      error.isUnsettled ? Promise.reject(error) : explainLoss(a.id, verb, error),
    );
    const did = verb === "reject" ? "rejected" : `approved${answered.original_action ? ", with your changes," : ""}`;
    return [`You ${did} “`, link(url`/approvals/${a.id}`, a.question), "”", answered.action && particulars(answered.action)];
  };
  function offer(edits) {
    editing = edits;
    const canEdit = a.action && Object.keys(a.action.parameters).length > 0;
    const buttons = edits
      ? [primary("Approve with my changes", { value: "edit" }), button("Back", { type: "button", onclick: () => offer() })]
      : [
          primary("Approve", { value: "approve" }),
          button("Reject", { value: "reject", class: "danger" }),
          canEdit && button("Edit", { type: "button", onclick: () => offer(valuesEditor(a.action.parameters)) }),
        ];
    const unchanged = edits && a.action.resource && h("p.quiet", `It will still be on ${a.action.resource}.`);
    fill(controls, edits?.fields, unchanged, h("div.row.answers", buttons));
    controls.querySelector("textarea, select, button[type=button]")?.focus();
  }
  offer();
  return keyed(a.action_hash, act("stack", submit, quietField("Comment, for the agent and the record", "comment"), controls));
}

const overBudget = (b) => h("div", `${b.budget}: ${b.over} ${b.unit} over its limit of ${b.limit} for each ${b.per}`);

function request(a) {
  const pending = a.status === "pending";
  const what = h("div.exact", a.action ? actionFacts(a.action) : "details" in a && value(a.details));
  return [
    h("h2.question", a.question, " ", badge(a.status)),
    !pending && h("p.done", { role: "status" }, outcomeOf(a)),
    what.querySelector("mark") && h("p.problem", "This holds hidden characters, which are marked below. Take care."),
    what.hasChildNodes() && what,
    a.original_action && h("details", h("summary", "The agent first asked for"), actionFacts(a.original_action)),
    facts({
      "Asked by": [agentLink(a.agent_id), ", ", when(a.requested_at)],
      "Why you are asked": a.reason,
      "Over budget": a.over_budget?.map(overBudget),
      Effect: a.action && (a.mutates_state ? "It changes something" : "It only reads"),
      Risk: a.risk && a.risk !== "unknown" && badge(a.risk),
      "Began with": ORIGINS[a.trust],
      "Came by way of": a.trust_lowered_by,
      "Needs the group": a.approver_groups?.join(" and "),
      Expires: pending && when(a.expires_at),
      "Answered by": a.decided_by && [actor(a.decided_by), ", ", clock(a.decided_at)],
      Comment: a.comment,
      Call: a.call_id && auditorsLink(callPath(a.call_id), h("span.id", a.call_id)),
      Outcome: a.consumed_at && a.mutates_state && link(url`/actions/${a.id}`, "See how the action ended"),
      Fingerprint: a.action_hash && h("span.id", a.action_hash),
    }),
    pending && forApprovers(a.approver_groups, () => answerForm(a)),
  ];
}

export const approval = (_, id) =>
  page(
    "Approval",
    "",
    card(
      "",
      live(() => get(url`/v1/approvals/${id}`), request),
    ),
    card(
      "Where it came from",
      live(() => get(url`/v1/audit/why?id=${id}`), chain),
    ),
  );

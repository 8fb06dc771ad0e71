import { get, orNull, post, url } from "../api.js";
import { h } from "../dom.js";
import { act, button, forApprovers, primary, quietField } from "../forms.js";
import { live } from "../live.js";
import { withNames } from "../names.js";
import { auditorsLink, badge, callPath, card, empty, facts, link, page, value } from "../parts.js";
import { keyed } from "../patch.js";

const KINDS = { action: "Tool", child: "Call", question: "Question" };

const effect = (e) =>
  h(
    "div.exact",
    facts({
      [KINDS[e.kind]]: e.kind === "action" && e.id ? link(url`/actions/${e.id}`, e.name) : h("bdi", e.name),
      On: e.resource && value(e.resource),
      With: "request" in e && value(e.request),
      Status: e.status && badge(e.status),
      Result: "result" in e && value(e.result),
    }),
  );

/** Puts each new request beside the old one whose result it would take. */
function sideBySide(d) {
  const side = (title, e, otherwise) => h("div.stack", h("h3", title), e ? effect(e) : h("p.quiet", otherwise));
  const row = (old, asked) =>
    h("div.split.even", side("An earlier run did", old, "Nothing like it."), side("This run asks for", asked, "Nothing like it, so far."));
  const oldFor = (asked) => d.old.find((old) => old.entry === asked.entry);
  const unpaired = d.old.filter((old) => !d.new.some((asked) => asked.entry === old.entry));
  return [d.new.map((asked) => row(oldFor(asked), asked)), unpaired.map((old) => row(old))];
}

export function divergence(_, id) {
  const answerForm = (d) => {
    const submit = async ({ comment }, choice) => {
      await post(url`/v1/calls/${id}/resolve`, { attempt: d.attempt, choice, comment }).catch(withNames);
      return `You chose that ${d.target} ${{ old: "takes the old result", new: "runs the new as well", fail: "fails" }[choice]}.`;
    };
    const buttons = [
      d.new.some((asked) => asked.entry) && primary("Take the old result", { value: "old" }),
      button("Run the new as well", { value: "new" }),
      button("Fail the call", { value: "fail", class: "danger" }),
    ];
    return keyed(d.attempt, act("stack", submit, quietField("Comment, for the record", "comment"), h("div.row.answers", buttons)));
  };
  const load = () => get(url`/v1/calls/${id}/divergence`).catch(orNull);
  const render = (d) => {
    if (!d) return empty("This call needs no answer now.");
    return [
      h("h2.question", d.replay_of ? `A replay of ${d.target} would act again` : `A rerun of ${d.target} asks for something else`),
      sideBySide(d),
      facts({
        Attempt: d.attempt,
        "Needs the group": d.approver_groups?.join(" and "),
        Call: auditorsLink(callPath(d.call_id), h("span.id", d.call_id)),
      }),
      forApprovers(d.approver_groups, () => answerForm(d)),
    ];
  };
  return page("Diverged call", "", card("", live(load, render)));
}

import { get, post, url, viewer } from "../api.js";
import { h } from "../dom.js";
import { action } from "../forms.js";
import { live } from "../live.js";
import { actor, agentLink, badge, callPath, card, count, counted, facts, here, link, page, pager, value, words } from "../parts.js";
import { keyed } from "../patch.js";
import { clock } from "../time.js";
import { QUEUED_FOR, target, took } from "./calls.js";
import { failure, journal } from "./journal.js";
import { output } from "./output.js";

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
    const attributes = { href: `#${here({ call: c.id, entry: "" })}`, "aria-current": c.id === chosen };
    return keyed(c.id, h("a", attributes, name, badge(c.status), h("div.track", bar), h("small", took(c))));
  };
  return h("div.timeline", tree.map(row));
}

/** A root that has ended may have left children at work, which a cancel of the root no longer reaches. */
function cancelOfLeftovers(root, shown) {
  const open = shown.filter((c) => !c.ended_at);
  const topmost = open.filter((c) => !open.some((other) => other.id === c.parent));
  if (!viewer.is() || open.length === 0 || !root.ended_at) return false;
  const cancel = async () => {
    const answers = await Promise.allSettled(topmost.map((c) => post(url`/v1/calls/${c.id}/cancel`)));
    const cancelled = answers.filter(({ value }) => value?.status === "cancelled").length;
    const refusal = answers.find(({ reason }) => reason)?.reason.message;
    return [
      `You cancelled ${count(cancelled)} of ${counted(topmost.length, "call")} below ${target(root)}, with all below them. `,
      refusal,
    ];
  };
  const button = action("Cancel the open calls shown", cancel, "Cancel these calls and all below them?");
  return keyed(topmost.map((c) => c.id).join(), button);
}

const HOLDS = {
  restored: () => link("/held", "An admin’s release, since the mesh was restored"),
  diverged: (c) => link(url`/divergences/${c.id}`, "A person’s choice, since a rerun has diverged"),
  in_doubt: () => link("/actions", "An action that is in doubt"),
};

function controls(c) {
  const cancel = async () => `The call of ${target(c)} is ${words((await post(url`/v1/calls/${c.id}/cancel`)).status)}.`;
  const retry = async () => [`${target(c)} goes on in `, link(callPath((await post(url`/v1/calls/${c.id}/retry`)).id), "a new call"), "."];
  if (!c.ended_at) return action("Cancel", cancel, "Cancel this call and all below it?");
  return c.status !== "succeeded" && !c.successor && action("Retry", retry);
}

function details([c, retries, asked]) {
  const retry = ({ data }) => h("div", `Attempt ${data.attempt}: `, data.error.message);
  const note = (n) =>
    h("div", n.message, n.progress !== undefined && ` ${n.progress}%`, " ", h("small", `attempt ${n.attempt}, `, clock(n.time)));
  return [
    h("h2", target(c), " ", badge(c.status)),
    facts({
      Agent: agentLink(c.agent_id),
      Caller: actor(c.caller),
      Began: clock(c.created_at),
      "Waiting for": asked.length > 0 && asked.map((a) => h("div", link(url`/approvals/${a.id}`, "A person’s answer"))),
      Queued: QUEUED_FOR[c.queued_for]?.(c),
      "Held for": HOLDS[c.reason]?.(c),
      "Goes on from": c.retry_of && link(callPath(c.retry_of), "An earlier call"),
      Replays: c.replay_of && link(callPath(c.replay_of), "An earlier call"),
      Successor: c.successor && link(callPath(c.successor), "A later call"),
      Trust: c.trust && [words(c.trust), c.trust_lowered_by && `, by way of ${c.trust_lowered_by}`],
      Input: "input" in c && value(c.input),
      Result: "result" in c && value(c.result),
      Error: c.error && failure(c.error),
      Retries: retries.length > 0 && retries.map(retry),
      Notes: c.notes?.map(note),
      Id: h("span.id", c.id),
    }),
    h("div.row", viewer.is() && controls(c), link(url`/audit/${c.id}`, "What led to this")),
  ];
}

async function loadCall(id) {
  const c = await get(url`/v1/calls/${id}`);
  const asked = c.ended_at ? [] : (await get(url`/v1/approvals?status=pending&call=${id}`)).items;
  if (c.attempt === 1 && !c.retry_at) return [c, [], asked];
  // The journal has these only for a worker that keeps one.
  const stream = `${viewer.mesh}.calls-${id.split(/[.~]/)[0]}`;
  const { items } = await get(url`/v1/events?type=parley.call.interrupted.v1&limit=1000&stream=${stream}`);
  return [c, items.filter((e) => e.subject === id && !e.data.asleep), asked];
}

export function call(query, id) {
  const chosen = query.call ?? id;
  const loadTree = () =>
    Promise.all([get(url`/v1/calls/${id}/tree?limit=200&after=${query.after}`), query.after && get(url`/v1/calls/${id}`)]);
  const tree = ([{ items, next }, root]) => [timeline(items, chosen), pager(query, next), cancelOfLeftovers(root || items[0], items)];
  return page(
    "Call",
    "",
    card("", live(loadTree, tree)),
    card(
      "",
      live(() => loadCall(chosen), details),
      output(chosen),
    ),
    card("Journal", journal(query, chosen)),
  );
}

import { get, post, url, viewer } from "../api.js";
import { h } from "../dom.js";
import { action } from "../forms.js";
import { live } from "../live.js";
import { agentLink, badge, card, empty, link, page, pager, table, words } from "../parts.js";
import { when } from "../time.js";

const EXPIRED = "/audit?type=parley.message.expired.v1";

function buttons(letter) {
  const mend = (verb, outcome) => async () => {
    await post(url`/v1/agents/${letter.agent_id}/dead-letters/${verb}`, { event: letter.event });
    return `The dead letter ${letter.event_id} for ${letter.agent_id} ${outcome}.`;
  };
  return h(
    "div.row",
    !letter.hasExpired && action("Send again", mend("retry", "has been sent again")),
    action("Discard", mend("discard", "is discarded"), `Discard this event? It cannot be sent to ${letter.agent_id} again.`),
  );
}

export function deadLetters(query) {
  const cells = {
    Event: (letter) => link(url`/audit/${letter.event}`, letter.event_id),
    Type: (letter) => letter.type,
    For: (letter) => agentLink(letter.agent_id),
    Why: (letter) => words(letter.reason),
    Error: (letter) => letter.error ?? "",
    Parked: (letter) => when(letter.parked_at),
    Expires: (letter) => [letter.hasExpired && [badge("expired"), " "], when(letter.expires_at)],
    "": (letter) => viewer.is() && buttons(letter),
  };
  // A letter expires with time alone, so that is made part of what the view compares.
  const load = async () => {
    const { items, next } = await get(url`/v1/dead-letters?limit=50&after=${query.after}`);
    return { items: items.map((letter) => ({ ...letter, hasExpired: new Date(letter.expires_at) <= Date.now() })), next };
  };
  return page(
    "Dead letters",
    "Events that an agent could not handle, or that its queue would not take. Mend the agent, then send them again.",
    card(
      "",
      live(load, ({ items, next }) => [table(items, cells, empty("Nothing is parked, so there is nothing to do.")), pager(query, next)]),
    ),
    h("p.quiet", "A message that expires before it is parked is not in this list. ", link(EXPIRED, "See all that have expired.")),
  );
}

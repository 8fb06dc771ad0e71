import { post, url, viewer } from "../api.js";
import { h } from "../dom.js";
import { action } from "../forms.js";
import { agentLink, card, empty, link, list, page, words } from "../parts.js";
import { when } from "../time.js";

const EXPIRED = "/audit?type=parley.message.expired.v1";

function buttons(letter) {
  const mend = (verb, outcome) => async () => {
    await post(url`/v1/agents/${letter.agent_id}/dead-letters/${verb}`, { event: letter.event });
    return `The dead letter ${letter.event_id} for ${letter.agent_id} ${outcome}.`;
  };
  return h(
    "div.row",
    action("Send again", mend("retry", "has been sent again")),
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
    Expires: (letter) => when(letter.expires_at),
    "": (letter) => viewer.is() && buttons(letter),
  };
  return page(
    "Dead letters",
    "Events that an agent could not handle, or that its queue would not take. Mend the agent, then send them again.",
    card("", list(query, "/v1/dead-letters", cells, empty("Nothing is parked, so there is nothing to do."))),
    h("p.quiet", "A letter that expires leaves this list without being delivered. ", link(EXPIRED, "See the messages that have expired.")),
  );
}

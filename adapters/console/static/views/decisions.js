import { url } from "../api.js";
import { h } from "../dom.js";
import { field, filters, input } from "../forms.js";
import { agentLink, badge, card, empty, link, list, page, tabs } from "../parts.js";
import { when } from "../time.js";

export const decisionLink = (d) => link(url`/audit/${d.cursor}`, `${d.action.tool}.${d.action.action}`);

export function decisions(query) {
  const { decision = "", agent = "" } = query;
  const cells = {
    Request: decisionLink,
    On: (d) => d.action.resource,
    Agent: (d) => agentLink(d.agent_id),
    Decision: (d) => badge(d.decision),
    Why: (d) => d.reason,
    When: (d) => when(d.decided_at),
  };
  const choices = { "": "All", allow: "Allowed", require_approval: "Put to a person", deny: "Denied" };
  return page(
    "Decisions",
    "What policy has said to each request.",
    card(
      "",
      h("div.toolbar", tabs("decision", decision, choices), filters(field("Agent", input("agent", { value: agent })))),
      list(query, url`/v1/decisions?decision=${decision}&agent=${agent}`, cells, empty("There is no such decision.")),
    ),
  );
}

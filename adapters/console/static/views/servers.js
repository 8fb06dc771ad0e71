import { get, post, remove, SLOW, url, viewer } from "../api.js";
import { h } from "../dom.js";
import { act, action, field, primary, select } from "../forms.js";
import { live } from "../live.js";
import { agentLink, badge, card, empty, facts, link, list, page, value } from "../parts.js";
import { keyed } from "../patch.js";
import { RISKS } from "./tools.js";

const place = (s) => s.url ?? s.command?.join(" ");

function state(s) {
  if (s.quarantined) return badge("quarantined");
  if (s.reported) return badge("reported");
  return badge(s.problem ? "unavailable" : "ok");
}

export function servers(query) {
  const cells = {
    Name: (s) => link(url`/servers/${s.name}`, s.name),
    At: place,
    State: state,
    Tools: (s) => [`${s.pinned} pinned, ${s.new} new `, s.changed > 0 && badge("changed")],
  };
  const none = empty("No MCP server is behind the gateway yet.", "parley servers import FILE");
  return page("Servers", "Agents get only the tools that a person has pinned.", card("", list(query, "/v1/servers", cells, none)));
}

/** The digest makes sure that what is pinned is what was on the page. */
function pinForm(server, tool) {
  const submit = async ({ effect, risk }) => {
    const pin = { name: tool.name, digest: tool.digest, risk, mutates_state: effect !== "reads", idempotent: tool.idempotent };
    if (effect === "require_approval" || effect === "deny") pin.at_least = effect;
    if (effect === "mutates" && tool.at_least) pin.at_least = "allow";
    await post(url`/v1/servers/${server.name}/pin`, { tools: [pin] }, SLOW);
    return `${tool.name} of ${server.name} is pinned, as this page showed it.`;
  };
  const effects = {
    mutates: "It changes something",
    require_approval: "It changes something, and a person approves each call",
    reads: "It only reads",
    ...(tool.at_least === "deny" && { deny: "Each call is denied" }),
  };
  const before = tool.mutates_state === false ? "reads" : tool.at_least;
  return act(
    "row",
    submit,
    field("Effect", select("effect", effects, before ?? "mutates")),
    field("Risk", select("risk", RISKS, tool.risk ?? "medium")),
    primary(`Pin ${tool.name}`),
  );
}

const TONE_OF_LINE = { "+": ".added", "-": ".removed" };
const diff = (text) =>
  h(
    "pre",
    text.split("\n").map((line) => h(`div${TONE_OF_LINE[line[0]] ?? ""}`, line)),
  );

function toolCard(server, tool) {
  const pinned = tool.status === "pinned";
  const unpin = async () => {
    await remove(url`/v1/servers/${server.name}/pin/${tool.name}`);
    return `${tool.name} of ${server.name} is withheld.`;
  };
  return card(
    [h("bdi", tool.name), " ", badge(tool.gone ? "gone" : tool.status)],
    tool.status === "changed" && (tool.diff ? diff(tool.diff) : h("p", "It changed, and has changed back to what was pinned.")),
    facts({
      Description: tool.definition.description && value(tool.definition.description),
      "Its own hint": tool.definition.annotations?.readOnlyHint === true && "It says that it only reads. Parley does not take its word.",
      "Pinned as": pinned && [
        tool.mutates_state ? "It changes something " : "It only reads ",
        badge(tool.risk),
        tool.at_least && badge(tool.at_least),
      ],
    }),
    h("details", { open: tool.status === "new" && "" }, h("summary", "The whole definition"), value(tool.definition)),
    viewer.is() && (pinned || tool.gone ? action(`Withhold ${tool.name}`, unpin) : pinForm(server, tool)),
  );
}

const ORDER = ["changed", "new", "pinned"];

function about(s) {
  const [label, verb] = s.quarantined ? ["End the quarantine", "restore"] : ["Quarantine", "quarantine"];
  const move = async () => {
    await post(url`/v1/servers/${s.name}/${verb}`);
    return `${s.name} is ${s.quarantined ? "out of" : "in"} quarantine.`;
  };
  return [
    facts({
      At: place(s),
      State: [state(s), " ", s.problem],
      Protocol: s.protocol,
      Agents: s.agents?.map((id) => [agentLink(id), " "]),
      Capabilities: s.capabilities?.join(", "),
      Trust: s.trust,
      Secrets: s.secrets?.join(", "),
    }),
    viewer.is() && action(label, move),
  ];
}

const toolCards = (s) =>
  s.tools
    .toSorted((a, b) => ORDER.indexOf(a.status) - ORDER.indexOf(b.status))
    .map((tool) => keyed(`${tool.name} ${tool.digest} ${tool.status}`, toolCard(s, tool)));

// The tools are loaded once, so that a definition does not change while a person is reading it.
export const server = (_, name) =>
  page(
    name,
    "",
    card(
      "",
      live(() => get(url`/v1/servers/${name}?recorded=true`), about),
    ),
    live(() => get(url`/v1/servers/${name}`, SLOW), toolCards, { once: true }),
  );

import { get, post, request, url, viewer } from "../api.js";
import { h } from "../dom.js";
import { live, refresh } from "../live.js";
import { action, agentLink, badge, button, card, empty, facts, field, form, link, page, pager, table, value } from "../parts.js";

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
  return page(
    "Servers",
    "Agents get only the tools that a person has pinned.",
    card(
      "",
      live(
        () => get(url`/v1/servers?limit=50&after=${query.after}`),
        ({ items, next }) => [table(items, cells, none), pager(query, next)],
      ),
    ),
  );
}

function select(name, current, choices) {
  const option = ([given, label]) => h("option", { value: given, selected: given === current && "" }, label);
  return h("select", { name }, Object.entries(choices).map(option));
}

/** The digest makes sure that what is pinned is what was on the page. */
function pinForm(server, tool) {
  const submit = async ({ effect, risk }) => {
    const pin = { name: tool.name, digest: tool.digest, risk, mutates_state: effect !== "reads", idempotent: tool.idempotent };
    if (effect === "approval") pin.at_least = "require_approval";
    if (effect === "mutates" && tool.at_least) pin.at_least = "allow";
    await post(url`/v1/servers/${server.name}/pin`, { tools: [pin] });
    refresh();
  };
  const effects = {
    mutates: "It changes something",
    approval: "It changes something, and a person approves each call",
    reads: "It only reads",
  };
  const before = tool.mutates_state === false ? "reads" : tool.at_least && "approval";
  return form(
    "row",
    submit,
    field("Effect", select("effect", before ?? "mutates", effects)),
    field("Risk", select("risk", tool.risk ?? "medium", { low: "Low", medium: "Medium", high: "High", critical: "Critical" })),
    button(`Pin ${tool.name}`, { class: "primary" }),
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
  const unpin = () => request("DELETE", url`/v1/servers/${server.name}/pin/${tool.name}`);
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

function details(s) {
  const [label, verb] = s.quarantined ? ["End the quarantine", "restore"] : ["Quarantine", "quarantine"];
  const tools = s.tools.toSorted((a, b) => ORDER.indexOf(a.status) - ORDER.indexOf(b.status));
  return [
    card(
      "",
      facts({
        At: place(s),
        State: [state(s), " ", s.problem],
        Protocol: s.protocol,
        Agents: s.agents?.map((id) => [agentLink(id), " "]),
        Capabilities: s.capabilities?.join(", "),
        Trust: s.trust,
        Secrets: s.secrets?.join(", "),
      }),
      viewer.is() && action(label, () => post(url`/v1/servers/${s.name}/${verb}`)),
    ),
    tools.map((tool) => toolCard(s, tool)),
  ];
}

// It is loaded once, so that a definition does not change while a person is reading it.
export const server = (_, name) =>
  page(
    name,
    "",
    live(() => get(url`/v1/servers/${name}`), details, { once: true }),
  );

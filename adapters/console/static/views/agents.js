import { get, post, put, url, viewer } from "../api.js";
import { flows } from "../charts.js";
import { h } from "../dom.js";
import { act, action, button, field, filters, input, select, textarea } from "../forms.js";
import { stringify, typed } from "../json.js";
import { live } from "../live.js";
import { actor, agentLink, badge, callPath, card, count, empty, facts, go, here, link, list, page, pager, table, tabs } from "../parts.js";
import { keyed } from "../patch.js";
import { when } from "../time.js";
import { schemaEditor } from "./editor.js";

const status = (a) => [badge(a.status), a.frozen && [" ", badge("frozen")]];
const tags = (names) =>
  h(
    "span.tags",
    names.map((name) => link(url`/agents?capability=${name}`, name)),
  );

/** Agents are listed in order of id, so those that begin with some text follow this cursor. */
const justBefore = (text) => `${text.slice(0, -1)}${String.fromCharCode(text.charCodeAt(text.length - 1) - 1)}~`;

export function agents(query) {
  const { id = "", capability, status: wanted = "" } = query;
  const after = query.after ?? (id && justBefore(id));
  const matching = ({ items, next }) => {
    const found = items.filter((a) => a.id.startsWith(id));
    const none =
      id || capability || wanted
        ? empty("No agent matches. Clear the search to see them all.")
        : empty("No agent has registered yet. Write one with:", "parley init hello");
    const cells = {
      Agent: (a) => agentLink(a.id),
      Status: status,
      Capabilities: (a) => tags(a.capabilities),
      Functions: (a) => a.functions.length,
      "Last seen": (a) => when(a.last_seen),
    };
    return [table(found, cells, none), pager(query, found.length === items.length && next)];
  };
  const capabilities = {
    Capability: (c) => link(here({ capability: c.name, after: "" }), c.name),
    Online: (c) => `${count(c.online)} of ${count(c.holders)}`,
    "Single holder": (c) => c.sole_holder && agentLink(c.sole_holder),
  };
  const talk = ({ links }) => (links.length ? flows(links) : empty("Calls and messages will show here."));
  return page(
    "Agents",
    "",
    card(
      "",
      h(
        "div.toolbar",
        tabs("status", wanted, { "": "All", online: "Online", offline: "Offline" }),
        filters(field("Id begins with", input("id", { value: id })), field("Capability", input("capability", { value: capability }))),
      ),
      live(() => get(url`/v1/agents?limit=25&status=${wanted}&capability=${capability}&after=${after}`), matching),
    ),
    h(
      "div.split.even",
      card("Capabilities", list(query, "/v1/capabilities", capabilities, empty("No agent declares a capability."), "capabilities")),
      viewer.is("auditor", "analyst") &&
        card(
          "Who talks to whom",
          live(() => get("/v1/activity"), talk),
        ),
    ),
  );
}

/** Gives a field for each member of an object's schema, or else one for any JSON. */
function tryForm(target, schema) {
  const whole = textarea("input", stringify(schema?.type === "string" ? "" : {}), { rows: 2 });
  const hasMembers = Object.keys(schema?.properties ?? {}).length > 0;
  const editor = hasMembers
    ? schemaEditor(schema)
    : { fields: field("Input, as JSON", whole), read: () => typed("The input", whole.value) };
  const submit = async () => {
    const { id } = await post("/v1/calls", { target, input: editor.read() });
    go(callPath(id));
    return ["You called ", link(callPath(id), target), "."];
  };
  return keyed(stringify(schema ?? {}), act("row", submit, editor.fields, button("Call", { "aria-label": `Call ${target}` })));
}

export function freezeSwitch({ id, frozen }) {
  const move = (verb, outcome) => async () => {
    await post(url`/v1/agents/${id}/${verb}`);
    return `${id} is ${outcome}.`;
  };
  if (frozen) return action("Unfreeze", move("unfreeze", "no longer frozen"));
  return action("Freeze", move("freeze", "frozen"), `Shut ${id} out until it is unfrozen?`);
}

function standing({ id, role = "", tier = "low" }, path) {
  const grant = async (given) => {
    await put(`${path}/role`, { role: given.role || undefined });
    return `${id} has ${given.role ? `the role ${given.role}` : "no role"}.`;
  };
  const rank = async (given) => {
    await put(`${path}/tier`, given);
    return `${id} is in the tier ${given.tier}.`;
  };
  const revoke = async () => {
    await post(`${path}/revoke`);
    go("/agents");
    return `${id} is revoked.`;
  };
  const roles = { "": "None", analyst: "analyst", auditor: "auditor" };
  return h(
    "details",
    h("summary", "Change its standing"),
    h(
      "div.stack",
      keyed(role, act("row", grant, field("Role", select("role", roles, role)), button("Set the role"))),
      keyed(tier, act("row", rank, field("Risk tier", select("tier", ["low", "medium", "high"], tier)), button("Set the tier"))),
      action("Revoke for good", revoke, `Revoke ${id}? Its id can never be used again.`),
    ),
  );
}

function tokens(query, path) {
  const revoke = (token) => async () => {
    await post(path + url`/tokens/${token.id}/revoke`);
    return `The token ${token.id} of ${token.agent_id} is revoked.`;
  };
  const cells = {
    Token: (token) => h("span.id", token.id),
    "Issued by": (token) => actor(token.issued_by),
    Issued: (token) => when(token.issued_at),
    "": (token) => (token.revoked_at ? badge("revoked") : action("Revoke", revoke(token), "Revoke this token? What uses it is shut out.")),
  };
  return list(query, `${path}/tokens`, cells, empty("It has none."));
}

export function agent(query, id) {
  const path = url`/v1/agents/${id}`;
  const depth = ({ count: waiting, more }) => (waiting ? `${count(waiting)}${more ? " or more" : ""} waiting` : "Empty");
  const about = ([a, inbox]) => [
    facts({
      Status: status(a),
      "Last seen": when(a.last_seen),
      Capabilities: a.capabilities.length > 0 && tags(a.capabilities),
      Transport: a.transport,
      Inbox: inbox && (a.transport === "amqp" ? "Its queue is in RabbitMQ" : depth(inbox)),
      Role: a.role,
      "Risk tier": a.tier,
      "Belongs to": a.owner && actor(a.owner),
    }),
    h(
      "div.row",
      viewer.is() && freezeSwitch(a),
      viewer.is("auditor") && [
        link(url`/calls?agent=${id}`, "Its calls"),
        link(url`/decisions?agent=${id}`, "Its decisions"),
        link(url`/memory?scope=${`agent:${id}`}`, "Its memory"),
      ],
    ),
    viewer.is() && standing(a, path),
  ];
  const one = (f) =>
    keyed(
      f.name,
      h(
        "div.entry",
        h("h3", f.name, " ", badge(f.kind)),
        f.description && h("p.quiet", f.description),
        viewer.is() && tryForm(`${id}.${f.name}`, f.input_schema),
      ),
    );
  return page(
    id,
    "",
    card(
      "",
      live(() => Promise.all([get(path), viewer.is("auditor") && get(`${path}/inbox/depth`)]), about),
    ),
    card(
      "Functions",
      live(
        async () => (await get(path)).functions,
        (all) => (all.length ? all.map(one) : empty("It declares none, and only takes messages.")),
      ),
    ),
    viewer.is() && card("Tokens", tokens(query, path)),
  );
}

import { get, post, url, viewer } from "../api.js";
import { flows } from "../charts.js";
import { h } from "../dom.js";
import { stringify, typed } from "../json.js";
import { live } from "../live.js";
import {
  action,
  agentLink,
  badge,
  button,
  card,
  count,
  empty,
  facts,
  field,
  filters,
  form,
  go,
  here,
  input,
  link,
  page,
  pager,
  table,
  tabs,
  textarea,
  when,
} from "../parts.js";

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
  const list = ({ items, next }) => {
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
  const capabilities = ({ items, next }) => [
    table(
      items,
      {
        Capability: (c) => link(here({ capability: c.name, after: "" }), c.name),
        Online: (c) => `${count(c.online)} of ${count(c.holders)}`,
        "Single holder": (c) => c.sole_holder && agentLink(c.sole_holder),
      },
      empty("No agent declares a capability."),
    ),
    next && h("p.quiet", "These are the first 50. Search for any other above."),
  ];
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
      live(() => get(url`/v1/agents?limit=25&status=${wanted}&capability=${capability}&after=${after}`), list),
    ),
    h(
      "div.split.even",
      card(
        "Capabilities",
        live(() => get("/v1/capabilities?limit=50"), capabilities),
      ),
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
  const members = Object.entries(schema?.properties ?? {});
  const isText = (member) => member.type === "string";
  const read = (given) => {
    if (members.length === 0) return typed("The input", given.input);
    const filled = members.filter(([name]) => given[name] !== "");
    return Object.fromEntries(filled.map(([name, member]) => [name, isText(member) ? given[name] : typed(name, given[name])]));
  };
  const submit = async (given) => go(url`/calls/${(await post("/v1/calls", { target, input: read(given) })).id}`);
  const fields = members.map(([name, member]) =>
    field(name, input(name, { placeholder: String(member.type ?? "JSON"), required: schema.required?.includes(name) })),
  );
  const whole = field("Input, as JSON", textarea("input", stringify(schema?.type === "string" ? "" : {}), { rows: 2 }));
  return form("row", submit, members.length ? fields : whole, button("Call"));
}

export function agent(_, id) {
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
    }),
    h(
      "div.row",
      viewer.is() &&
        (a.frozen
          ? action("Unfreeze", () => post(`${path}/unfreeze`))
          : action("Freeze", () => post(`${path}/freeze`), `Shut ${id} out until it is unfrozen?`)),
      viewer.is("auditor") && link(url`/calls?agent=${id}`, "Its calls"),
    ),
  ];
  const one = (f) =>
    h(
      "div.entry",
      h("h3", f.name, " ", badge(f.kind)),
      f.description && h("p.quiet", f.description),
      viewer.is() && tryForm(`${id}.${f.name}`, f.input_schema),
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
  );
}

// The pieces that views are made of.

import { get, url, viewer } from "./api.js";
import { h } from "./dom.js";
import { isObject, stringify } from "./json.js";
import { live, refresh } from "./live.js";
import { nameOf } from "./names.js";
import { keyed } from "./patch.js";

const TONES = {
  good: "online succeeded approved consumed allow ok healthy active dispatched closed pinned done",
  busy: "running queued begun searching erasing purging installing starting stopping",
  warn: "waiting pending require_approval paused degraded frozen open incident in_doubt diverged new awaiting_scavenge restarting held",
  bad: "failed timed_out rejected deny denied critical unavailable high alert parked changed quarantined unresponsive revoked disabled",
};

export const words = (name) => name.replaceAll("_", " ");
export const count = (number) => Number(number).toLocaleString("en");
export const plural = (number, noun) => (number === 1 ? noun : `${noun}s`);
export const counted = (number, noun) => `${count(number)} ${plural(number, noun)}`;

export function badge(status) {
  const tone = Object.keys(TONES).find((name) => TONES[name].split(" ").includes(status));
  return h(`span.badge.${tone ?? "plain"}`, words(status));
}

export const link = (path, ...text) => h("a", { href: `#${path}` }, text);
export const agentLink = (id) => link(url`/agents/${id}`, id);

/** A link for those who may follow it, and its text for the others. */
export const auditorsLink = (path, ...text) => (viewer.is("auditor") ? link(path, text) : text);

/** Opens a call within its whole tree. */
export const callPath = (id) => url`/calls/${id.split(".")[0]}?call=${id}`;

export function actor(name) {
  const [kind, id] = name.split(/:(.*)/);
  if (kind === "agent") return agentLink(id);
  return kind === "trigger" ? auditorsLink(url`/triggers/${id}`, "a trigger") : h("bdi", { title: name }, nameOf(name));
}

export function page(title, lead, ...content) {
  document.title = `${title} · Parley`;
  return h("div.stack", h("div", h("h1", title), lead && h("p.quiet", lead)), content);
}

export const card = (title, ...content) => h("section.card", title && h("h2", title), content);
export const empty = (text, command) => h("div.empty", h("p", text), command && h("code", command));

const pair = (name, term, detail) => [keyed(name, h("dt", term)), keyed(name, h("dd", detail))];

/** Lists the pairs whose values are there. */
export function facts(pairs) {
  const given = Object.entries(pairs).filter(([, shown]) => shown || shown === 0);
  return h(
    "dl",
    given.map(([name, shown]) => pair(name, name, shown)),
  );
}

/** An item without an id or a name is known by all that it holds. */
const identityOf = (item) => item.id ?? item.name ?? stringify(item);

/** columns maps each heading to the function that gives its cell, and "" is for buttons. On a phone each row becomes a card. */
export function table(items, columns, otherwise) {
  if (items.length === 0) return otherwise;
  const heading = (name) => h("th", { scope: "col" }, name || h("span.unseen", "Actions"));
  const cells = (item) => Object.entries(columns).map(([name, cell]) => h("td", { "data-label": name }, h("div", cell(item))));
  return h(
    "table.rows",
    h("thead", h("tr", Object.keys(columns).map(heading))),
    h(
      "tbody",
      items.map((item) => keyed(identityOf(item), h("tr", cells(item)))),
    ),
  );
}

/** Lays any JSON out to be read. Text has quotes, so that "5" cannot pass for 5. */
export function value(data) {
  if (typeof data === "string") return h("bdi.text", data);
  const entries = isObject(data) || Array.isArray(data) ? Object.entries(data) : [];
  if (entries.length === 0) return h("span.literal", stringify(data));
  if (Array.isArray(data))
    return h(
      "ol.value",
      data.map((item) => h("li", value(item))),
    );
  return h(
    "dl.value",
    entries.map(([name, member]) => pair(name, h("bdi", name), value(member))),
  );
}

const BRIEF = 120;

/** Any JSON on one line, which says so if it is cut. */
export function brief(data) {
  const text = stringify(data);
  return h("code.brief", h("bdi", text.length > BRIEF ? `${text.slice(0, BRIEF).toWellFormed()}…` : text));
}

/** Returns the address of this view with some parameters changed. */
export function here(changes) {
  const [path, search] = location.hash.slice(1).split("?");
  const query = new URLSearchParams(search);
  for (const [name, given] of Object.entries(changes)) {
    if (given) query.set(name, given);
    else query.delete(name);
  }
  return `${path || "/"}${query.size ? "?" : ""}${query}`;
}

export function go(path) {
  if (location.hash === `#${path}`) refresh();
  location.hash = path;
}

/** cursor is the address's parameter, which differs for each list of a view. */
export function pager(query, next, cursor = "after") {
  const first = query[cursor] && link(here({ [cursor]: "" }), "First page");
  const more = next && [h("span.quiet", "There are more."), link(here({ [cursor]: next }), "Next page")];
  return (first || more) && h("p.row", more, first);
}

/** A live table of one page of a route, with the way to the others. */
export function list(query, path, columns, otherwise, cursor = "after") {
  return live(
    () => get(`${path}${path.includes("?") ? "&" : "?"}${url`limit=50&after=${query[cursor]}`}`),
    ({ items, next }) => [table(items, columns, otherwise), pager(query, next, cursor)],
  );
}

export function tabs(name, current, choices) {
  const tab = ([given, label]) => h("a", { href: `#${here({ [name]: given, after: "" })}`, "aria-current": given === current }, label);
  return h("nav.tabs", { "aria-label": name }, Object.entries(choices).map(tab));
}

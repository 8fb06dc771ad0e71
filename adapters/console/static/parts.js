// The pieces that views are made of.

import { url, viewer } from "./api.js";
import { fill, h } from "./dom.js";
import { isObject, stringify } from "./json.js";
import { problem, refresh } from "./live.js";

const TONES = {
  good: "online succeeded approved consumed allow ok healthy active dispatched closed pinned done",
  busy: "running queued begun searching erasing purging installing starting stopping",
  warn: "waiting pending require_approval paused degraded frozen open incident in_doubt diverged new awaiting_scavenge restarting",
  bad: "failed timed_out rejected deny denied critical unavailable high alert parked changed quarantined unresponsive",
};

export const words = (name) => name.replaceAll("_", " ");
export const count = (number) => Number(number).toLocaleString("en");
export const plural = (number, noun) => (number === 1 ? noun : `${noun}s`);

export function badge(status) {
  const tone = Object.keys(TONES).find((name) => TONES[name].split(" ").includes(status));
  return h(`span.badge.${tone ?? "plain"}`, words(status));
}

/** The form for an answer, if the viewer may give one. Groups bind admins too. */
export function forApprovers(groups, answerForm) {
  if (!viewer.is("approver")) return false;
  const lacking = (groups ?? []).filter((group) => !viewer.groups.includes(group));
  if (lacking.length === 0) return answerForm();
  return empty(`You cannot answer this: ${viewer.identity ? "you are" : "your key is"} not in the group ${lacking.join(" or ")}.`);
}

function span(milliseconds) {
  const seconds = Math.round(Math.abs(milliseconds) / 1000);
  const units = Object.entries({ d: 86400, h: 3600, min: 60, s: 1 });
  const [unit, size] = units.find(([, length]) => seconds >= 2 * length) ?? ["s", 1];
  return `${Math.floor(seconds / size)} ${unit}`;
}

function relative(at) {
  const ahead = new Date(at) - Date.now();
  return ahead > 1000 ? `in ${span(ahead)}` : `${span(ahead)} ago`;
}

export const when = (at) => at && h("time", { datetime: at, title: new Date(at).toString() }, relative(at));
export const clock = (at) => h("span.nowrap", new Date(at).toLocaleString("sv"));

setInterval(() => {
  for (const time of document.querySelectorAll("time")) time.textContent = relative(time.dateTime);
}, 1000);

export const link = (path, ...text) => h("a", { href: `#${path}` }, text);
export const agentLink = (id) => link(url`/agents/${id}`, id);

export function actor(name) {
  const [kind, id] = name.split(/:(.*)/);
  if (kind === "agent") return agentLink(id);
  return kind === "trigger" ? link(url`/triggers/${id}`, "a trigger") : (viewer.keys.get(id) ?? h("span.id", name));
}

export function page(title, lead, ...content) {
  document.title = `${title} · Parley`;
  return h("div.stack", h("div", h("h1", title), lead && h("p.quiet", lead)), content);
}

export const card = (title, ...content) => h("section.card", title && h("h2", title), content);
export const empty = (text, command) => h("div.empty", h("p", text), command && h("code", command));

/** Lists the pairs whose values are there. */
export function facts(pairs) {
  const given = Object.entries(pairs).filter(([, shown]) => shown || shown === 0);
  return h(
    "dl",
    given.map(([name, shown]) => [h("dt", name), h("dd", shown)]),
  );
}

/** columns maps each heading to the function that gives its cell. On a phone each row becomes a card. */
export function table(items, columns, otherwise) {
  if (items.length === 0) return otherwise;
  const cells = (item) => Object.entries(columns).map(([name, cell]) => h("td", { "data-label": name }, h("div", cell(item))));
  return h(
    "table.rows",
    h(
      "thead",
      h(
        "tr",
        Object.keys(columns).map((name) => h("th", { scope: "col" }, name)),
      ),
    ),
    h(
      "tbody",
      items.map((item) => h("tr", cells(item))),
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
    entries.map(([name, member]) => [h("dt", h("bdi", name)), h("dd", value(member))]),
  );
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

export function pager(query, next) {
  const first = query.after && link(here({ after: "" }), "First page");
  return (first || next) && h("p.row", first, next && link(here({ after: next }), "Next page"));
}

export function tabs(name, current, choices) {
  const tab = ([given, label]) => h("a", { href: `#${here({ [name]: given, after: "" })}`, "aria-current": given === current }, label);
  return h("nav.tabs", { "aria-label": name }, Object.entries(choices).map(tab));
}

export const field = (label, control) => h("label", h("span", label), control);
export const input = (name, attributes = {}) => h("input", { name, autocomplete: "off", ...attributes });
export const button = (label, attributes = {}) => h("button", attributes, label);

export function textarea(name, text, attributes = {}) {
  const control = h("textarea", { name, spellcheck: "false", ...attributes });
  control.value = text;
  return control;
}

/** submit gets the fields and the pressed button's value. What it returns or throws shows below the form. */
export function form(spec, submit, ...content) {
  const outcome = h("div.outcome", { "aria-live": "polite" });
  async function onsubmit(event) {
    event.preventDefault();
    if (element.ariaBusy) return;
    element.ariaBusy = "true";
    try {
      fill(outcome, await submit(Object.fromEntries(new FormData(element)), event.submitter?.value));
    } catch (error) {
      fill(outcome, problem(error));
    }
    element.ariaBusy = null;
  }
  const element = h(`form.${spec}`, { onsubmit }, content, outcome);
  return element;
}

export const filters = (...fields) => form("row", (given) => go(here({ ...given, after: "" })), fields, button("Search"));

/** A button that changes something, after a question if one is given. */
export function action(label, run, question) {
  async function submit() {
    if (question && !confirm(question)) return;
    await run();
    refresh();
    return h("small", "Done.");
  }
  return form("row", submit, button(label));
}

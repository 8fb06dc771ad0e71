import { get, put, remove, request, url, viewer } from "../api.js";
import { h } from "../dom.js";
import { act, action, button, checkbox, field, filters, input, primary, select, textarea } from "../forms.js";
import { stringify, typed } from "../json.js";
import { live } from "../live.js";
import { actor, badge, brief, card, empty, facts, go, here, link, list, page, value, words } from "../parts.js";
import { keyed } from "../patch.js";
import { clock, when } from "../time.js";

const TRUSTS = [
  "trusted_internal_signed",
  "trusted_internal_unsigned",
  "unknown",
  "semi_trusted_customer",
  "untrusted_external",
  "malicious_suspected",
];

function held(entry, show) {
  if (entry.deleted) return badge("deleted");
  return entry.erased ? badge("erased") : show(entry.value ?? null);
}

/** Each change names the version on the page, so that it undoes nothing that an agent has written since. */
function controls(entry, path) {
  const { key, version: if_version, embedding, metadata, read_only } = entry;
  const change = async ({ json }) => {
    await put(path, { value: typed("The value", json), if_version, embedding, metadata, read_only, trust: entry.trust });
    return `${key} is set.`;
  };
  const label = async ({ trust, locked }) => {
    await request("PATCH", path, { trust, read_only: Boolean(locked), if_version });
    return `${key} is relabelled.`;
  };
  const end = async () => {
    await remove(path + url`?if_version=${if_version}`);
    go(here({ key: "" }));
    return `${key} is deleted. Its history is kept.`;
  };
  return [
    act("stack", change, field("Value, as JSON", textarea("json", stringify(entry.value ?? null), { rows: 3 })), h("p", button("Save"))),
    act("row", label, field("Trust", select("trust", TRUSTS, entry.trust)), checkbox("Read-only", "locked", read_only), button("Relabel")),
    action("Delete", end, `Delete ${key}?`),
  ].map((form) => keyed(if_version, form));
}

function entryPage(query, path) {
  const about = (entry) => [
    facts({
      Value: held(entry, value),
      Metadata: entry.metadata && value(entry.metadata),
      Trust: [words(entry.trust ?? ""), entry.read_only && ", read-only"],
      Written: [actor(entry.updated_by), ", ", clock(entry.updated_at)],
    }),
    viewer.is() && controls(entry, path),
  ];
  const versions = {
    Version: (entry) => entry.version,
    Value: (entry) => held(entry, brief),
    By: (entry) => actor(entry.updated_by),
    When: (entry) => clock(entry.updated_at),
  };
  return page(
    query.key,
    link(here({ key: "", version: "" }), `In the scope ${query.scope ?? "global"}`),
    card(
      "",
      live(() => get(path), about),
    ),
    card("History", list(query, `${path}/history`, versions, empty("It has none."), "version")),
  );
}

export function memory(query) {
  const { scope = "global", prefix = "", key } = query;
  const keys = url`/v1/memory/${scope}/keys`;
  if (key) return entryPage(query, keys + url`/${key}`);
  const cells = {
    Key: (entry) => link(here({ key: entry.key }), entry.key),
    Value: (entry) => held(entry, brief),
    Trust: (entry) => words(entry.trust ?? ""),
    By: (entry) => actor(entry.updated_by),
    Written: (entry) => when(entry.updated_at),
  };
  const add = async (given) => {
    await put(keys + url`/${given.key}`, { value: typed("The value", given.json), if_version: 0 });
    return `${given.key} is set in ${scope}.`;
  };
  const fields = [field("Key", input("key", { required: "" })), field("Value, as JSON", input("json", { required: "" }))];
  return page(
    "Memory",
    "The values that agents share. A scope is global, agent:ID, tree:CALL or session:NAME.",
    card(
      "",
      filters(field("Scope", input("scope", { value: scope })), field("Key begins with", input("prefix", { value: prefix }))),
      list(query, keys + url`?prefix=${prefix}`, cells, empty("There is no such key in this scope.")),
    ),
    viewer.is() && card("New key", act("row", add, fields, primary("Add it"))),
  );
}

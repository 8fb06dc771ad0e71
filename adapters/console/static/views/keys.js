import { post, url, viewer } from "../api.js";
import { h } from "../dom.js";
import { act, button, checkbox, copyable, field, input, listOf, primary, select } from "../forms.js";
import { actor, badge, card, counted, empty, facts, link, list, page } from "../parts.js";
import { when } from "../time.js";

const ROLES = ["approver", "auditor", "analyst", "enroller", "admin"];

function revocation(key) {
  const submit = async ({ leaked }) => {
    const own = `key:${key.id}` === viewer.actor ? " It is your own, so you will be signed out." : "";
    if (!confirm(`Revoke ${key.name} for good?${own}`)) return;
    const left = await post(url`/v1/keys/${key.id}/revoke`, { keys: Boolean(leaked), tokens: Boolean(leaked) });
    const rest = `${counted(left.active_keys ?? 0, "key")} and ${counted(left.active_tokens ?? 0, "token")}`;
    return `${key.name} is revoked. Of what it made, ${rest} still work.`;
  };
  return act("row", submit, checkbox("With all that it made", "leaked"), button("Revoke", { "aria-label": `Revoke ${key.name}` }));
}

function creator() {
  const submit = async ({ name, role, groups, ttl }) => {
    const key = await post("/v1/keys", { name, role, groups: listOf(groups), ttl: ttl.trim() || undefined });
    return facts({ "You created": `${key.name}, ${key.role}`, Token: [copyable(key.token), h("small", "It is not shown again.")] });
  };
  return act(
    "row",
    submit,
    field("Name", input("name", { required: "" })),
    field("Role", select("role", ROLES)),
    field("Approver groups", input("groups")),
    field("Lasts for", input("ttl", { placeholder: "for ever, or 720h" })),
    primary("Create"),
  );
}

export function keys(query) {
  const cells = {
    Name: (key) => [h("bdi", key.name), h("div.id", link(url`/audit?contains=${`key:${key.id}`}`, key.id))],
    Role: (key) => key.role,
    Groups: (key) => key.groups?.join(", "),
    From: (key) => (key.identity ? `Sign-on at ${key.identity.issuer}` : actor(key.issued_by)),
    Status: (key) => badge(key.status),
    Ends: (key) => when(key.revoked_at ?? key.expires_at),
    "": (key) => viewer.is() && key.status === "active" && revocation(key),
  };
  return page(
    "Keys and people",
    "Whoever is not an agent has a key. A person who signs on gets one by themselves.",
    card("", list(query, "/v1/keys", cells, empty("There is no key yet."))),
    viewer.is() && card("New key", creator()),
  );
}

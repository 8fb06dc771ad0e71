import { put, remove, url, viewer } from "../api.js";
import { h } from "../dom.js";
import { act, action, copyable, field, input, listOf, primary, select } from "../forms.js";
import { badge, card, empty, list, page } from "../parts.js";

function approversOf(text) {
  const pairs = listOf(text).map((pair) => pair.split("="));
  if (pairs.some((pair) => pair.length !== 2)) throw new Error("Write each approver as a Slack user id, an = and the id of a key.");
  return Object.fromEntries(pairs);
}

function setter() {
  const submit = async ({ name, types, approvers, ...settings }) => {
    const channel = await put(url`/v1/channels/${name.trim()}`, {
      ...settings,
      event_types: listOf(types),
      approvers: approversOf(approvers),
    });
    return [`The channel ${channel.name} is set. `, channel.callback_url && ["Give it this address:", copyable(channel.callback_url)]];
  };
  return act(
    "row",
    submit,
    field("Name", input("name", { required: "" })),
    field("Kind", select("kind", ["webhook", "slack", "aegis"])),
    field("URL", input("url", { type: "url", required: "" })),
    field("Signing secret", input("secret", { type: "password", required: "" })),
    field("Event types", input("types", { placeholder: "all that need a person" })),
    field("Only for the group", input("approver_group")),
    field("Approvers, for Slack", input("approvers", { placeholder: "U024BE7LH=KEY_ID" })),
    primary("Set the channel"),
  );
}

export function channels(query) {
  const end = (name) => async () => {
    await remove(url`/v1/channels/${name}`);
    return `The channel ${name} is removed.`;
  };
  const cells = {
    Channel: (c) => c.name,
    Kind: (c) => c.kind,
    To: (c) => c.host,
    "Is told of": (c) => [c.event_types?.join(", ") || "All", c.approver_group && h("div", `for ${c.approver_group}`)],
    Status: (c) => badge(c.disabled ? "disabled" : "active"),
    "": (c) => viewer.is() && action("Remove", end(c.name), `Remove the channel ${c.name}?`),
  };
  return page(
    "Channels",
    "Where people are told that something needs them.",
    card("", list(query, "/v1/channels", cells, empty("No channel is set, so nobody is told unless they look."))),
    viewer.is() && card("Set a channel", setter()),
  );
}

import { put, remove, url, viewer } from "../api.js";
import { act, action, field, input, primary } from "../forms.js";
import { actor, card, empty, list, page } from "../parts.js";
import { when } from "../time.js";

async function set({ name, value }) {
  await put(url`/v1/secrets/${name.trim()}`, { value });
  return `The secret ${name} is set.`;
}

export function secrets(query) {
  const end = (name) => async () => {
    await remove(url`/v1/secrets/${name}`);
    return `The secret ${name} is removed.`;
  };
  const cells = {
    Name: (s) => s.name,
    "Set by": (s) => actor(s.set_by),
    Set: (s) => when(s.set_at),
    "": (s) => viewer.is() && action("Remove", end(s.name), `Remove the secret ${s.name}? Its value cannot be had back.`),
  };
  const fields = [field("Name", input("name", { required: "" })), field("Value", input("value", { type: "password", required: "" }))];
  return page(
    "Secrets",
    "Parley gives these to servers and packages, and shows them to nobody.",
    card("", list(query, "/v1/secrets", cells, empty("There is no secret yet."))),
    viewer.is() && card("Set a secret", act("row", set, fields, primary("Set the secret"))),
  );
}

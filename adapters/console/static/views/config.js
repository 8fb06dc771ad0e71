// The set-up as one file.

import { get, post, SLOW, viewer } from "../api.js";
import { download, fill, h } from "../dom.js";
import { act, button, checkbox, field, primary, textarea } from "../forms.js";
import { live } from "../live.js";
import { badge, card, counted, page } from "../parts.js";
import { keyed } from "../patch.js";

function difference({ path, kind, diff, warning }) {
  const detail = kind === "keep" ? h("p.quiet", "Only the mesh has it.") : h("pre", { tabindex: 0 }, diff || "A sealed value differs.");
  return h("div.entry", h("h3", badge(kind), " ", h("bdi", path)), detail, warning && h("p.problem", `Warning: ${warning}.`));
}

const isChange = (d) => d.kind !== "keep";

function outcome(differences) {
  const made = differences.filter((d) => isChange(d) && !d.problem).map((d) => d.path);
  const failed = differences.filter((d) => d.problem).map((d) => h("p.problem", `${d.path} was not applied: ${d.problem}`));
  return [made.length > 0 ? `You applied ${counted(made.length, "change")}: ${made.join(", ")}.` : "Nothing has changed.", failed];
}

function editor(exported) {
  const compared = h("div.stack", { "aria-live": "polite" });
  const submit = async ({ source, prune }, verb) => {
    const file = { source, prune: Boolean(prune) };
    // An edit of an older export would undo what others have done since.
    if ((await get("/v1/config")).source !== exported)
      throw new Error("The set-up has changed since you began. Carry your edit over to the newer one.");
    const { differences } = await post("/v1/config/diff", file);
    fill(compared, differences.length > 0 ? differences.map(difference) : h("p.done", "The mesh matches this."));
    const changes = differences.filter(isChange).map((d) => `${d.kind} ${d.path}${d.warning ? ` (${d.warning})` : ""}`);
    if (verb !== "apply" || changes.length === 0 || !confirm(`Apply this?\n\n${changes.join("\n")}`)) return;
    const applied = await post("/v1/config/apply", file, SLOW);
    fill(compared);
    return outcome(applied.differences);
  };
  // A comparison must not stand under a file that it is not of.
  const source = textarea("source", exported, { rows: 24, required: "", oninput: () => void fill(compared) });
  return act(
    "stack",
    submit,
    field("The set-up, as YAML", source),
    checkbox("Remove what only the mesh has", "prune"),
    h("div.row", button("Compare", { value: "diff" }), primary("Apply", { value: "apply" })),
    compared,
  );
}

export function config() {
  const render = ({ source, sealed }) => [
    h("p", button("Download", { onclick: () => download("mesh.yaml", new Blob([source])) })),
    sealed.length > 0 && h("p.quiet", `These stay sealed in this mesh, so another cannot take them: ${sealed.join(", ")}.`),
    viewer.is() ? keyed(source, editor(source)) : h("pre", { tabindex: 0 }, source),
  ];
  return page(
    "Set-up",
    "Policies, tools, servers, triggers, channels, budgets and retention, as one file with no secret in it.",
    card(
      "",
      live(() => get("/v1/config"), render),
    ),
  );
}

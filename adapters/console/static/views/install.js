import { post, put, SLOW, url } from "../api.js";
import { h } from "../dom.js";
import { act, field, input, primary } from "../forms.js";
import { live, problem } from "../live.js";
import { card, facts, go, page } from "../parts.js";
import { keyed } from "../patch.js";

const REACH =
  "It is built and run as the server’s user, and can read and change all that this user can, the server’s data folder included.";

/** Quotes where the bounds of an argument would not be seen. */
const command = (words) => h("div", h("code", words.map((word) => (/^[^\s"']+$/.test(word) ? word : JSON.stringify(word))).join(" ")));

/** What a plan and an installed release both say. */
export function contentsFacts({ manifest, source, ref, subfolder, commit, modified }) {
  return {
    About: manifest.description,
    From: /[/\\]/.test(source) || source.includes(":") ? [source, ref && ` at ${ref}`, subfolder && `, in ${subfolder}`] : "the catalogue",
    Commit: commit && [h("code", commit), modified && ", with changes since"],
    "Builds with": manifest.build?.map(command),
    Runs: command(manifest.run),
    Capabilities: manifest.capabilities?.join(", "),
  };
}

function secretField(secret) {
  let state = secret.optional ? "optional" : "required";
  if (secret.is_set) state = secret.shared ? "the mesh’s secret of that name is used, unless you give another" : "set already";
  const required = !secret.is_set && !secret.optional && "";
  const control = input(`secret:${secret.name}`, { type: "password", required });
  return h("div", field(`${secret.name} (${state})`, control), secret.description && h("small", secret.description));
}

function agreement(plan, source, upgrade) {
  const { name, version } = plan.manifest;
  const settings = { ...plan.manifest.env, ...plan.env };
  async function submit(given) {
    const filled = (prefix, isNew) =>
      Object.fromEntries(
        Object.entries(given)
          .filter(([key]) => key.startsWith(prefix))
          .map(([key, value]) => [key.slice(prefix.length), value])
          .filter(isNew),
      );
    const body = {
      ...source,
      digest: plan.digest,
      env: filled("env:", ([variable, value]) => value !== settings[variable]),
      secrets: filled("secret:", ([, value]) => value),
    };
    await (upgrade ? post(url`/v1/packages/${name}/upgrade`, body, SLOW) : put(url`/v1/packages/${name}`, body, SLOW));
    go(url`/packages/${name}`);
    return `You asked for ${name} ${version}. Its page shows how that goes.`;
  }
  return [
    h("h2", `${name} ${version}`),
    facts({
      ...contentsFacts(plan),
      Servers: plan.servers.map((server) => (server.exists ? server.name : `${server.name} (once it is set up)`)).join(", "),
      Replaces: plan.installed?.manifest.version,
      New: plan.gains?.join(", "),
    }),
    keyed(
      plan.digest,
      act(
        "stack",
        submit,
        plan.secrets.map(secretField),
        Object.entries(settings).map(([variable, value]) => field(variable, input(`env:${variable}`, { value }))),
        h("p", REACH),
        h("p", primary(upgrade ? "Upgrade it" : "Install and start it")),
      ),
    ),
  ];
}

/** The digest makes sure that what is built is what was on the page. */
export function install({ source, ref, subfolder, upgrade }) {
  const from = { source: source ?? "", ref: ref ?? "", subfolder: subfolder ?? "" };
  return page(
    upgrade ? "Upgrade a package" : "Install a package",
    "This is what it asks for. Nothing of it has been run.",
    card(
      "",
      live(
        () => post("/v1/package-plans", { ...from, upgrade: upgrade ?? "" }, SLOW).catch((error) => ({ refusal: error.message })),
        (plan) => (plan.refusal ? problem({ message: plan.refusal }) : agreement(plan, from, upgrade)),
        { once: true },
      ),
    ),
  );
}

import { get, post, put, remove, SLOW, url, viewer } from "../api.js";
import { h } from "../dom.js";
import { act, action, button, field, form, input } from "../forms.js";
import { live } from "../live.js";
import { actor, agentLink, badge, callPath, card, empty, facts, go, link, list, page, table } from "../parts.js";
import { keyed } from "../patch.js";
import { clock, when } from "../time.js";
import { contentsFacts } from "./install.js";

const LOG_LINES = 500;

const versionOf = (p) => (p.release ?? p.deployment.release).manifest.version;

function sourceForm(label, upgrade) {
  const submit = ({ source, ref, subfolder }) =>
    go(url`/install?source=${source.trim()}&ref=${ref}&subfolder=${subfolder}&upgrade=${upgrade}`);
  const attributes = upgrade ? { placeholder: "as installed" } : { required: "" };
  return form(
    "row",
    submit,
    field("Git URL, or folder on the server", input("source", attributes)),
    field("Branch, tag or commit", input("ref")),
    field("Subfolder", input("subfolder")),
    button(label),
  );
}

export function packages(query) {
  const cells = {
    Package: (p) => h("span.nowrap", link(url`/packages/${p.name}`, p.name)),
    Version: versionOf,
    Status: (p) => badge(p.status),
    Problem: (p) => p.problem,
  };
  const none = empty("No package is installed yet. Choose one from the catalogue, or run:", "parley install refunds");
  const offers = {
    Package: (m) => h("span.nowrap", m.name),
    "What it does": (m) => m.description,
    "": (m) => viewer.is() && h("span.nowrap", link(url`/install?source=${m.name}`, `Install ${m.name}`)),
  };
  return page(
    "Packages",
    "Agents that Parley builds, starts and keeps running.",
    card("Installed", list(query, "/v1/packages", cells, none)),
    card(
      "Catalogue",
      live(
        () => get("/v1/catalogue"),
        ({ items }) => table(items, offers),
        { once: true },
      ),
    ),
    viewer.is() && card("From elsewhere", sourceForm("Review")),
  );
}

function deploymentNews({ deployment, release }) {
  const what = `${release ? "The upgrade to" : "The install of"} ${deployment.release.manifest.version}`;
  if (deployment.status === "in_progress") return h("p.done", { role: "status" }, `${what} is in progress. Its log is below.`);
  const kept = release && ` Version ${release.manifest.version} goes on.`;
  return deployment.status === "failed" && h("p.problem", `${what} failed: ${deployment.reason}.`, kept);
}

function controls(p, path) {
  const uninstall = async () => {
    await remove(path, SLOW);
    go("/packages");
    return `${p.name} is uninstalled.`;
  };
  const move = (verb) => async () => {
    await post(`${path}/${verb}`);
    return `You asked ${p.name} to ${verb}.`;
  };
  const cancel = async () => {
    const { deployment } = await remove(`${path}/deployment`);
    return deployment.status === "failed" ? `${p.name} was not deployed: ${deployment.reason}.` : `${p.name} had been deployed already.`;
  };
  const isOn = !["stopped", "stopping"].includes(p.status);
  return h(
    "div.row",
    p.deployment.status === "in_progress" && action("Cancel", cancel),
    p.release && !isOn && action("Start", move("start")),
    p.status === "restarting" && action("Try now", move("start")),
    p.release && isOn && action("Stop", move("stop")),
    p.release &&
      action(
        "Uninstall",
        uninstall,
        `Remove ${p.name} with its data, its log and its own secrets? Its open calls stay, until you cancel them.`,
      ),
  );
}

function about(p, path) {
  const cells = {
    Node: (process) => process.node,
    Version: (process) => process.version,
    Status: (process) => badge(process.status),
    Process: (process) => (process.ended_at ? [process.reason, "; next try ", when(process.restart_at)] : `pid ${process.pid}`),
    Since: (process) => when(process.ended_at ?? process.started_at),
    Restarts: (process) => String(process.restarts),
  };
  return [
    h("h2", `${p.name} ${versionOf(p)} `, badge(p.status)),
    deploymentNews(p),
    p.release && p.problem && h("p.problem", `It is not running as it should: ${p.problem}.`),
    facts({
      ...contentsFacts(p.release ?? p.deployment.release),
      Agent: p.release && agentLink(p.name),
      Deployed: p.release && [when(p.deployed_at), " by ", actor(p.deployed_by)],
    }),
    table(p.processes, cells),
    viewer.is() && controls(p, path),
  ];
}

/** Each load reads the last lines. The box keeps its place, and follows the end while that is in view. */
function log(path) {
  const box = h("div.scroll", { tabindex: 0, role: "region", "aria-label": "Log" });
  const lines = live(
    () => get(`${path}/logs?limit=${LOG_LINES}`),
    ({ items, node }) => {
      if (box.scrollHeight - box.scrollTop - box.clientHeight < 20) requestAnimationFrame(() => box.scrollTo(0, box.scrollHeight));
      if (items.length === 0) return empty(`It has written nothing on the node ${node}.`);
      const cut =
        items.length === LOG_LINES && h("p.quiet", `These are the last ${LOG_LINES} lines. “parley logs --all” prints all that is kept.`);
      const line = ({ time, from, text }) => keyed(time, h("div", h("span.quiet", clock(time), ` ${from.padEnd(7)} `), h("bdi", text)));
      return [cut, h("pre", items.map(line))];
    },
  );
  box.append(lines);
  return box;
}

function activity(name) {
  const cells = {
    Call: (c) => link(callPath(c.id), c.function),
    Status: (c) => badge(c.status),
    Began: (c) => when(c.created_at),
  };
  return live(
    () => get(url`/v1/calls?agent=${name}&limit=10`),
    ({ items, next }) => [
      table(items, cells, empty("Nobody has called it yet.")),
      next && link(url`/calls?agent=${name}`, "All its calls"),
    ],
  );
}

function secrets(path) {
  const row =
    (unset) =>
    ([variable, name]) => {
      const save = async ({ value }) => {
        await put(url`/v1/secrets/${name}`, { value });
        return `The secret ${name} is set. Each package that runs with it is being restarted.`;
      };
      const state = unset.includes(variable) ? "not set" : "set";
      const label = `${variable} (${variable === name ? "set, and shared by the mesh" : state})`;
      return act("row", save, field(label, input("value", { type: "password", required: "" })), button(`Set ${variable}`));
    };
  return live(
    () => get(path).then((p) => [Object.entries(p.release?.secrets ?? {}), p.unset_secrets ?? []]),
    ([names, unset]) => (names.length > 0 ? names.map(row(unset)) : empty("It has none.")),
  );
}

export function packagePage(_query, name) {
  const path = url`/v1/packages/${name}`;
  return page(
    "Package",
    "",
    card(
      "",
      live(
        () => get(path),
        (p) => about(p, path),
      ),
    ),
    card("Latest calls", activity(name)),
    card("Log", log(path)),
    viewer.is() && card("Secrets", secrets(path)),
    viewer.is() && card("Upgrade", sourceForm("Review the upgrade", name)),
  );
}

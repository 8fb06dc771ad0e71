import { get, post, remove, viewer } from "./api.js";
import { fill, h } from "./dom.js";
import { button, field, form, input, primary } from "./forms.js";
import { problem } from "./live.js";
import { forgetNames } from "./names.js";
import { notices } from "./notices.js";
import { card, empty, link, page } from "./parts.js";
import { finishSignOn, signOnCard } from "./signon.js";
import { actionPage, actions } from "./views/actions.js";
import { agent, agents } from "./views/agents.js";
import { approval, approvals } from "./views/approvals.js";
import { audit, cause } from "./views/audit.js";
import { budgets } from "./views/budgets.js";
import { call } from "./views/call.js";
import { calls } from "./views/calls.js";
import { channels } from "./views/channels.js";
import { config } from "./views/config.js";
import { decisions } from "./views/decisions.js";
import { delayedMessages } from "./views/delayed.js";
import { divergence } from "./views/divergence.js";
import { erasures } from "./views/erasures.js";
import { heldWork } from "./views/held.js";
import { incident, incidents } from "./views/incidents.js";
import { install } from "./views/install.js";
import { keys } from "./views/keys.js";
import { deadLetters } from "./views/letters.js";
import { memory } from "./views/memory.js";
import { overview } from "./views/overview.js";
import { packagePage, packages } from "./views/packages.js";
import { policies, policy } from "./views/policies.js";
import { query } from "./views/query.js";
import { secrets } from "./views/secrets.js";
import { server, servers } from "./views/servers.js";
import { tools } from "./views/tools.js";
import { trigger, triggers } from "./views/triggers.js";

// Each has a view for its list, for an item or for both, and the roles beside admin that can read it.
const SECTIONS = new Map(
  Object.entries({
    "": { title: "Overview", list: overview },
    approvals: { title: "Approvals", list: approvals, item: approval, roles: ["approver", "auditor"] },
    actions: { title: "Actions", list: actions, item: actionPage, roles: ["approver", "auditor"] },
    budgets: { title: "Budgets", list: budgets, roles: ["approver", "auditor"] },
    divergences: { title: "Diverged call", item: divergence, roles: ["approver", "auditor"] },
    agents: { title: "Agents", list: agents, item: agent },
    packages: { title: "Packages", list: packages, item: packagePage, roles: ["auditor"] },
    install: { title: "Install a package", list: install, roles: ["admin"], unlisted: true },
    calls: { title: "Calls", list: calls, item: call, roles: ["auditor"] },
    triggers: { title: "Triggers", list: triggers, item: trigger, roles: ["auditor"] },
    servers: { title: "Servers", list: servers, item: server, roles: ["auditor"] },
    policies: { title: "Policies", list: policies, item: policy, roles: ["auditor"] },
    decisions: { title: "Decisions", list: decisions, roles: ["auditor"] },
    tools: { title: "Tools", list: tools, roles: ["auditor"] },
    memory: { title: "Memory", list: memory, roles: ["auditor"] },
    channels: { title: "Channels", list: channels, roles: ["auditor"] },
    keys: { title: "Keys and people", list: keys, roles: ["auditor"] },
    secrets: { title: "Secrets", list: secrets, roles: ["auditor"] },
    config: { title: "Set-up", list: config, roles: ["auditor"] },
    held: { title: "Held work", list: heldWork, roles: ["admin"], unlisted: true },
    delayed: { title: "Delayed", list: delayedMessages, roles: ["auditor"] },
    "dead-letters": { title: "Dead letters", list: deadLetters, roles: ["auditor"] },
    incidents: { title: "Incidents", list: incidents, item: incident, roles: ["auditor"] },
    audit: { title: "Audit", list: audit, item: cause, roles: ["auditor"] },
    erasures: { title: "Erasure", list: erasures, roles: ["auditor"] },
    query: { title: "Query", list: query, roles: ["auditor", "analyst"] },
  }),
);

const header = document.querySelector("header");
const main = document.querySelector("main");
const view = document.querySelector("#view");
const brand = () => h("a.brand", { href: "#/" }, h("img", { src: "console/icon.svg", alt: "" }), "Parley");
const mayRead = (section) => !section.roles || viewer.is(...section.roles);

function navigation(current) {
  const entry = ([name, section]) =>
    section.list &&
    !section.unlisted &&
    mayRead(section) &&
    h("a", { href: `#/${name}`, "aria-current": name === current && "page" }, section.title);
  const signOut = async () => {
    await remove("/v1/session").catch((error) => {
      if (error.status === 401) return;
      // While the provider is away a login can do nothing but end.
      if (error.status !== 503 || !viewer.identity) throw error;
      return remove("/v1/login");
    });
    signIn();
  };
  return [
    button("Skip to the content", { class: "skip", onclick: () => main.focus() }),
    brand(),
    h("nav", { "aria-label": "Sections" }, [...SECTIONS].map(entry)),
    form("viewer", signOut, h("span", viewer.name, viewer.role !== viewer.name && h("small", viewer.role)), button("Sign out")),
  ];
}

function content(name, id, search) {
  const section = SECTIONS.get(name);
  const draw = id ? section?.item : section?.list;
  if (!draw) return page("No such page", "", link("/", "Go to the overview"));
  if (!mayRead(section)) {
    const advice = viewer.identity ? "Your groups do not give it." : "Ask an admin for a key.";
    return page(section.title, "", card("", empty(`This takes the role ${section.roles.join(" or ")}. ${advice}`)));
  }
  return draw(Object.fromEntries(new URLSearchParams(search)), decodeURIComponent(id ?? ""));
}

function signIn(error) {
  viewer.actor = "";
  const submit = async ({ token }) => {
    await post("/v1/session", { token: token.trim() });
    await show();
  };
  const hint = h("p.quiet", "Paste the token that an admin gave you, or run “parley console” to get a link.");
  const token = field("Your token", input("token", { type: "password", required: "" }));
  fill(header, brand());
  fill(notices);
  fill(
    view,
    page("Sign in", "", error && problem(error), signOnCard(), card("", form("stack", submit, hint, token, h("p", primary("Sign in"))))),
  );
}

async function identify() {
  viewer.actor = "";
  Object.assign(viewer, { role: "", groups: [], identity: null }, await get("/v1/session"));
  forgetNames();
  // They may hold a secret that was shown to the viewer before.
  fill(notices);
}

/** excuse is what the sign-in page says if there turns out to be no session. */
async function show(excuse) {
  const code = location.hash.match(/^#code=(.*)/)?.[1];
  const answer = location.hash.match(/^#sign-on=(.*)/)?.[1];
  try {
    if (code) {
      history.replaceState(null, "", "#/");
      await post("/v1/session", { code });
    }
    if (answer) await finishSignOn(answer);
    if (code || answer || !viewer.actor) await identify();
  } catch (error) {
    return signIn(code || answer || error.status === 503 ? error : excuse);
  }
  const [path, search] = location.hash.slice(1).split("?");
  const [, name = "", id] = path.split("/");
  fill(header, navigation(name));
  header.querySelector("[aria-current]")?.scrollIntoView({ block: "nearest", inline: "center" });
  try {
    fill(view, content(name, id, search));
  } catch (error) {
    fill(view, problem(error));
  }
  scrollTo(0, 0);
  main.focus({ preventScroll: true });
}

addEventListener("hashchange", () => show());
addEventListener("signedout", ({ detail }) => {
  if (!viewer.actor) return;
  viewer.actor = "";
  show(new Error(viewer.identity ? `You were signed out, because ${detail}.` : "You were signed out. Sign in again."));
});
// A person's role can change while a page is open.
addEventListener("forbidden", async () => {
  const current = await get("/v1/session").catch(() => viewer);
  if (!viewer.actor || current.role === viewer.role) return;
  viewer.actor = "";
  show();
});
main.append(notices);
show();

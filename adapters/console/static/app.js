import { get, post, request, viewer } from "./api.js";
import { fill, h } from "./dom.js";
import { problem } from "./live.js";
import { button, card, empty, field, form, input, link, page } from "./parts.js";
import { finishSignOn, signOnCard } from "./signon.js";
import { actionPage, actions } from "./views/actions.js";
import { agent, agents } from "./views/agents.js";
import { approval, approvals } from "./views/approvals.js";
import { audit, cause } from "./views/audit.js";
import { budgets } from "./views/budgets.js";
import { call, calls } from "./views/calls.js";
import { delayedMessages } from "./views/delayed.js";
import { divergence } from "./views/divergence.js";
import { erasures } from "./views/erasures.js";
import { incident, incidents } from "./views/incidents.js";
import { install } from "./views/install.js";
import { deadLetters } from "./views/letters.js";
import { overview } from "./views/overview.js";
import { packagePage, packages } from "./views/packages.js";
import { query } from "./views/query.js";
import { server, servers } from "./views/servers.js";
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
const brand = () => h("a.brand", { href: "#/" }, h("img", { src: "console/icon.svg", alt: "" }), "Parley");
const mayRead = (section) => !section.roles || viewer.is(...section.roles);

function navigation(current) {
  const entry = ([name, section]) =>
    section.list &&
    !section.unlisted &&
    mayRead(section) &&
    h("a", { href: `#/${name}`, "aria-current": name === current && "page" }, section.title);
  const signOut = async () => {
    await request("DELETE", "/v1/session").catch((error) => {
      // While the provider is away a login can do nothing but end.
      if (error.status !== 503 || !viewer.identity) throw error;
      return request("DELETE", "/v1/login");
    });
    signIn();
  };
  return [
    brand(),
    h("nav", { "aria-label": "Sections" }, [...SECTIONS].map(entry)),
    form("viewer", signOut, h("span", viewer.name, viewer.role !== viewer.name && h("small", viewer.role)), button("Sign out")),
  ];
}

function content(name, id, search) {
  const section = SECTIONS.get(name);
  const view = id ? section?.item : section?.list;
  if (!view) return page("No such page", "", link("/", "Go to the overview"));
  if (!mayRead(section)) {
    const advice = viewer.identity ? "Your groups do not give it." : "Ask an admin for a key.";
    return page(section.title, "", card("", empty(`This takes the role ${section.roles.join(" or ")}. ${advice}`)));
  }
  return view(Object.fromEntries(new URLSearchParams(search)), decodeURIComponent(id ?? ""));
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
  fill(
    main,
    page(
      "Sign in",
      "",
      error && problem(error),
      signOnCard(),
      card("", form("stack", submit, hint, token, h("p", button("Sign in", { class: "primary" })))),
    ),
  );
}

async function identify() {
  viewer.actor = "";
  Object.assign(viewer, { role: "", groups: [], identity: null }, await get("/v1/session"));
  const keys = viewer.is("auditor") ? (await get("/v1/keys?limit=1000")).items : [];
  viewer.keys = new Map(keys.map((key) => [key.id, key.name]));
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
    fill(main, content(name, id, search));
  } catch (error) {
    fill(main, problem(error));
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
show();

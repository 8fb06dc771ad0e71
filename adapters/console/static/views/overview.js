import { get, viewer } from "../api.js";
import { chart } from "../charts.js";
import { h } from "../dom.js";
import { live } from "../live.js";
import { badge, card, count, facts, link, page, plural } from "../parts.js";
import { zone } from "../time.js";
import { attention } from "./attention.js";

const PARTS = { log: "Log", views: "Views", broker: "Broker", broker_management: "Logins", audit: "Signatures", server: "Server" };

function health({ checks }) {
  const state = (check) => (check === "ok" ? badge("ok") : [badge("unavailable"), " ", check]);
  const parts = Object.entries(checks).map(([part, check]) => [PARTS[part] ?? part, state(check)]);
  return facts({ ...Object.fromEntries(parts), ...(!checks.broker && { Broker: h("span.quiet", "not in use") }) });
}

const figure = (path, number, label) => h("a.figure", { href: `#${path}` }, h("strong", number), label);

function figures([mesh, guard]) {
  return h(
    "div.figures",
    figure("/agents", `${count(mesh.online)} of ${count(mesh.total)}`, "agents online"),
    guard &&
      viewer.is("auditor") && [
        figure("/approvals", count(guard.pending_approvals), `${plural(guard.pending_approvals, "approval")} waiting`),
        figure("/incidents", count(guard.open_incidents), plural(guard.open_incidents, "open incident")),
        figure(
          "/audit?type=parley.action.decided.v1",
          count(guard.last_day.total),
          `${plural(guard.last_day.total, "decision")} in the last day`,
        ),
      ],
  );
}

function firstSteps(mesh) {
  if (mesh.total > 0) return false;
  const steps = [
    [viewer.is() ? link("/packages", "Install an example") : "Install an example", ": ", h("code", "parley install refunds")],
    ["Write an agent of your own: ", h("code", "parley init --lang go hello")],
    ["Guard the MCP servers that you use: ", h("code", "parley servers import mcp.json")],
  ];
  return card(
    "No agent has registered yet",
    steps.map((step) => h("p", step)),
  );
}

function activity({ minutes }) {
  const time = (at) => new Date(at).toLocaleTimeString("sv", { timeStyle: "short" });
  return chart(
    `Events a minute, by the time in ${zone()}`,
    minutes.map((minute) => [time(minute.start), minute.events]),
  );
}

export function overview() {
  const reads = viewer.is("auditor");
  return page(
    "Overview",
    "",
    live(
      () => Promise.all([get("/v1/mesh"), reads && get("/v1/guard")]),
      (loaded) => [figures(loaded), firstSteps(loaded[0])],
    ),
    h(
      "div.split",
      card("Needs attention", attention()),
      card(
        "Health",
        live(() => get("/readyz"), health),
      ),
    ),
    viewer.is("auditor", "analyst") &&
      card(
        "The last hour",
        live(() => get("/v1/activity"), activity),
      ),
  );
}

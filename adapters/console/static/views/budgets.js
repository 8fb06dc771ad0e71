import { get, request, url, viewer } from "../api.js";
import { h } from "../dom.js";
import { live, refresh } from "../live.js";
import { action, agentLink, button, card, count, empty, field, form, input, link, page, pager, table, tabs, when } from "../parts.js";

const PERIODS = ["day", "hour", "week", "month", "tree"];
const GROUPINGS = { "": "By agent", model: "By model", tree: "By tree" };
const DAY = 24 * 60 * 60 * 1000;

/** Amounts are shown as the server wrote them. Only the meter rounds. */
function spending({ name, balance }) {
  if (!balance) return "See each call";
  const allowed = Number(balance.spent) + Number(balance.left);
  const meter = h("meter", { value: balance.spent, max: allowed, high: 0.8 * allowed, optimum: 0, "aria-label": `Spent of ${name}` });
  return [meter, " ", balance.spent];
}

function remainder({ balance }) {
  if (!balance) return "";
  const left = balance.left.startsWith("-") ? `${balance.left.slice(1)} over` : balance.left;
  return [left, balance.approval_id && [", ", link(url`/approvals/${balance.approval_id}`, "more is asked for")]];
}

function budgetList(query) {
  const remove = (b) => () => request("DELETE", url`/v1/budgets/${b.name}`);
  const cells = {
    Budget: (b) => b.name,
    For: (b) => (b.agent ? agentLink(b.agent) : "All agents"),
    Counts: (b) => (b.sum ? `${b.sum.parameter} of ${b.sum.tool}.${b.sum.action}` : "Tokens"),
    Limit: (b) => `${b.limit} ${b.unit} per ${b.per}`,
    Spent: spending,
    Left: remainder,
    "Starts afresh": (b) => when(b.balance?.until),
    "": (b) => viewer.is() && action("Remove", remove(b), `Remove the budget ${b.name}? What it counts will have no limit.`),
  };
  return live(
    () => get(url`/v1/budgets?limit=50&after=${query.after}`),
    ({ items, next }) => [table(items, cells, empty("No budget is set.", "parley budgets set --help")), pager(query, next)],
  );
}

function budgetForm() {
  async function submit({ name, limit, per, agent, group, ...sum }) {
    const plan = { limit: limit.trim(), per, agent, approver_groups: group ? [group] : [] };
    await request("PUT", url`/v1/budgets/${name}`, Object.values(sum).some(Boolean) ? { ...plan, sum } : plan);
    refresh();
    return h("small", "The budget is in force.");
  }
  const periods = PERIODS.map((period) => h("option", period));
  return form(
    "stack",
    submit,
    h(
      "div.row",
      field("Name", input("name", { required: "" })),
      field("Limit", input("limit", { required: "", inputmode: "decimal" })),
      field("Per", h("select", { name: "per" }, periods)),
      field("Only for the agent", input("agent")),
      field("Approver group", input("group")),
    ),
    h("p.quiet", "The limit is in tokens, unless you name the parameter of an action to add up."),
    h(
      "div.row",
      field("Tool", input("tool")),
      field("Action", input("action")),
      field("Parameter", input("parameter")),
      field("Currency", input("currency")),
    ),
    h("p", button("Set the budget", { class: "primary" })),
  );
}

function usage({ by = "" }) {
  const subject = (total) => (by === "tree" ? link(url`/calls/${total.key}`, total.key) : by ? h("bdi", total.key) : agentLink(total.key));
  const cells = {
    Of: subject,
    Requests: (total) => count(total.exchanges),
    Unreported: (total) => count(total.unreported),
    Input: (total) => count(total.input_tokens),
    Output: (total) => count(total.output_tokens),
    Counted: (total) => count(total.tokens),
  };
  const list = ({ items, next }) => [
    table(items, cells, empty("No model has been asked.")),
    next && empty("There are more.", `parley usage --by ${by || "agent"} --since 24h`),
  ];
  return [
    tabs("by", by, GROUPINGS),
    live(() => get(url`/v1/usage?limit=100&by=${by}&since=${new Date(Date.now() - DAY).toISOString()}`), list),
  ];
}

export const budgets = (query) =>
  page(
    "Budgets",
    "Limits on tokens and on money. An agent that would go over one waits for a person.",
    card("", budgetList(query)),
    viewer.is("auditor") && card("Tokens in the last 24 hours", usage(query)),
    viewer.is() && card("Set a budget", budgetForm()),
  );

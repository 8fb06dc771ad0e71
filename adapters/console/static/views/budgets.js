import { get, put, remove, url, viewer } from "../api.js";
import { h } from "../dom.js";
import { act, action, field, input, primary, select } from "../forms.js";
import { live } from "../live.js";
import { agentLink, card, count, empty, link, list, page, table, tabs } from "../parts.js";
import { when } from "../time.js";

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
  const end = (b) => async () => {
    await remove(url`/v1/budgets/${b.name}`);
    return `The budget ${b.name} is removed.`;
  };
  const cells = {
    Budget: (b) => b.name,
    For: (b) => (b.agent ? agentLink(b.agent) : "All agents"),
    Counts: (b) => (b.sum ? `${b.sum.parameter} of ${b.sum.tool}.${b.sum.action}` : "Tokens"),
    Limit: (b) => `${b.limit} ${b.unit} per ${b.per}`,
    Spent: spending,
    Left: remainder,
    "Starts afresh": (b) => when(b.balance?.until),
    "": (b) => viewer.is() && action("Remove", end(b), `Remove the budget ${b.name}? What it counts will have no limit.`),
  };
  return list(query, "/v1/budgets", cells, empty("No budget is set.", "parley budgets set --help"));
}

function budgetForm() {
  async function submit({ name, limit, per, agent, group, ...sum }) {
    const plan = { limit: limit.trim(), per, agent, approver_groups: group ? [group] : [] };
    await put(url`/v1/budgets/${name}`, Object.values(sum).some(Boolean) ? { ...plan, sum } : plan);
    return `The budget ${name} is in force.`;
  }
  return act(
    "stack",
    submit,
    h(
      "div.row",
      field("Name", input("name", { required: "" })),
      field("Limit", input("limit", { required: "", inputmode: "decimal" })),
      field("Per", select("per", PERIODS)),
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
    h("p", primary("Set the budget")),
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
  const totals = ({ items, next }) => [
    table(items, cells, empty("No model has been asked.")),
    next && empty("There are more.", `parley usage --by ${by || "agent"} --since 24h`),
  ];
  return [
    tabs("by", by, GROUPINGS),
    live(() => get(url`/v1/usage?limit=100&by=${by}&since=${new Date(Date.now() - DAY).toISOString()}`), totals),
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

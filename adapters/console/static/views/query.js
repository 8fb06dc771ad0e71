import { get, post, SLOW, viewer } from "../api.js";
import { chart } from "../charts.js";
import { download, h } from "../dom.js";
import { button, field, form, primary, textarea } from "../forms.js";
import { stringify } from "../json.js";
import { live } from "../live.js";
import { card, count, counted, empty, here, page } from "../parts.js";

const LIMIT = 10_000;
const SHOWN = 200;
const CHARTED = 60;

const SAMPLES = {
  "Busiest functions": "SELECT agent_id || '.' || function AS function, count(*) AS calls\nFROM calls GROUP BY 1 ORDER BY 2 DESC",
  "Decisions by outcome": "SELECT decision, count(*) AS times FROM decisions GROUP BY 1",
  "Who approves": "SELECT decided_by_name AS person, count(*) AS answers\nFROM approvals WHERE decided_at IS NOT NULL GROUP BY 1",
  "Messages each day": "SELECT date(sent_at) AS day, count(*) AS messages FROM messages GROUP BY 1",
};

function csv({ columns: names, rows }) {
  // A spreadsheet would take this text for a formula, unless it is only a number, as the amounts of budgets are.
  const inert = (text) => (/^[\t\r]|^[\s\p{C}]*[=+\-@＝＋－＠]/u.test(text) && !/^-\d+(\.\d+)?$/.test(text) ? `'${text}` : text);
  const cell = (given) => (typeof given === "string" ? `"${inert(given).replaceAll('"', '""')}"` : String(given ?? ""));
  return [names, ...rows].map((row) => `${row.map(cell).join(",")}\r\n`).join("");
}

function result(answer) {
  const { columns: names, rows } = answer;
  if (rows.length === 0) return empty("The query gave no rows.");
  const chartable = names.length === 2 && rows.length <= CHARTED && rows.every(([, y]) => y !== null && typeof y !== "string");
  const save = (name, write) => () => download(name, new Blob([write(answer)]));
  const notes = [
    `${counted(rows.length, "row")}.`,
    rows.length > SHOWN && ` The first ${SHOWN} are shown.`,
    answer.truncated && h("strong", ` The result was cut short by ${answer.error ?? `the limit on ${answer.truncated_by}`}.`),
    answer.truncated
      ? ` A download has only these ${count(rows.length)}; “parley query -o FILE” has no limit on rows.`
      : rows.length > SHOWN && " A download has them all.",
    " Times are in UTC.",
  ];
  return h(
    "div.stack",
    chartable &&
      chart(
        names[1],
        rows.map(([x, y]) => [String(x), y]),
      ),
    h(
      "div.scroll",
      { tabindex: 0, role: "region", "aria-label": "Result" },
      h(
        "table",
        h(
          "tr",
          names.map((name) => h("th", name)),
        ),
        rows.slice(0, SHOWN).map((row) =>
          h(
            "tr",
            row.map((cell) => h("td", cell)),
          ),
        ),
      ),
    ),
    h(
      "div.row",
      h("span.quiet", notes),
      button("Download CSV", { type: "button", onclick: save("result.csv", csv) }),
      button("Download JSON", { type: "button", onclick: save("result.json", stringify) }),
    ),
  );
}

function schema({ items }) {
  const column = (c) => (!c.payload || viewer.is("auditor")) && h("li", { title: c.description }, c.name, " ", h("small", c.type));
  return items.map((view) => h("details", h("summary", view.name), h("small", view.description), h("ul", view.columns.map(column))));
}

export function query({ sql = Object.values(SAMPLES)[0] }) {
  const outdated = h("p.problem", { hidden: "" }, "This is the result of the query before. Run the new one to see its own.");
  let ran = sql;
  const compare = () => {
    outdated.hidden = text.value === ran;
  };
  const onkeydown = (event) => void (event.key === "Enter" && (event.ctrlKey || event.metaKey) && editor.requestSubmit());
  const text = textarea("sql", sql, { rows: 5, onkeydown, oninput: compare });
  // A link only fills the editor in, since each query goes on the record under the viewer's name.
  const run = async () => {
    const asked = text.value;
    history.replaceState(null, "", `#${here({ sql: asked })}`);
    const answer = await post("/v1/query", { sql: asked, limit: LIMIT }, SLOW);
    ran = asked;
    compare();
    return h("div.stack", outdated, result(answer));
  };
  const sample = ([label, question]) => {
    const onclick = () => {
      const isUnsaved = text.value.trim() && text.value !== ran && !Object.values(SAMPLES).includes(text.value);
      if (isUnsaved && !confirm("Replace the SQL that you have not run?")) return;
      text.value = question;
      compare();
      editor.requestSubmit();
    };
    return button(label, { type: "button", class: "subtle", onclick });
  };
  const editor = form("stack", run, h("div.row", Object.entries(SAMPLES).map(sample)), field("SQL", text), h("p", primary("Run")));
  return page(
    "Query",
    "Ask in SQL. Nothing can be changed from here, and each question is recorded.",
    h(
      "div.split",
      card("", editor),
      h(
        "aside.card",
        h("h2", "Views"),
        live(() => get("/v1/query/schema"), schema, { once: true }),
      ),
    ),
  );
}

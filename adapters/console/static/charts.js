import { url } from "./api.js";
import { h, svg } from "./dom.js";
import { count } from "./parts.js";

/** Draws [label, amount] pairs as columns. */
export function columns(title, points) {
  const most = Math.max(1e-9, ...points.map(([, amount]) => Math.abs(amount)));
  const column = ([label, amount]) => {
    const bar = h(amount < 0 ? "div.negative" : "div", { title: `${label}: ${count(amount)}` });
    bar.style.height = `${(100 * Math.abs(amount)) / most}%`;
    return bar;
  };
  const labels = points.length <= 8 ? points : [points[0], points.at(-1)];
  return h(
    "figure",
    h("figcaption.quiet", `${title}, up to ${count(most)}`),
    h("div.columns", { role: "img", "aria-label": title }, points.map(column)),
    h(points.length <= 8 ? "div.axis.each" : "div.axis", labels.map(([label]) => h("span", label))),
  );
}

const ROW = 40;
const shorten = (name) => (name.length > 13 ? `${name.slice(0, 12)}…` : name);

/** Draws senders on the left, recipients on the right, and a band for each pair that is as wide as its traffic. */
export function flows(links) {
  const senders = [...new Set(links.map((pair) => pair.from))];
  const recipients = [...new Set(links.map((pair) => pair.to))];
  const height = ROW * Math.max(senders.length, recipients.length);
  const y = (side, name) => ((side.indexOf(name) + 0.5) * height) / side.length;
  const most = Math.max(...links.map((pair) => pair.count));
  const band = (pair) => {
    const [start, end] = [y(senders, pair.from), y(recipients, pair.to)];
    const shape = { d: `M112 ${start}C200 ${start} 200 ${end} 288 ${end}`, "stroke-width": 1.5 + (10 * pair.count) / most };
    return svg("path", shape, svg("title", `${pair.from} to ${pair.to}: ${count(pair.count)}`));
  };
  const label = (side, x, anchor) => (name) => {
    const [kind, id] = name.split(/:(.*)/);
    const shown = { agent: id, key: "a key", trigger: "a trigger" }[kind] ?? name;
    const text = svg("text", { x, y: y(side, name), "text-anchor": anchor }, shorten(shown), svg("title", name));
    return kind === "agent" ? svg("a", { href: url`#/agents/${id}` }, text) : text;
  };
  return svg(
    "svg.flows",
    { viewBox: `0 0 400 ${height}`, role: "group", "aria-label": "Who talks to whom" },
    links.map(band),
    senders.map(label(senders, 104, "end")),
    recipients.map(label(recipients, 296, "start")),
  );
}

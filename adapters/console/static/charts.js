import { url } from "./api.js";
import { h, svg } from "./dom.js";
import { count } from "./parts.js";

const LABELLED = 12;

const largest = (points) => Math.max(0, ...points.map(([, amount]) => Math.abs(amount)));

function mark(side, most, [label, amount]) {
  const bar = h(amount < 0 ? "div.amount.negative" : "div.amount", { title: `${label}: ${count(amount)}` });
  bar.style[side] = `${most && (100 * Math.abs(amount)) / most}%`;
  return bar;
}

/** Draws [label, amount] pairs: a few as labelled bars, and many as columns. */
export function chart(title, points) {
  const most = largest(points);
  const bars = () =>
    h(
      "div.bars",
      { role: "img", "aria-label": title },
      points.map((point) => [h("span", point[0]), mark("width", most, point), h("span.quiet", count(point[1]))]),
    );
  const columns = () => [
    h(
      "div.columns",
      { role: "img", "aria-label": title },
      points.map((point) => mark("height", most, point)),
    ),
    h("div.axis", h("span", points[0][0]), h("span", points.at(-1)[0])),
  ];
  return h("figure", h("figcaption.quiet", `${title}, up to ${count(most)}`), points.length <= LABELLED ? bars() : columns());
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

import { url } from "./api.js";
import { h, svg } from "./dom.js";
import { nameOf } from "./names.js";
import { count } from "./parts.js";

const LABELLED = 12;

/** Groups the thousands of a number as it was written, and keeps every digit. */
const exactly = (amount) => String(amount).replace(/^-?\d+/, (whole) => whole.replace(/\B(?=(\d{3})+$)/g, ","));

/** Draws [label, amount] pairs from an axis at zero: a few as labelled bars, and many as columns. */
export function chart(title, points) {
  const amounts = [0, ...points.map(([, amount]) => amount)].toSorted((a, b) => a - b);
  const [least, most] = [amounts[0], amounts.at(-1)];
  const share = (length) => `${(100 * length) / (most - least || 1)}%`;
  const mark = ([label, amount], from, length) => {
    const bar = h(amount < 0 ? "div.amount.negative" : "div.amount");
    Object.assign(bar.style, { [from]: share(Math.min(amount, 0) - least), [length]: share(Math.abs(amount)) });
    const zero = h("div.zero");
    zero.style[from] = share(-least);
    return h("div.lane", { title: `${label}: ${exactly(amount)}` }, zero, bar);
  };
  const bars = () =>
    h(
      "div.bars",
      points.map((point) => [h("span", point[0]), mark(point, "left", "width"), h("span.quiet", exactly(point[1]))]),
    );
  const columns = () => [
    h(
      "div.columns",
      { role: "img", "aria-label": title },
      points.map((point) => mark(point, "bottom", "height")),
    ),
    h("div.axis", h("span", points[0][0]), h("span", points.at(-1)[0])),
  ];
  const range = least < 0 ? `from ${exactly(least)} to ${exactly(most)}` : `up to ${exactly(most)}`;
  return h("figure", h("figcaption.quiet", `${title}, ${range}`), points.length <= LABELLED ? bars() : columns());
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
    const text = svg("text", { x, y: y(side, name), "text-anchor": anchor }, shorten(nameOf(name)), svg("title", name));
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

import { h } from "./dom.js";

const UNITS = Object.entries({ d: 86400, h: 3600, min: 60, s: 1 });

function span(milliseconds) {
  const seconds = Math.round(Math.abs(milliseconds) / 1000);
  const [unit, size] = UNITS.find(([, length]) => seconds >= 2 * length) ?? ["s", 1];
  return `${Math.floor(seconds / size)} ${unit}`;
}

function relative(at) {
  const ahead = new Date(at) - Date.now();
  return ahead > 1000 ? `in ${span(ahead)}` : `${span(ahead)} ago`;
}

const ZONES = new Intl.DateTimeFormat("en", { timeZoneName: "shortOffset" });

/** The viewer's zone at that time, such as UTC+2. */
export function zone(at = Date.now()) {
  const { value } = ZONES.formatToParts(new Date(at)).find((part) => part.type === "timeZoneName");
  return value.replace("GMT", "UTC").replace(/\+0$/, "");
}

export const clockText = (at) => `${new Date(at).toLocaleString("sv")} ${zone(at)}`;
export const clock = (at) => at && h("span.clock", clockText(at));
export const when = (at) => at && h("time", { datetime: at, title: clockText(at) }, relative(at));

setInterval(() => {
  for (const time of document.querySelectorAll("time")) {
    const text = relative(time.dateTime);
    if (time.firstChild.data !== text) time.firstChild.data = text;
  }
}, 1000);

import { fill, h } from "./dom.js";
import { stringify } from "./json.js";

const INTERVAL = 2000;
const REFRESH = "refresh";

export const problem = (error) => h("p.problem", { role: "alert" }, error.message);

/** Has everything on the page load again now. */
export const refresh = () => dispatchEvent(new Event(REFRESH));

/** Tells a control from its twins in other rows by the first link of its own. */
function identity(control) {
  const name = control.getAttribute("href") ?? control.getAttribute("name") ?? control.textContent;
  return `${control.closest("tr")?.querySelector("a")?.href} ${control.tagName} ${name}`;
}

function redraw(element, content) {
  const focused = element.contains(document.activeElement) && identity(document.activeElement);
  fill(element, content);
  if (!focused) return;
  const controls = [...element.querySelectorAll("a, button, input, select, textarea, summary")];
  (controls.find((control) => identity(control) === focused) ?? element).focus({ preventScroll: true });
}

const isShown = (error) => [...document.querySelectorAll("[role=alert]")].some((alert) => alert.textContent === error.message);

/**
 * Shows what load gives, and keeps it current while it is on the page. It is drawn again only
 * when it has changed, so a form in it keeps what was typed. An error stands above the last good data.
 */
export function live(load, render, { once = false } = {}) {
  const trouble = h("div.trouble");
  const content = h("div.stack", { tabindex: -1 }, h("p.quiet", "Loading…"));
  const element = h("div", { "aria-busy": "true" }, trouble, content);
  let shown;
  let timer;
  let latest = 0;

  async function update() {
    clearTimeout(timer);
    if (latest > 0 && !element.isConnected) return removeEventListener(REFRESH, update);
    const mine = ++latest;
    try {
      const data = shown !== undefined && document.hidden ? undefined : await load();
      if (mine !== latest) return;
      if (data !== undefined && stringify(data) !== shown) {
        redraw(content, render(data));
        shown = stringify(data);
      }
      fill(trouble);
      content.classList.remove("stale");
      if (once) return;
    } catch (error) {
      if (mine !== latest) return;
      if (shown === undefined) fill(content);
      content.classList.add("stale");
      if (!isShown(error)) fill(trouble, problem(error));
    } finally {
      element.removeAttribute("aria-busy");
    }
    timer = setTimeout(update, INTERVAL);
  }

  addEventListener(REFRESH, update);
  update();
  return element;
}

import { fill, h } from "./dom.js";
import { stringify } from "./json.js";

const INTERVAL = 2000;
const REFRESH = "refresh";

export const problem = (error) => h("p.problem", { role: "alert" }, error.message);

/** Has everything on the page load again now. */
export const refresh = () => dispatchEvent(new Event(REFRESH));

const focusable = (element) => [...element.querySelectorAll("a, button, input, select, textarea, summary")];

function redraw(element, content) {
  const focused = focusable(element).indexOf(document.activeElement);
  const href = document.activeElement.getAttribute("href");
  fill(element, content);
  if (focused < 0) return;
  const controls = focusable(element);
  const same = href ? controls.find((control) => control.getAttribute("href") === href) : controls[focused];
  same?.focus({ preventScroll: true });
}

/**
 * Shows what load gives, and keeps it current while it is on the page. It is drawn again only
 * when it has changed, so a form in it keeps what was typed. An error stands above the last good data.
 */
export function live(load, render, { once = false } = {}) {
  const trouble = h("div");
  const content = h("div.stack", h("p.quiet", "Loading…"));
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
      if (once) return;
    } catch (error) {
      if (mine !== latest) return;
      if (shown === undefined) fill(content);
      if (trouble.textContent !== error.message) fill(trouble, problem(error));
    } finally {
      element.removeAttribute("aria-busy");
    }
    timer = setTimeout(update, INTERVAL);
  }

  addEventListener(REFRESH, update);
  update();
  return element;
}

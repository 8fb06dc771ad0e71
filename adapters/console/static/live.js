import { fill, h, nodes } from "./dom.js";
import { stringify } from "./json.js";
import { learnNames } from "./names.js";
import { patch } from "./patch.js";

const INTERVAL = 2000;
const REFRESH = "refresh";

export const problem = (error) => h("p.problem", { role: "alert" }, error.message);

/** Has everything on the page load again now. */
export const refresh = () => dispatchEvent(new Event(REFRESH));

function redraw(element, content) {
  const hadFocus = element.contains(document.activeElement);
  patch(element, nodes([content]));
  if (hadFocus && !element.contains(document.activeElement)) element.focus({ preventScroll: true });
}

const isShown = (error) => [...document.querySelectorAll(".trouble")].some((trouble) => trouble.textContent === error.message);

/** Shows what load gives, and keeps it current while it is on the page. An error stands above the last good data. */
export function live(load, render, { once = false } = {}) {
  const trouble = h("div.trouble");
  const content = h("div.stack", { tabindex: -1 }, h("p.quiet", "Loading…"));
  const element = h("div", { "aria-busy": "true" }, trouble, content);
  let shown;
  let timer;
  let latest = 0;

  async function update(event) {
    clearTimeout(timer);
    if (latest > 0 && !element.isConnected) return removeEventListener(REFRESH, update);
    const mine = ++latest;
    try {
      if (shown === undefined || !document.hidden) {
        const data = await load();
        const json = stringify(data);
        const hasNewNames = await learnNames(json);
        if (mine !== latest) return;
        // After an act a form may be ready to go, though the data is as it was.
        if (json !== shown || hasNewNames || event) redraw(content, render(data));
        shown = json;
        fill(trouble);
        content.classList.remove("stale");
        if (once) return;
      }
    } catch (error) {
      if (mine !== latest) return;
      if (shown === undefined) fill(content);
      content.classList.add("stale");
      if (!isShown(error)) fill(trouble, problem(error));
    } finally {
      if (mine === latest) element.removeAttribute("aria-busy");
    }
    timer = setTimeout(update, INTERVAL);
  }

  addEventListener(REFRESH, update);
  update();
  return element;
}

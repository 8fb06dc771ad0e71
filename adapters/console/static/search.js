// A search shows what it has found so far, and goes on while it is on the page.

import { get, url } from "./api.js";
import { fill, h, nodes } from "./dom.js";
import { stringify } from "./json.js";
import { problem } from "./live.js";
import { learnNames } from "./names.js";
import { patch } from "./patch.js";

/** Fills one page of a route that takes partial. render gets its items, its next, and whether the search goes on. */
export function search(path, after, limit, render) {
  const trouble = h("div.trouble");
  const content = h("div.stack", h("p.quiet", "Searching…"));
  const element = h("div", { "aria-busy": "true" }, trouble, content);

  async function run() {
    const items = [];
    let next = after;
    try {
      for (let isSearching = true; isSearching; ) {
        const page = await get(path + url`&partial=true&limit=${limit - items.length}&after=${next}`);
        await learnNames(stringify(page.items));
        items.push(...page.items);
        next = page.next;
        isSearching = Boolean(next) && items.length < limit && element.isConnected;
        patch(content, nodes([render({ items, next, isSearching })]));
      }
    } catch (error) {
      fill(trouble, problem(error));
      patch(content, nodes([items.length > 0 && render({ items, next })]));
    }
    element.removeAttribute("aria-busy");
  }

  run();
  return element;
}

import { get, url } from "../api.js";
import { h } from "../dom.js";
import { live } from "../live.js";

const MARKS = { gap: "[Some output has aged out.]\n", truncated: "\n[The rest was past the call’s limit.]" };

/** Shows the output of a call's latest attempt. Each load reads on from where the last stopped. */
export function output(id) {
  let known = { cursor: "", text: "" };

  async function load() {
    let { cursor, text } = known;
    for (let more = cursor !== "end"; more; ) {
      const page = await get(url`/v1/calls/${id}/output?after=${cursor}`);
      for (const item of page.items) text = item.type === "restart" ? "" : text + (item.text ?? MARKS[item.type] ?? "");
      cursor = page.cursor;
      more = cursor !== "end" && page.items.length > 0;
    }
    known = { cursor, text };
    return text;
  }

  return live(load, (text) => (text ? [h("h3", "Output"), h("pre", h("bdi", text))] : []));
}

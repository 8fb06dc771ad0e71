// The answers to what a person has done. They stand apart from the views, so that no refresh and no link takes them away.

import { h } from "./dom.js";

export const notices = h("section.notices", { "aria-label": "Answers to what you did", "aria-live": "polite" });

/** Returns the notice, which stays until it is dismissed. */
export function tell(content, { isProblem = false } = {}) {
  const dismiss = () => {
    const neighbour = notice.nextElementSibling ?? notice.previousElementSibling;
    notice.remove();
    (neighbour?.lastElementChild ?? document.querySelector("main")).focus({ preventScroll: true });
  };
  const notice = h(
    isProblem ? "div.notice.refused" : "div.notice",
    h("div", { role: isProblem && "alert" }, content),
    h("button.subtle", { type: "button", onclick: dismiss }, "Dismiss"),
  );
  notices.append(notice);
  notices.scrollTo(0, notices.scrollHeight);
  return notice;
}

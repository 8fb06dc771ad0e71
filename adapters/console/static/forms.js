// Whatever a person fills in or presses.

import { settle, viewer } from "./api.js";
import { fill, h } from "./dom.js";
import { problem, refresh } from "./live.js";
import { tell } from "./notices.js";
import { empty, go, here } from "./parts.js";
import { keyed } from "./patch.js";

/** Two presses that are this close in time and in place are one. */
const TWICE = { milliseconds: 500, pixels: 30 };

let lastPress = { timeStamp: -Infinity };

// The second half of a double click would act again, or land on whatever button has come to stand there.
function ignoreSecondPress(event) {
  const control = event.target.closest?.("button, a");
  const isByPointer = event.detail > 0;
  if (!control || !isByPointer) return;
  const isNear = Math.hypot(event.clientX - lastPress.clientX, event.clientY - lastPress.clientY) < TWICE.pixels;
  if (control.matches("button") && (event.detail > 1 || (isNear && event.timeStamp - lastPress.timeStamp < TWICE.milliseconds))) {
    event.preventDefault();
    event.stopPropagation();
  }
  lastPress = event;
}

addEventListener("click", ignoreSecondPress, { capture: true });
addEventListener(
  "keydown",
  (event) => event.repeat && event.key === "Enter" && !event.target.matches("textarea") && event.preventDefault(),
);

// A control's name becomes a property of its form, so no name may come from an agent without a prefix.
export const field = (label, control) => h("label", h("span", label), control);
export const input = (name, attributes = {}) => h("input", { name, autocomplete: "off", ...attributes });
export const button = (label, attributes = {}) => h("button", attributes, label);
export const primary = (label, attributes = {}) => button(label, { class: "primary", ...attributes });
export const checkbox = (label, name, isChecked) => h("label.check", input(name, { type: "checkbox", checked: isChecked && "" }), label);

/** For a form with several answers. Enter in a field presses the form's first button, so this brings one that cannot be pressed. */
export const quietField = (label, name) => [field(label, input(name)), button("", { disabled: "", hidden: "" })];

export const textarea = (name, text, attributes = {}) =>
  Object.assign(h("textarea", { name, spellcheck: "false", ...attributes }), { defaultValue: text });

/** choices is a list of values, or maps each to its label. */
export function select(name, choices, current) {
  const pairs = Array.isArray(choices) ? choices.map((choice) => [choice, choice]) : Object.entries(choices);
  return h(
    "select",
    { name },
    pairs.map(([value, label]) => h("option", { value, selected: value === current && "" }, label)),
  );
}

/** Splits what was typed into a field for several names. */
export const listOf = (text) => text.split(/[\s,]+/).filter(Boolean);

/** Takes one submission at a time. */
function oneAtATime(spec, content, handle) {
  async function onsubmit(event) {
    event.preventDefault();
    if (element.ariaBusy) return;
    element.ariaBusy = "true";
    await handle(Object.fromEntries(new FormData(element)), event.submitter, element);
    element.ariaBusy = null;
  }
  const element = h(`form.${spec}`, { onsubmit }, content);
  return keyed(element.textContent, element);
}

/** A form that changes nothing. submit gets the fields and the pressed button's value. What it returns or throws shows below. */
export function form(spec, submit, ...content) {
  const outcome = h("div.outcome", { "aria-live": "polite" });
  return oneAtATime(spec, [content, outcome], async (fields, pressed) => {
    try {
      fill(outcome, await submit(fields, pressed?.value));
    } catch (error) {
      fill(outcome, problem(error));
    }
  });
}

function failure(error, label) {
  if (!error.isUnsettled) return [h("strong", `“${label}” was not done. `), error.message];
  return [
    h("strong", `“${label}” may or may not have been done. `),
    error.message,
    " While you stay on this page, pressing it again will not do it twice.",
  ];
}

/**
 * A form that changes something. submit returns what has happened, in words that stand by themselves, or nothing if it did not try.
 * That becomes a notice, as does an error. The fields are cleared only after a success.
 */
export function act(spec, submit, ...content) {
  let complaint;
  return oneAtATime(spec, content, async (fields, pressed, element) => {
    const [label, actor] = [(pressed ?? element.querySelector("button")).textContent, viewer.actor];
    try {
      const answer = await submit(fields, pressed?.value);
      // An answer may hold a secret, which is not for whoever comes next.
      if (!answer || viewer.actor !== actor) return;
      settle(element);
      complaint?.remove();
      tell(answer);
      element.reset();
    } catch (error) {
      if (error.attempt) settle(element, error);
      complaint?.remove();
      complaint = viewer.actor === actor ? tell(failure(error, label), { isProblem: true }) : undefined;
    }
    refresh();
  });
}

/** A button that changes something, after a question if one is given. run is as act's submit. */
export const action = (label, run, question) => act("row", () => (!question || confirm(question)) && run(), button(label));

export function filters(...fields) {
  const search = (given) =>
    go(here({ ...Object.fromEntries(Object.entries(given).map(([name, text]) => [name, text.trim()])), after: "" }));
  return form("row", search, fields, button("Search"));
}

/** The form for an answer, if the viewer may give one. Groups bind admins too. */
export function forApprovers(groups, answerForm) {
  if (!viewer.is("approver")) return false;
  const lacking = (groups ?? []).filter((group) => !viewer.groups.includes(group));
  if (lacking.length === 0) return answerForm();
  return empty(`You cannot answer this: ${viewer.identity ? "you are" : "your key is"} not in the group ${lacking.join(" or ")}.`);
}

export function copyable(text) {
  const copy = async ({ target }) => {
    // Only a secure page has a clipboard, so the text is selected too.
    getSelection().selectAllChildren(target.previousElementSibling);
    await navigator.clipboard?.writeText(text);
    target.textContent = navigator.clipboard ? "Copied" : "Selected";
  };
  return h("span.row", h("code", text), button("Copy", { type: "button", onclick: copy }));
}

// Brings what is on the page up to date in place, so that focus, selection, scrolling and open details stay as they are.

import { handlersOf } from "./dom.js";

/** Says what an element is about. One on the page is never reused for something else, so a button cannot come to act on another row. */
export function keyed(key, element) {
  element.dataset.key = `${element.dataset.key ?? ""} ${key}`;
  return element;
}

const kindOf = (node) => `${node.nodeName} ${node.classList?.[0] ?? ""} ${node.dataset?.key ?? ""}`;

function isChanged(control) {
  if (control.type === "checkbox") return control.checked !== control.defaultChecked;
  if (!control.options) return control.value !== control.defaultValue.replace(/\r\n?/g, "\n");
  return (
    control.selectedIndex !==
    Math.max(
      0,
      [...control.options].findIndex((option) => option.defaultSelected),
    )
  );
}

/** The forms in a node that a person has typed in, or that wait for an answer. */
function formsAtWork(node) {
  if (!(node instanceof Element)) return [];
  const forms = node.matches("form") ? [node] : [...node.querySelectorAll("form")];
  return forms.filter((form) => form.ariaBusy || [...form.querySelectorAll("input, textarea, select")].some(isChanged));
}

function copyAttributes(shown, fresh) {
  for (const name of new Set([...shown.getAttributeNames(), ...fresh.getAttributeNames()])) {
    const wanted = fresh.getAttribute(name);
    if (name === "open" || wanted === shown.getAttribute(name)) continue;
    // The content security policy allows styles only by way of the object model.
    if (name === "style") shown.style.cssText = fresh.style.cssText;
    else if (wanted === null) shown.removeAttribute(name);
    else shown.setAttribute(name, wanted);
  }
  for (const name of handlersOf(fresh)) shown[name] = fresh[name];
}

/** An element of the class own is filled by its view, when a person asks. */
function update(shown, fresh) {
  if (!(shown instanceof Element)) {
    if (shown.data !== fresh.data) shown.data = fresh.data;
  } else if (shown.matches("form")) {
    // A form belongs to the person. One that has to differ has another key.
    shown.classList.remove("outdated");
  } else if (!shown.matches(".own")) {
    copyAttributes(shown, fresh);
    patch(shown, [...fresh.childNodes]);
  }
  return shown;
}

/** Gives an element these children. A form that is no longer wanted stays for as long as it holds a person's work. */
export function patch(parent, children) {
  const spare = Map.groupBy(parent.childNodes, kindOf);
  const wanted = new Set(
    children.map((fresh) => {
      const shown = spare.get(kindOf(fresh))?.shift();
      return shown ? update(shown, fresh) : fresh;
    }),
  );
  for (const node of [...spare.values()].flat()) {
    const forms = formsAtWork(node);
    for (const form of forms) form.classList.add("outdated");
    if (forms.length === 0) node.remove();
  }
  // A node that is moved loses its focus, so those that are in order are left where they are.
  let place = parent.firstChild;
  for (const node of wanted) {
    while (place && !wanted.has(place)) place = place.nextSibling;
    if (node === place) place = place.nextSibling;
    else parent.insertBefore(node, place);
  }
}

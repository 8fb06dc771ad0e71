// All text enters the page through here, as text nodes.

const HIDDEN = /(?![\n\t]|\r\n)[\p{C}\p{Default_Ignorable_Code_Point}\u2800]|(?!\r\n)[^\S \n\t]/u;
// An emoji is matched first, since its joiners and selectors hide nothing.
const PIECES = new RegExp(`(\\p{RGI_Emoji})|(${HIDDEN.source})`, "v");

/** Shows each character that cannot be seen, or that reorders others, by its code. */
function visible(text) {
  if (!HIDDEN.test(text)) return text;
  return text.split(PIECES).flatMap((part, index) => {
    if (!part || index % 3 < 2) return part ?? [];
    const code = part.codePointAt(0).toString(16).toUpperCase().padStart(4, "0");
    return h("mark", { title: "A hidden character" }, `U+${code}`);
  });
}

export const nodes = (children) =>
  children
    .flat(Infinity)
    .filter((child) => child != null && child !== false && child !== "")
    .flatMap((child) => (child instanceof Node ? child : visible(String(child))))
    .filter((child) => child !== "")
    .map((child) => (child instanceof Node ? child : new Text(child)));

const handlers = new WeakMap();

/** The names of the properties, such as onclick, that an element was made with. */
export const handlersOf = (element) => handlers.get(element) ?? [];

function build(element, classes, children) {
  const [first] = children;
  const attributes = first?.constructor === Object ? children.shift() : {};
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) {
      element[name] = value;
      handlers.set(element, [...handlersOf(element), name]);
    } else if (value != null && value !== false) {
      element.setAttribute(name, value);
    }
  }
  if (classes.length) element.classList.add(...classes);
  return fill(element, children);
}

/** Makes an element from "tag.class", optional attributes, and children. */
export function h(spec, ...children) {
  const [tag, ...classes] = spec.split(".");
  return build(document.createElement(tag), classes, children);
}

export function svg(spec, ...children) {
  const [tag, ...classes] = spec.split(".");
  return build(document.createElementNS("http://www.w3.org/2000/svg", tag), classes, children);
}

export function fill(element, ...children) {
  element.replaceChildren();
  for (const node of nodes(children)) element.append(node);
  return element;
}

export function download(name, blob) {
  const href = URL.createObjectURL(blob);
  h("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

// Fields for JSON values, which give back the type that they were made for.

import { field, select, textarea } from "../forms.js";
import { isObject, Literal, stringify, typed } from "../json.js";

const WANTED = { number: "a number, such as 2500 or 25.5", list: "a list, such as [1, 2]", object: 'an object, such as {"name": 1}' };

function kindOf(value) {
  if (typeof value === "number" || value instanceof Literal) return "number";
  if (Array.isArray(value)) return "list";
  return isObject(value) ? "object" : "any";
}

function readAs(kind, name, text) {
  if (kind === "any") return typed(name, text);
  try {
    const value = typed(name, text);
    if (kindOf(value) === kind) return value;
  } catch {
    // The message below says more.
  }
  throw new Error(`${name} must be ${WANTED[kind]}.`);
}

const rowsFor = (text) => Math.min(8, text.split("\n").length + Math.floor(text.length / 60));

function gather(members) {
  return {
    fields: members.map(({ label, control }) => field(label, control)),
    read: () => Object.fromEntries(members.map(({ name, read }) => [name, read()])),
  };
}

/** Has a field for each member of an object. One that is not touched is given back as it came, hidden characters and all. */
export function valuesEditor(values) {
  const member = ([name, original]) => {
    const isText = typeof original === "string";
    const text = isText ? original : stringify(original);
    const control = typeof original === "boolean" ? select("", ["true", "false"], text) : textarea("", text, { rows: rowsFor(text) });
    const shown = control.value;
    const changed = () => (isText ? control.value : readAs(kindOf(original), name, control.value));
    return { name, label: name, control, read: () => (control.value === shown ? original : changed()) };
  };
  return gather(Object.entries(values).map(member));
}

const KINDS = { integer: "number", number: "number", array: "list", object: "object" };

/** Sees through what generators of schemas write for "or null", and for a type with a name. */
function plainForm(schema, root) {
  const resolved = (part) => root.$defs?.[part.$ref?.replace("#/$defs/", "")] ?? part;
  const named = resolved(schema);
  const choices = (named.anyOf ?? named.oneOf ?? []).filter((choice) => choice.type !== "null");
  const only = choices.length === 1 ? resolved(choices[0]) : named;
  const types = [only.type ?? []].flat().filter((type) => type !== "null");
  return { type: types.length === 1 ? types[0] : "JSON", choices: only.enum ?? (types.join() === "boolean" && [true, false]) };
}

/** Has a field for each member of an object's schema. An optional one that is left empty is left out. */
export function schemaEditor(schema) {
  const member = ([name, definition]) => {
    const { type, choices } = plainForm(definition, schema);
    const isRequired = schema.required?.includes(name) ?? false;
    const label = isRequired ? name : `${name} (optional)`;
    let control = textarea(`input:${name}`, "", { rows: 1, placeholder: type, required: isRequired && type !== "string" && "" });
    let given = () => (type === "string" ? control.value : readAs(KINDS[type] ?? "any", name, control.value));
    if (choices) {
      const labels = choices.map((choice) => (typeof choice === "string" ? choice : stringify(choice)));
      control = select(`input:${name}`, ["", ...labels]);
      control.required = isRequired;
      given = () => choices[control.selectedIndex - 1];
    }
    return { name, label, control, read: () => (control.value === "" && !isRequired ? undefined : given()) };
  };
  return gather(Object.entries(schema.properties).map(member));
}

// JSON whose numbers keep their digits, since a double would show another amount than was approved.

export class Literal {
  constructor(text) {
    this.text = text;
  }

  toString() {
    return this.text;
  }
}

const TOKEN = /"[^"\\]*(?:\\.[^"\\]*)*"|-?\d[\d.eE+-]*/g;
// No sender can know this key.
const MARK = crypto.getRandomValues(new Uint32Array(4)).join("-");

export function parse(text) {
  const marked = text.replace(TOKEN, (token) => (token[0] === '"' || String(Number(token)) === token ? token : `{"${MARK}":"${token}"}`));
  return JSON.parse(marked, (_, value) => (value?.[MARK] ? new Literal(value[MARK]) : value));
}

export const isObject = (value) => value !== null && typeof value === "object" && !Array.isArray(value) && !(value instanceof Literal);

export function stringify(value) {
  if (value instanceof Literal) return value.text;
  if (Array.isArray(value)) return `[${value.map(stringify)}]`;
  if (!isObject(value)) return JSON.stringify(value);
  const members = Object.entries(value).filter(([, member]) => member !== undefined);
  return `{${members.map(([name, member]) => `${JSON.stringify(name)}:${stringify(member)}`)}}`;
}

/** Reads what a person typed, and names the field if it is not JSON. */
export function typed(label, text) {
  try {
    JSON.parse(text);
  } catch {
    throw new Error(`${label} must be JSON, such as 12, true, "text" or {"name": 1}.`);
  }
  return parse(text);
}

// JSON without its habits that alter data: rounding numbers, and writing what it cannot hold as null or {}.

const { rawJSON } = JSON as unknown as { rawJSON(text: string): unknown };

/** A number with a fraction or an exponent that has more digits than a float keeps. It is written with all of them. */
export class Decimal {
  readonly digits: string;

  constructor(digits: string) {
    if (!NUMBER.test(digits)) throw new TypeError(`${JSON.stringify(digits)} is not a number of JSON`);
    this.digits = digits;
  }

  valueOf(): number {
    return Number(this.digits);
  }

  toString(): string {
    return this.digits;
  }

  toJSON(): unknown {
    return rawJSON(this.digits);
  }
}

/** The type of a value once it has been through JSON. */
export type Jsonified<T> = unknown extends T
  ? T
  : T extends Decimal | bigint
    ? T | number
    : T extends { toJSON(): infer Written }
      ? Written
      : T extends object
        ? { [Key in keyof T]: Jsonified<T[Key]> }
        : T;

const NUMBER = /^-?(0|[1-9]\d*)(?:\.(\d+))?(?:[eE][+-]?\d+)?$/;
// A float keeps any number of up to 15 digits with a small exponent. Text that has no other is spared the slow reviver.
const LONG_NUMBER = /(?:^|[:,[])\s*-?(?:[\d.]{16}|[\d.]+[eE][+-]?\d{3})/;

function significantDigits(literal: string): string {
  const [, whole = "", fraction = ""] = NUMBER.exec(literal) ?? [];
  const digits = whole + fraction;
  let end = digits.length;
  while (digits[end - 1] === "0") end--;
  return digits.slice(0, end).replace(/^0+/, "");
}

function keepDigits(_key: string, value: unknown, context?: { source?: string }): unknown {
  const source = context?.source;
  if (typeof value !== "number" || source === undefined) return value;
  if (/^-?\d+$/.test(source)) return Number.isSafeInteger(value) ? value : BigInt(source);
  const isExact = Number.isFinite(value) && significantDigits(String(value)) === significantDigits(source);
  return isExact ? value : new Decimal(source);
}

/** Reads JSON. An integer beyond 2^53 becomes a bigint, and any other number that a float would round a Decimal. */
export function decode<T = unknown>(text: string): T {
  return JSON.parse(text, LONG_NUMBER.test(text) ? keepDigits : undefined);
}

function refuseLoss(key: string, value: unknown): unknown {
  if (!key.isWellFormed() || (typeof value === "string" && !value.isWellFormed())) {
    throw notJson("half of a surrogate pair, which toWellFormed() would replace", key);
  }
  if (typeof value === "bigint") return rawJSON(String(value));
  if (typeof value === "number" && !Number.isFinite(value)) throw notJson(String(value), key);
  if (typeof value !== "object" || value === null || Array.isArray(value)) return value;
  if (value instanceof Promise) throw notJson("a promise", key);
  if (Symbol.iterator in value || Symbol.asyncIterator in value) {
    throw notJson(`a collection that is no array, ${Object.prototype.toString.call(value)}`, key);
  }
  return value;
}

function notJson(what: string, key: string): TypeError {
  return new TypeError(`JSON cannot hold ${what}${key && `, at ${JSON.stringify(key)}`}`);
}

/** Writes JSON, with every digit of a bigint or a Decimal. It throws for NaN, broken text, a promise, a Map, a Set or an iterator. */
export function encode(value: unknown): string {
  return JSON.stringify(value, refuseLoss) ?? "null";
}

/** Returns JSON's values with each Decimal as the nearest float. */
export function rounded(value: unknown): unknown {
  if (value instanceof Decimal) return value.valueOf();
  if (Array.isArray(value)) return value.map(rounded);
  if (typeof value !== "object" || value === null) return value;
  return Object.fromEntries(Object.entries(value).map(([key, member]) => [key, rounded(member)]));
}

// Schemas, reduced to what the providers accept. sdk/testdata/model_schemas.json has examples.

import { Decimal, encode } from "../json.ts";

export type JsonSchema = Record<string, unknown>;

/** What Anthropic takes at the top of a tool's schema. */
const PROPERTY_NAME = /^[A-Za-z0-9_.-]{1,64}$/;
const COMBINATORS = ["anyOf", "oneOf", "allOf"];
const FORMATS: unknown[] = ["date-time", "time", "date", "duration", "email", "hostname", "ipv4", "ipv6", "uuid"];
const BOUNDS = ["minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf"];
/** The keywords that a provider is given as they are, and those that the model is only told of. */
const KEPT: Record<string, string[]> = { integer: BOUNDS, number: BOUNDS, array: ["minItems", "maxItems"] };
const TOLD = ["default", "format", "maxLength", "minLength", "not", "pattern", "prefixItems", "uniqueItems"];

/** A provider cannot enforce the schema. */
export class Inexpressible extends Error {}

export function isObject(value: unknown): value is Record<string, unknown> {
  return typeof value === "object" && value !== null && !Array.isArray(value) && !(value instanceof Decimal);
}

function objectOf(value: unknown): JsonSchema {
  return isObject(value) ? value : {};
}

function listed(node: JsonSchema, ...keywords: string[]): unknown[] {
  return keywords.filter((keyword) => keyword in node).flatMap((keyword) => node[keyword]);
}

function constants(node: JsonSchema): unknown[] {
  return "const" in node ? [...listed(node, "enum"), node.const] : listed(node, "enum");
}

function mapValues(object: unknown, change: (value: unknown, key: string) => unknown): JsonSchema {
  return Object.fromEntries(Object.entries(objectOf(object)).map(([key, value]) => [key, change(value, key)]));
}

function isPlainObject(node: JsonSchema): boolean {
  return node.type === "object" && ![...COMBINATORS, "not", "enum"].some((keyword) => keyword in node);
}

/** Returns a schema of a plain object, as providers need. Any other is wrapped, as the property `answer` of one. */
export function forAnswer(whole: unknown): { schema: JsonSchema; wrapped: boolean } {
  const wrapped = !isPlainObject(objectOf(whole));
  return { schema: wrapped ? wrap(whole, "answer") : portable(whole, ""), wrapped };
}

/** Is `forAnswer` for a tool's arguments, where the property is `input`. */
export function forTool(whole: unknown): { schema: JsonSchema; wrapped: boolean } {
  const top = objectOf(whole);
  const wrapped = !isPlainObject(top) || !Object.keys(objectOf(top.properties)).every((name) => PROPERTY_NAME.test(name));
  return { schema: wrapped ? wrap(whole, "input") : portable(whole, ""), wrapped };
}

function wrap(schema: unknown, name: string): JsonSchema {
  const { $defs, definitions, ...inner } = portable(schema, `/properties/${name}`);
  const top = { type: "object", properties: { [name]: inner }, required: [name], additionalProperties: false };
  return { ...top, ...($defs ? { $defs } : {}), ...(definitions ? { definitions } : {}) };
}

/** Writes each schema as an object, gives each array its items, and points references at where the root has moved to. */
function portable(schema: unknown, root: string): JsonSchema {
  if (schema === false) return { not: {} };
  const { $schema: _dialect, $id: _id, ...given } = objectOf(schema);
  const below = (each: unknown): JsonSchema => portable(each, root);
  const out = mapValues(given, (value, keyword) => {
    if (keyword === "$ref") return String(value).replace(/^#(?=$|\/properties\/)/, `#${root}`);
    if (["properties", "patternProperties", "$defs", "definitions"].includes(keyword)) return mapValues(value, below);
    if (value === false || !["items", "prefixItems", ...COMBINATORS, "not", "additionalProperties"].includes(keyword)) return value;
    return Array.isArray(value) ? value.map(below) : below(value);
  });
  if (listed(out, "type").includes("array")) out.items ??= {};
  return out;
}

/** Reduces a schema from `forAnswer` or `forTool`. The result allows more than the whole does. */
export function forOpenAI(whole: JsonSchema): JsonSchema {
  return new Reducer(whole, { allRequired: true, recursive: true }).reduced();
}

/** Is `forOpenAI` for Anthropic, whose library reduces a schema further. */
export function forAnthropic(whole: JsonSchema): JsonSchema {
  return new Reducer(whole, { allRequired: false, recursive: false }).reduced();
}

interface Dialect {
  /** An optional property must be required, and null instead. */
  allRequired: boolean;
  recursive: boolean;
}

class Reducer {
  readonly #root: JsonSchema;
  readonly #dialect: Dialect;
  /** Those that are referred to. One that is still being reduced is null. */
  readonly #definitions = new Map<string, JsonSchema | null>();

  constructor(root: JsonSchema, dialect: Dialect) {
    this.#root = root;
    this.#dialect = dialect;
  }

  reduced(): JsonSchema {
    const top = this.#reduce(this.#root, "#");
    return this.#definitions.size > 0 ? { ...top, $defs: Object.fromEntries(this.#definitions) } : top;
  }

  #reduce(schema: unknown, path: string): JsonSchema {
    const variants = this.#variants(objectOf(schema), path);
    const description = describe(objectOf(schema));
    const [first = {}] = variants;
    // A reference can have nothing beside it.
    const reduced = variants.length === 1 && !(description && "$ref" in first) ? first : { anyOf: variants };
    return description ? { ...reduced, description } : reduced;
  }

  #variants(node: JsonSchema, path: string): JsonSchema[] {
    if (typeof node.$ref === "string") {
      this.#follow(node.$ref, path);
      return [{ $ref: node.$ref }];
    }
    const options = listed(node, ...COMBINATORS);
    if ((options.length > 0 && "properties" in node) || (options.length > 1 && "allOf" in node)) {
      throw new Inexpressible(`${path} must fit several schemas at once`);
    }
    if (options.length > 0) return options.map((option) => this.#reduce(option, path));
    if (constants(node).length > 0) return enums(constants(node), path);
    if (!("type" in node)) throw new Inexpressible(`${path} can be any value; give it a type`);
    return listed(node, "type").map((type) => this.#ofType(node, String(type), path));
  }

  #follow(reference: string, path: string): void {
    const name = reference.replace(/^#\/\$defs\//, "");
    const declared = objectOf(this.#root.$defs);
    if (reference === "#" || this.#definitions.get(name) === null) {
      if (!this.#dialect.recursive) throw new Inexpressible(`${path} is recursive`);
    } else if (!Object.hasOwn(declared, name)) {
      throw new Inexpressible(`${path} refers to ${reference}, which is not in $defs`);
    } else if (!this.#definitions.has(name)) {
      this.#definitions.set(name, null);
      this.#definitions.set(name, this.#reduce(declared[name], reference));
    }
  }

  #ofType(node: JsonSchema, type: string, path: string): JsonSchema {
    if (type === "object") return this.#object(node, path);
    const reduced: JsonSchema = { type };
    for (const keyword of KEPT[type] ?? []) if (keyword in node) reduced[keyword] = node[keyword];
    if (type === "string" && FORMATS.includes(node.format)) reduced.format = node.format;
    if (type === "array") {
      const leading = listed(node, "prefixItems");
      const rest = Object.keys(objectOf(node.items)).length > 0 ? [node.items] : [];
      reduced.items = this.#reduce(leading.length > 0 ? { anyOf: [...leading, ...rest] } : node.items, `${path}/items`);
    }
    return reduced;
  }

  #object(node: JsonSchema, path: string): JsonSchema {
    const names = Object.keys(objectOf(node.properties));
    const isOpen = (node.additionalProperties ?? !("properties" in node)) !== false;
    if ((names.length === 0 && isOpen) || "patternProperties" in node) {
      throw new Inexpressible(`${path} is a map; use a list of objects with a key and a value`);
    }
    const { allRequired } = this.#dialect;
    const isRequired = (name: string): boolean => listed(node, "required").includes(name);
    const properties = mapValues(node.properties, (schema, name) => {
      const reduced = this.#reduce(schema, `${path}/${name}`);
      return allRequired && !isRequired(name) && !allowsNull(this.#root, [schema]) ? { anyOf: [reduced, { type: "null" }] } : reduced;
    });
    return { type: "object", properties, required: allRequired ? names : names.filter(isRequired), additionalProperties: false };
  }
}

/** Returns one for each type among the values. */
function enums(values: unknown[], path: string): JsonSchema[] {
  if (values.some((value) => isObject(value) || Array.isArray(value))) {
    throw new Inexpressible(`${path} has an object or an array as a constant`);
  }
  const typeOf = (value: unknown): string => (["string", "boolean"].includes(typeof value) ? typeof value : "number");
  const byType = Map.groupBy(values, (value) => (value === null ? "null" : typeOf(value)));
  return [...byType.keys()].sort().map((type) => (type === "null" ? { type } : { type, enum: byType.get(type) }));
}

function describe(node: JsonSchema): string {
  const told = TOLD.filter((keyword) => (node[keyword] ?? null) !== null && (keyword !== "format" || !FORMATS.includes(node.format)));
  const notes = told.map((keyword) => `${keyword}: ${encode(node[keyword])}`).join(", ");
  const description = String(node.description ?? "");
  return notes ? `${description} (${notes})`.trim() : description;
}

/** Removes each null that a strict provider has a model write for a property which it leaves out. */
export function dropNulls(root: JsonSchema, value: unknown, schemas: unknown[] = [root]): void {
  const candidates = shapes(root, schemas);
  if (candidates.length === 0) return;
  if (Array.isArray(value)) {
    const below = candidates.flatMap((shape) => listed(shape, "items", "prefixItems"));
    for (const item of value) dropNulls(root, item, below);
  } else if (isObject(value)) {
    for (const [name, member] of Object.entries(value)) {
      const owners = candidates.filter((shape) => Object.hasOwn(objectOf(shape.properties), name));
      const below = owners.map((owner) => objectOf(owner.properties)[name]);
      const isOptional = owners.some((owner) => !listed(owner, "required").includes(name));
      if (member === null && isOptional && !allowsNull(root, below)) delete value[name];
      dropNulls(root, member, below);
    }
  }
}

function allowsNull(root: JsonSchema, schemas: unknown[]): boolean {
  return shapes(root, schemas).some((shape) => {
    if (constants(shape).length > 0) return constants(shape).includes(null);
    return listed(shape, "type").includes("null") || !["type", "$ref", ...COMBINATORS].some((keyword) => keyword in shape);
  });
}

/** Returns the schemas, with those that they refer to or choose among. */
function shapes(root: JsonSchema, schemas: unknown[], followed = new Set<string>()): JsonSchema[] {
  return schemas.map(objectOf).flatMap((node) => {
    const options = listed(node, ...COMBINATORS);
    if (typeof node.$ref === "string" && !followed.has(node.$ref)) {
      followed.add(node.$ref);
      const [, ...segments] = node.$ref.split("/");
      options.push(segments.reduce((target, segment) => objectOf(target[segment]), root));
    }
    return [node, ...shapes(root, options, followed)];
  });
}

import type { StandardJSONSchemaV1, StandardSchemaV1 } from "@standard-schema/spec";
import { Failure } from "./errors.ts";
import { rounded } from "./json.ts";

/** A schema of any library that follows Standard Schema, such as zod, Valibot or ArkType. */
export type Schema<Output = unknown, Input = unknown> = StandardSchemaV1<Input, Output>;

function explain({ path = [], message }: StandardSchemaV1.Issue): string {
  const place = path.map((segment) => String(typeof segment === "object" ? segment.key : segment)).join(".");
  return place ? `${place}: ${message}` : message;
}

/** Returns a value as its schema reads it, or throws a Failure with that code. */
export async function validate<Output>(schema: Schema<Output>, value: unknown, code: string): Promise<Output> {
  const checked = await schema["~standard"].validate(value);
  if (!checked.issues) return checked.value;
  throw new Failure(checked.issues.map(explain).join("; "), { code });
}

/** Is `validate` for what was read from JSON. A schema that wants a float where a Decimal came gets the nearest. */
export function validateDecoded<Output>(schema: Schema<Output>, value: unknown, code: string): Promise<Output> {
  return validate(schema, value, code).catch(() => validate(schema, rounded(value), code));
}

/** Returns the JSON Schema of what a schema takes or gives, or undefined if its library cannot write one for it. */
export function jsonSchemaOf(schema: Schema | undefined, side: "input" | "output"): Record<string, unknown> | undefined {
  const standard: Partial<StandardJSONSchemaV1.Props> | undefined = schema?.["~standard"];
  try {
    return standard?.jsonSchema?.[side]({ target: "draft-2020-12" });
  } catch {
    // It has a type that JSON Schema lacks, such as a bigint. The agent still checks each value itself.
    return undefined;
  }
}

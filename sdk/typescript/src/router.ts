import { jsonSchemaOf, type Schema, validate, validateDecoded } from "./schema.ts";
import type { Api, CallInfo, Delivery } from "./types.ts";

/** What a function gets beside its input. */
export interface CallContext extends CallInfo {
  /** Aborts when the call is cancelled, times out or is given back. */
  signal: AbortSignal;
}

export type Implementation<Input, Output> = (input: Input, context: CallContext) => Output | PromiseLike<Output>;

export interface FunctionOptions<Input = unknown, Output = unknown>
  extends Omit<Api["Function"], "name" | "kind" | "input_schema" | "output_schema"> {
  /** Checks the input, and gives it its type. Callers see it as a JSON Schema, if its library can write one. */
  input?: Schema<Input>;
  /** The same for the result. */
  output?: Schema<unknown, Output>;
  /** Webhooks and schedules that call the function. Its input is then the provider's payload. */
  triggers?: Omit<Api["Definition"], "target">[];
  /** Turns a trigger's payload into the input. A direct call's input does not pass through it. */
  transform?: (payload: never) => unknown;
}

export class DeclaredFunction {
  readonly #kind: Api["Function"]["kind"];
  readonly #options: FunctionOptions;
  readonly #implementation: Implementation<unknown, unknown>;

  constructor(kind: Api["Function"]["kind"], options: FunctionOptions, implementation: Implementation<unknown, unknown>) {
    this.#kind = kind;
    this.#options = options;
    this.#implementation = implementation;
  }

  declaration(name: string): Api["Function"] {
    const { input, output, triggers: _triggers, transform: _transform, ...fields } = this.#options;
    return { ...fields, name, kind: this.#kind, input_schema: jsonSchemaOf(input, "input"), output_schema: jsonSchemaOf(output, "output") };
  }

  triggers(target: string): Api["Definition"][] {
    return (this.#options.triggers ?? []).map((trigger) => ({ ...trigger, target }));
  }

  async invoke(given: unknown, call: CallInfo, signal: AbortSignal): Promise<unknown> {
    const { input, output, transform } = this.#options;
    let payload = given;
    // This goes by who called, so that no agent's input can pose as a delivery.
    if (call.caller.startsWith("trigger:")) {
      const { event, _meta } = given as { event: never; _meta: Delivery };
      call.delivery = _meta;
      payload = transform ? await transform(event) : event;
    }
    if (input) payload = await validateDecoded(input, payload, "invalid_input");
    const result = await this.#implementation(payload, { ...call, signal });
    return output ? validate(output, result, "invalid_result") : result;
  }
}

/** A group of functions. With a prefix, they are named <prefix>_<name>. */
export class Router {
  readonly #prefix: string;
  protected readonly functions = new Map<string, DeclaredFunction>();

  constructor(prefix = "") {
    this.#prefix = prefix && `${prefix}_`;
  }

  /** Declares a function of plain code. */
  skill<Input, Output>(name: string, run: Implementation<Input, Output>): this;
  skill<Input, Output>(name: string, options: FunctionOptions<Input, Output>, run: Implementation<Input, NoInfer<Output>>): this;
  skill(name: string, ...rest: unknown[]): this {
    return this.#declare("skill", name, rest);
  }

  /** Declares a function that uses a model's judgement. */
  reasoner<Input, Output>(name: string, run: Implementation<Input, Output>): this;
  reasoner<Input, Output>(name: string, options: FunctionOptions<Input, Output>, run: Implementation<Input, NoInfer<Output>>): this;
  reasoner(name: string, ...rest: unknown[]): this {
    return this.#declare("reasoner", name, rest);
  }

  /** Takes in the functions that another router has so far. */
  include(router: Router): this {
    for (const [name, declared] of router.functions) this.#add(name, declared);
    return this;
  }

  #declare(kind: Api["Function"]["kind"], name: string, rest: unknown[]): this {
    const [options, run] = rest.length === 1 ? [{}, rest[0]] : rest;
    if (typeof run !== "function") throw new TypeError(`the last argument for ${name} must be its function`);
    this.#add(name, new DeclaredFunction(kind, options as FunctionOptions, run as Implementation<unknown, unknown>));
    return this;
  }

  #add(name: string, declared: DeclaredFunction): void {
    if (this.functions.has(this.#prefix + name)) throw new Error(`${this.#prefix + name} is declared twice`);
    this.functions.set(this.#prefix + name, declared);
  }
}

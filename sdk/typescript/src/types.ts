import type { components } from "./api.gen.ts";

type Schemas = components["schemas"];

/** The document lets a body have further fields. As a type that would let any misspelling pass, and make Omit forget the known ones. */
type KnownFields<Body> = { [Field in keyof Body as string extends Field ? never : Field]: Body[Field] };

/** The bodies of the REST API, by their names in its OpenAPI document. */
export type Api = { [Name in keyof Schemas]: KnownFields<Schemas[Name]> };

/** A stored CloudEvent. Its extensions stand beside these attributes. */
export interface Message<Data = unknown> {
  id: string;
  type: string;
  source: string;
  subject?: string;
  time?: string;
  /** The payload. Data that is neither JSON nor text is in `data_base64`. */
  data: Data;
  data_base64?: string;
  /** Who caused it: agent:<id>, key:<id>, trigger:<id> or system. */
  authid: string;
  correlationid?: string;
  causationid?: string;
  traceparent?: string;
  expirytime?: string;
  parleytrust?: string;
  parleystream: string;
  parleyrevision: string;
  parleyorigin?: string;
  /** Its payload is gone, and placeholders stand for it. */
  parleyerased?: true;
  [extension: string]: unknown;
}

/** Names an event for good. */
export function cursorOf(event: Message): string {
  return `${event.parleystream}@${event.parleyrevision}`;
}

/** The cursor that an event first had. A dead letter that is sent again has a new one. */
export function originOf(event: Message): string {
  return event.parleyorigin ?? cursorOf(event);
}

/** The data of an event that offers a call. */
export interface Offer {
  call_id: string;
  function: string;
  attempt: number;
  caller: string;
  consent: string;
  trust: string;
  input: unknown;
  session?: string;
  deadline?: string;
  /** The call that began the journal, if that is an earlier one. */
  origin?: string;
}

/** What started a function, if a trigger did. */
export interface Delivery {
  trigger_id: string;
  source: string;
  event_type: string;
  event_id: string;
  idempotency_key: string;
  received_at: string;
  vc_id?: string;
  shop?: string;
  /** It is a sample, and not the provider's. */
  test?: boolean;
}

/** What a function knows of the call that it is running for. */
export interface CallInfo extends Omit<Offer, "input"> {
  delivery?: Delivery;
}

/** Where an agent says what it is doing. `console` is one. */
export type Logger = Pick<Console, "info" | "warn">;

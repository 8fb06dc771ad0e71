// Durable, guarded agents for Parley.

export { Agent, type AgentOptions } from "./agent.ts";
export { actionHash, canonical, verifyReceipts } from "./canonical.ts";
export { Client, type ClientOptions, path, type RequestOptions } from "./client.ts";
export { Failure, type FailureOptions, NotAllowed, Problem, Unreachable, Withdrawn } from "./errors.ts";
export { type HarnessOptions, type HarnessResult, harness } from "./harness.ts";
export {
  type Answer,
  type CallOptions,
  call,
  currentCall,
  currentClient,
  note,
  type PauseOptions,
  pause,
  type SendOptions,
  type StartOptions,
  send,
  start,
} from "./inside.ts";
export { Decimal, decode, encode, type Jsonified } from "./json.ts";
export type { Handler } from "./mail.ts";
export { Memory, memory } from "./memory.ts";
export { emit, type FollowOptions, followOutput, type Output, outputToken } from "./output.ts";
export { protect, type ToolContext, type ToolOptions } from "./protect.ts";
export { registerErrors } from "./recorded-errors.ts";
export { type CallContext, type FunctionOptions, Router } from "./router.ts";
export type { Schema } from "./schema.ts";
export { branch, currentSignal, parallel, withSignal, withTimeout } from "./scope.ts";
export { type Schedule, sleep, type When } from "./sleep.ts";
export { step } from "./steps.ts";
export type { Api, CallInfo, Delivery, Logger, Message } from "./types.ts";

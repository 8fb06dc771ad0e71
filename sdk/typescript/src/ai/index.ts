// Models, and the tools that they use. Inside an agent's function each exchange and each use
// of a tool is in the journal, so a later run pays for nothing again and repeats no action.

export { type AskOptions, ask } from "./conversation.ts";
export { type Estimate, exchange, type Usage } from "./exchange.ts";
export { type Message, type Model, type Reply, type Request, StatusError } from "./model.ts";
export { gateway, mesh } from "./remote.ts";
export { type ToolDescription, ToolError, type Tools, tool } from "./tools.ts";

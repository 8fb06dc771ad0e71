// The mesh's functions and the gateway's tools, as tools of a model.

import { digest } from "../canonical.ts";
import { path } from "../client.ts";
import { Failure, messageOf, Problem } from "../errors.ts";
import { call, currentClient } from "../inside.ts";
import { type Run, targetOf } from "../run.ts";
import { here, thisRun } from "../scope.ts";
import { repeatableStep } from "../steps.ts";
import { postUntilDecided } from "./exchange.ts";
import { isRefusal, newTool, ToolError, type Tools } from "./tools.ts";

interface Declaration {
  name: string;
  description?: string;
  input_schema?: unknown;
}

interface GatewayTool extends Declaration {
  server: string;
  mutates_state: boolean;
}

interface Outcome {
  status: string;
  action_id?: string;
  detail?: string;
  result?: { content?: { type: string; text?: string; resource?: { text?: string } }[]; isError?: boolean } | null;
}

/** Offers the functions of an agent, or one agent.function. Each use is a child call. */
export function mesh(target: string): Tools {
  const declared = async (agent: string): Promise<Declaration[]> =>
    (await currentClient().request<{ functions?: Declaration[] }>("GET", path`/v1/agents/${agent}`)).functions ?? [];
  return listed("mesh", target, declared, (agent, { name }, input) => call(`${agent}.${name}`, input));
}

/** Offers the pinned tools of an MCP server behind the gateway, or one server.tool. */
export function gateway(target: string): Tools {
  const declared = async (server: string): Promise<GatewayTool[]> =>
    (await Array.fromAsync(currentClient().items<GatewayTool>("/v1/gateway/tools"))).filter((each) => each.server === server);
  return listed("gateway", target, declared, useGateway);
}

function listed<D extends Declaration>(
  where: string,
  target: string,
  declared: (owner: string) => Promise<D[]>,
  use: (owner: string, declaration: D, input: unknown) => Promise<unknown>,
): Tools {
  const [owner = "", ...rest] = target.split(".");
  const only = rest.join(".");
  const read = async (): Promise<D[]> => {
    const chosen = (await declared(owner)).filter(({ name }) => !only || name === only);
    if (chosen.length === 0) throw new Failure(`there are no tools for this agent in the ${where} ${target}`);
    return chosen;
  };
  return {
    async find() {
      // The list is recorded, so that a rerun still has a tool that is no longer offered.
      const declarations = await repeatableStep(`tools:${where} ${target}`, null, read);
      return declarations.map((d) =>
        newTool(`${owner}__${d.name}`, d.description, d.input_schema, (input) => use(owner, d, input).catch(explain)),
      );
    },
  };
}

function explain(cause: unknown): never {
  if (cause instanceof Problem && isRefusal(cause)) throw new ToolError(messageOf(cause), { cause });
  throw cause;
}

async function useGateway(server: string, declared: GatewayTool, input: unknown): Promise<unknown> {
  const run = thisRun();
  const once = declared.mutates_state ? onceOf(run, declared, input) : undefined;
  const body = { server, tool: declared.name, arguments: input, once, causation_id: run.call ? undefined : run.event.id };
  const outcome = await postUntilDecided<Outcome>(run, "/v1/gateway/calls", body, (o) => o.status !== "pending");
  const { status, action_id, detail, result } = outcome;
  if (status !== "succeeded") throw new ToolError(detail ? `${status}: ${detail}` : status);
  if (action_id) here().toolCall?.noteAction(`${server}.${declared.name}`, action_id, true);
  // A person who resolves an action need not give what the tool would have.
  const parts = Array.isArray(result?.content) ? result.content : [];
  const text = parts.map((part) => part.text || part.resource?.text || `[${part.type}]`).join("\n");
  if (result?.isError) throw new ToolError(text);
  return text || result;
}

function onceOf(run: Run, declared: GatewayTool, input: unknown): string | undefined {
  const { toolCall } = here();
  let asked: string;
  try {
    asked = digest([declared.server, declared.name, input]);
  } catch (cause) {
    throw new ToolError(`the arguments cannot be sent: ${messageOf(cause)}`, { cause });
  }
  return run.call
    ? toolCall?.onceInCall(asked)
    : toolCall?.onceOutsideCall(asked, () => run.nextOnce(targetOf(declared.server, declared.name)));
}

// The examples of docs/frameworks.md, whose types must hold. It is not run.

import { openai } from "@ai-sdk/openai";
import { ChatOpenAI } from "@langchain/openai";
import * as agents from "@openai/agents";
import * as ai from "ai";
import * as langchain from "langchain";
import { z } from "zod";
import * as forLangGraph from "../../src/frameworks/langgraph.ts";
import * as forAgents from "../../src/frameworks/openai-agents.ts";
import * as forVercel from "../../src/frameworks/vercel-ai.ts";
import { protect } from "../../src/index.ts";

const Order = z.object({ charge: z.string(), cents: z.int() });
const refund = protect({ tool: "stripe", action: "refund", input: Order, resource: (order) => order.charge }, async () => "re_1");

export async function withVercel(prompt: string): Promise<string> {
  const { asTool, recorded, supervise } = forVercel;
  const tools = { refund: ai.tool({ inputSchema: Order, execute: asTool(refund) }) };
  return (await supervise(() => ai.generateText({ model: recorded(openai("gpt-5")), tools, prompt }))).text;
}

export async function withAgents(ticket: string): Promise<string | undefined> {
  const { asTool, recorded, supervise } = forAgents;
  const tools = [agents.tool({ name: "refund", description: "Pays a charge back.", parameters: Order, execute: asTool(refund) })];
  const support = new agents.Agent({ name: "support", model: recorded("gpt-5"), tools });
  return (await supervise(() => agents.run(support, ticket))).finalOutput;
}

export async function withLangGraph(ticket: string): Promise<string | undefined> {
  const { asTool, recorded, supervise } = forLangGraph;
  const tools = [langchain.tool(asTool(refund), { name: "refund", description: "Pays a charge back.", schema: Order })];
  const support = langchain.createAgent({ model: recorded(new ChatOpenAI({ model: "gpt-5" })), tools });
  return (await supervise(() => support.invoke({ messages: ticket }))).messages.at(-1)?.text;
}

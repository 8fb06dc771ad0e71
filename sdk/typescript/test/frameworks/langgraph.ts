import { END, MessagesAnnotation, START, StateGraph } from "@langchain/langgraph";
import { ToolNode, toolsCondition } from "@langchain/langgraph/prebuilt";
import { ChatOpenAI } from "@langchain/openai";
import { createAgent, SystemMessage, tool } from "langchain";
import { asTool, recorded } from "../../src/frameworks/langgraph.ts";

export { supervise } from "../../src/frameworks/langgraph.ts";

const systemPrompt = "You settle tickets.";
const input = { messages: [{ role: "user", content: "I want my money back." }] };

/** It uses LangChain's agent, and for a stream a graph of its own. */
export async function converse({ model: name, tools: described, onText }) {
  const model = recorded(new ChatOpenAI({ model: name, maxTokens: 100, maxRetries: 1 }));
  const tools = described.map(({ name, schema, run }) => tool(asTool(run), { name, schema }));
  if (!onText) return (await createAgent({ model, tools, systemPrompt }).invoke(input)).messages.at(-1).text;

  const ask = async ({ messages }) => ({ messages: [await model.bindTools(tools).invoke([new SystemMessage(systemPrompt), ...messages])] });
  const graph = new StateGraph(MessagesAnnotation)
    .addNode("model", ask)
    .addNode("tools", new ToolNode(tools))
    .addEdge(START, "model")
    .addConditionalEdges("model", toolsCondition, ["tools", END])
    .addEdge("tools", "model")
    .compile();
  let answer: string | undefined;
  for await (const [mode, data] of await graph.stream(input, { streamMode: ["messages", "values"] })) {
    if (mode === "values") answer = data.messages.at(-1).text;
    else if (data[0].type === "ai" && data[0].text) onText(data[0].text);
  }
  return answer;
}

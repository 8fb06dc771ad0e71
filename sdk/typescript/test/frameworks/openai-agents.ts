import { Agent, OpenAIProvider, run, setTracingDisabled, tool } from "@openai/agents";
import { asTool, recorded } from "../../src/frameworks/openai-agents.ts";

export { supervise } from "../../src/frameworks/openai-agents.ts";

setTracingDisabled(true);

export async function converse({ model, tools, onText }) {
  const agent = new Agent({
    name: "support",
    instructions: "You settle tickets.",
    model: recorded(model, new OpenAIProvider({ useResponses: false })),
    modelSettings: { maxTokens: 100 },
    tools: tools.map(({ name, schema, run }) => tool({ name, description: name, parameters: schema, execute: asTool(run) })),
  });
  if (!onText) return (await run(agent, "I want my money back.")).finalOutput;
  const result = await run(agent, "I want my money back.", { stream: true });
  for await (const text of result.toTextStream()) onText(text);
  await result.completed;
  return result.finalOutput;
}

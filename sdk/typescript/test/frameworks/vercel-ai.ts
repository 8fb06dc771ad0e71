import { openai } from "@ai-sdk/openai";
import { generateText, stepCountIs, streamText, tool } from "ai";
import { asTool, recorded } from "../../src/frameworks/vercel-ai.ts";

export { supervise } from "../../src/frameworks/vercel-ai.ts";

export async function converse({ model, tools, onText }) {
  const options = {
    model: recorded(openai.chat(model)),
    instructions: "You settle tickets.",
    prompt: "I want my money back.",
    tools: Object.fromEntries(tools.map(({ name, schema, run }) => [name, tool({ inputSchema: schema, execute: asTool(run) })])),
    stopWhen: stepCountIs(10),
    maxOutputTokens: 100,
    telemetry: { isEnabled: false },
  };
  if (!onText) return (await generateText(options)).text;
  const result = streamText({ ...options, onError() {} });
  for await (const text of result.textStream) onText(text);
  return result.text;
}

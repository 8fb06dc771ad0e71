// A serverless agent. It holds no connection and no state: Parley posts each call to it, and again when a sleep is over.

import { Agent, sleep } from "parley-sdk";
import { ask } from "parley-sdk/ai";
import { openai } from "parley-sdk/ai/openai";
import { z } from "zod";

const Reminder = z.object({
  text: z.string().describe("what to remind the person of"),
  seconds: z.int().min(0).describe("how long from now"),
});

const model = openai(process.env.MODEL ?? "gpt-5-mini");

export const app = new Agent("reminders");

app.reasoner("remind", { description: "Answers when a reminder is due.", input: z.string() }, async (wish) => {
  const reminder = await ask(model, wish, { system: "Turn this wish into a reminder.", schema: Reminder });
  // A sleep of over a minute ends this request. The next begins at the first line, and gets the model's answer from the journal.
  await sleep("until it is due", reminder.seconds * 1000);
  return reminder.text;
});

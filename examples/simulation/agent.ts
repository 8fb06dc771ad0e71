// Simulates a crowd's reaction to an offer. Each person is a call of its own, and a round's calls run at once.

import { Agent, call, note, parallel } from "parley-sdk";
import { ask } from "parley-sdk/ai";
import { openai } from "parley-sdk/ai/openai";
import { z } from "zod";
import { persona } from "./personas.ts";

const MAX_PEOPLE = 100;

const Scenario = z.object({
  offer: z.string(),
  people: z.int().min(3).max(MAX_PEOPLE).default(MAX_PEOPLE),
  rounds: z.int().min(1).max(5).default(2),
});
const Situation = z.object({ offer: z.string(), persona: z.string(), heard: z.array(z.string()) });
const Reaction = z.object({ buys: z.boolean(), says: z.string().describe("one sentence to your neighbours") });
type Reaction = z.infer<typeof Reaction>;

const model = openai(process.env.MODEL ?? "gpt-5-mini");
const app = new Agent("crowd", { concurrency: MAX_PEOPLE });

app.reasoner("react", { description: "Reacts to an offer as one person would.", input: Situation }, ({ offer, persona, heard }) => {
  const prompt = [`You are ${persona}.`, `You are offered: ${offer}`, ...heard.map((words) => `A neighbour says: ${words}`)];
  return ask(model, prompt.join("\n"), { system: "Stay in character, and decide whether you buy.", schema: Reaction });
});

app.skill("simulate", { description: "Counts the buyers in each round.", input: Scenario }, async ({ offer, people, rounds }) => {
  const buyers: number[] = [];
  let reactions: Reaction[] = [];
  for (let round = 1; round <= rounds; round++) {
    const situations = Array.from({ length: people }, (_, i) => ({ offer, persona: persona(i), heard: heardBy(i, reactions) }));
    reactions = await parallel(situations.map((situation) => () => call("crowd.react", situation, { returns: Reaction })));
    buyers.push(reactions.filter((reaction) => reaction.buys).length);
    await note(`${buyers.at(-1)} of ${people} buy in round ${round}`, { progress: (100 * round) / rounds });
  }
  return { people, buyers };
});

/** People stand in a ring, and each hears what the two beside them said in the last round. */
function heardBy(person: number, reactions: Reaction[]): string[] {
  const neighbours = [reactions.at(person - 1), reactions.at((person + 1) % reactions.length)];
  return neighbours.flatMap((neighbour) => (neighbour ? [neighbour.says] : []));
}

await app.run();

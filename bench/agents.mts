// The benchmark's TypeScript side: `agents.mts ROLE SENDERS EACH`.
// A role prints "ready" once it begins, and "done" once it has checked all that it was to get.

import { randomBytes } from "node:crypto";
import { Agent, Client, step } from "../sdk/typescript/dist/index.js";

const role = process.argv[2];
const senders = Number(process.argv[3]);
const each = Number(process.argv[4]);
// As JSON, with its quotes, a payload has 512 bytes.
const LENGTH = 510;
const logger = { info(): void {}, warn: console.warn };

function payload(sender: number, number: number): string {
  const head = `${String(sender).padStart(4, "0")}:${String(number).padStart(9, "0")}:`;
  return (head + randomBytes(LENGTH).toString("base64url")).slice(0, LENGTH);
}

function reader(): Agent {
  const due = new Map<number, number>();
  let unread = senders * each;
  return new Agent("reader", { logger }).onMessage<string>(({ data }) => {
    const sender = Number(data.slice(0, 4));
    const number = due.get(sender) ?? 0;
    if (Number(data.slice(5, 14)) !== number || data.length !== LENGTH) {
      console.log(`a message is changed, repeated or out of order: ${data.slice(0, 20)}`);
    }
    due.set(sender, number + 1);
    if (--unread === 0) console.log("done");
  });
}

function worker(): Agent {
  return new Agent("worker", { logger }).skill("steps", async (input: string) => {
    let text = input;
    for (const name of ["first", "second", "third"]) text = await step(name, () => text);
    return text;
  });
}

async function send(api: Client, text: string): Promise<void> {
  await api.send({ to: "reader", payload: text });
}

async function call(api: Client, text: string): Promise<void> {
  const ended = await api.call({ target: "worker.steps", input: text });
  if (ended.result !== text) throw new Error(`a call did not give its input back: ${JSON.stringify(ended)}`);
}

async function drive(use: (api: Client, text: string) => Promise<void>): Promise<void> {
  const api = new Client();
  const payloads = Array.from({ length: senders }, (_, sender) => Array.from({ length: each }, (_, number) => payload(sender, number)));
  const inTurn = async (texts: string[]): Promise<void> => {
    for (const text of texts) await use(api, text);
  };
  if (use === call) await Promise.all(payloads.map((texts) => inTurn(texts.slice(0, 1))));
  console.log("ready");
  await Promise.all(payloads.map(inTurn));
  console.log("done");
}

if (role === "reader" || role === "worker") {
  console.log("ready");
  await (role === "reader" ? reader() : worker()).run();
} else {
  await drive(role === "sender" ? send : call);
}

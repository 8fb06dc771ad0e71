// Mail from RabbitMQ. This module is loaded only for an agent on that transport, since amqplib is optional.

import { type ConsumeMessage, connect } from "amqplib";
import { decode } from "./json.ts";
import type { Mail } from "./mail.ts";
import { abortable, aborted } from "./time.ts";
import type { Api, Message } from "./types.ts";

/** Handles mail over one connection to the broker, until that ends or the agent stops. */
export async function readQueue(mail: Mail, { url, queue }: Api["AMQPAccess"], serving: AbortSignal): Promise<void> {
  const connection = await connect(url);
  const ended = new AbortController();
  const reading = AbortSignal.any([ended.signal, serving]);
  const end = (cause?: unknown): void => ended.abort(cause ?? new Error("the broker has ended the consumer"));
  connection.on("error", end).on("close", end);
  let handling: Promise<void> = Promise.resolve();
  let isKeeping = false;
  try {
    const channel = await connection.createChannel();
    channel.on("error", end).on("close", end);
    const take = async (delivery: ConsumeMessage): Promise<void> => {
      const event = decode<Message>(delivery.content.toString());
      isKeeping = mail.mustKeep(event);
      if (isKeeping) return end();
      await mail.receive(event, reading);
      // An event that was parked leaves the queue too. This ack goes only to the broker, so the record does not say acked.
      channel.ack(delivery);
    };
    // A crash counts against every delivery that is not acked, so it takes one at a time.
    await channel.prefetch(1);
    // The consumer is never cancelled, since the broker would then feed another replica while this one's handler still runs.
    await channel.consume(queue, (delivery) => {
      if (!delivery) end();
      else if (!reading.aborted) handling = take(delivery).catch(end);
    });
    await aborted(reading);
    await abortable(handling, mail.session.work);
    if (!isKeeping) ended.signal.throwIfAborted();
    // Closing the connection alone could overtake the last ack.
    await channel.close();
  } finally {
    // What was not acked comes again.
    await connection.close().catch(() => {});
  }
  // The message has gone back to the queue, for a replica that has a handler.
  if (isKeeping) await aborted(serving);
}

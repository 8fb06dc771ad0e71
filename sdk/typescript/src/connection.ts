// A WebSocket to the server, which notices when it has died without being closed.

import type { Socket } from "node:net";
import WebSocket from "ws";
import type { Endpoint } from "./endpoint.ts";
import { decode } from "./json.ts";
import type { Api, Message } from "./types.ts";

const HANDSHAKE_MS = 10_000;
const MAX_FRAME_BYTES = 32 << 20;
const WATCH_MS = 20_000;
/** The server pings every 15 s. Counting looks, and not time, keeps a blocked event loop from passing for silence. */
const MAX_SILENT_LOOKS = 3;

export interface Frame {
  type: "reply" | "problem" | "event" | "call" | "withdrawn";
  id?: number | string;
  body?: unknown;
  event?: Message;
  problem?: Api["Problem"];
}

export class Connection {
  readonly #websocket: WebSocket;
  readonly #socket: Socket;
  readonly #ended = new AbortController();
  #silentLooks = 0;

  /** `receive` gets each frame. If it throws, the connection ends with that error. */
  static open(endpoint: Endpoint, path: string, receive: (frame: Frame) => void, signal?: AbortSignal): Promise<Connection> {
    return new Promise((resolve, reject) => {
      const websocket = new WebSocket(endpoint.url + path, {
        headers: { Authorization: `Bearer ${endpoint.token}` },
        agent: endpoint.agent,
        handshakeTimeout: HANDSHAKE_MS,
        maxPayload: MAX_FRAME_BYTES,
        perMessageDeflate: false,
      });
      const giveUp = (): void => websocket.terminate();
      signal?.addEventListener("abort", giveUp);
      websocket.on("error", reject).once("close", () => signal?.removeEventListener("abort", giveUp));
      websocket.once("upgrade", ({ socket }) => {
        signal?.removeEventListener("abort", giveUp);
        websocket.once("open", () => resolve(new Connection(websocket, socket, receive)));
      });
    });
  }

  private constructor(websocket: WebSocket, socket: Socket, receive: (frame: Frame) => void) {
    this.#websocket = websocket;
    this.#socket = socket;
    const watch = setInterval(() => {
      if (++this.#silentLooks > MAX_SILENT_LOOKS) this.close(new Error("the server has gone silent"));
    }, WATCH_MS).unref();
    this.ended.addEventListener("abort", () => clearInterval(watch));
    socket.on("data", () => {
      this.#silentLooks = 0;
    });
    websocket.on("error", (error) => this.close(error));
    websocket.on("close", (code, reason) => this.close(new Error(`the connection was closed: ${code} ${reason}`)));
    websocket.on("message", (data) => {
      try {
        if (!this.ended.aborted) receive(decode<Frame>(data.toString()));
      } catch (error) {
        this.close(error);
      }
    });
  }

  /** Aborts when the connection ends, with the reason. */
  get ended(): AbortSignal {
    return this.#ended.signal;
  }

  /** The frames of one turn of the event loop share a system call. What is sent after the end is lost. */
  send(frame: string): void {
    if (!this.#socket.writableCorked) {
      this.#socket.cork();
      process.nextTick(() => this.#socket.uncork());
    }
    this.#websocket.send(frame);
  }

  /** Says whether the connection keeps the process from exiting. */
  keepProcessAlive(keeps: boolean): void {
    if (keeps) this.#socket.ref();
    else this.#socket.unref();
  }

  close(reason: unknown = new Error("the connection was closed")): void {
    this.#ended.abort(reason);
    this.#websocket.terminate();
  }
}

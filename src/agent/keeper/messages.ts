/** The socket between the agent, which sends `Changes`, and its keeper, which sends `Update`s: a JSON value a line. */
import type { Socket } from "node:net";
import { createInterface } from "node:readline";
import type { Sample } from "../../protocol/schemas/agent.ts";
import type { ContainerRecord, Interval, Lending } from "../driver.ts";

/** In the keeper's directory. */
export const SOCKET_NAME = "socket";

/** The exit code of a keeper that found another at work. */
export const EXIT_DUPLICATE = 75;

export interface Update {
  records?: ContainerRecord[];
  output?: string[];
  sample?: Sample;
  interval?: Interval;
  /** In every update, for as long as it holds. */
  fault?: string;
}

/** The first update on a connection. It has every record. */
export interface Greeting extends Update {
  format: number;
  generation: number;
  lending?: Lending;
  sample: Sample;
}

export function send(socket: Socket, message: unknown): void {
  // Some versions of readline also end a line at these two, which JSON leaves as they are.
  const line = JSON.stringify(message).replaceAll("\u2028", "\\u2028").replaceAll("\u2029", "\\u2029");
  socket.write(`${line}\n`);
}

export function receive<Message>(socket: Socket, listener: (message: Message) => void): void {
  const lines = createInterface({ input: socket });
  // The socket closes after an error, and closing is what both sides act on.
  lines.on("error", () => undefined);
  socket.on("error", () => undefined);
  lines.on("line", (line) => {
    const message = parseLine<Message>(line);
    if (message !== undefined && !socket.destroyed) listener(message);
  });
}

/** Gives nothing for a line that its writer did not live to finish. */
export function parseLine<Value>(line: string): Value | undefined {
  try {
    return JSON.parse(line);
  } catch {
    return undefined;
  }
}

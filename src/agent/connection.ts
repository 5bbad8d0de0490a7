/** Enrols, connects, and connects again, until the agent is stopped or can no longer be this node. */
import type { IncomingMessage } from "node:http";
import { json } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import { WebSocket } from "ws";
import { CLOSE } from "../protocol/agent-protocol.ts";
import type { Problem } from "../protocol/problems.ts";
import type { Orders } from "../protocol/schemas/agent.ts";
import type { Machine } from "../protocol/schemas/nodes.ts";
import { backoffMs } from "./backoff.ts";
import { Conversation, type Line } from "./conversation.ts";
import { type Enrolment, ServerUnavailable } from "./enrolment.ts";
import type { Log } from "./log.ts";
import type { Outlook } from "./outlook.ts";
import type { Supervisor } from "./supervisor.ts";

const HANDSHAKE_TIMEOUT_MS = 10_000;

/** How a socket ended, or why there was none. */
type Ending = "removed" | "fenced" | "unauthenticated" | { trouble: string };

/** The cluster has sent this agent away, so starting it again is for a person to decide. */
export class Dismissed extends Error {}

export interface ConnectionParts {
  enrolment: Enrolment;
  supervisor: Supervisor;
  outlook: Outlook;
  machine: Machine;
  log: Log;
  /** Ends the connection for good. */
  signal: AbortSignal;
  onTokenSpare?: () => void;
}

export class Connection {
  readonly #parts: ConnectionParts;
  #conversation: Conversation | undefined;
  /** Until the server has accepted this run of the agent, an enrolment from an earlier run may be replaced. */
  #isStartingUp = true;
  #failures = 0;
  #lastTrouble: string | undefined;

  constructor(parts: ConnectionParts) {
    this.#parts = parts;
    const { supervisor, outlook } = parts;
    supervisor.on("change", () => this.#conversation?.onChange());
    supervisor.driver.on("output", (ids) => this.#conversation?.reads.onOutput(ids));
    supervisor.driver.on("sample", (sample) => this.#conversation?.onSample(sample));
    outlook.on("news", () => this.#conversation?.onNews());
  }

  /** Ends only by throwing: an abort, or the reason why the agent cannot go on. */
  async run(): Promise<never> {
    const { supervisor, signal, log } = this.#parts;
    for (;;) {
      const trouble = await this.#attempt().catch((error) => {
        if (error instanceof ServerUnavailable) return error.message;
        throw error;
      });
      signal.throwIfAborted();
      if (trouble === undefined) continue;
      // An outage may be long, and an earlier agent's work is running.
      if (supervisor.holding().length > 0) this.#parts.onTokenSpare?.();
      if (trouble !== this.#lastTrouble)
        log({
          event: "connection.failed",
          message: `Not connected: ${trouble}. Work keeps running, and the agent keeps trying.`,
        });
      this.#lastTrouble = trouble;
      await sleep(backoffMs(this.#failures++), undefined, { signal });
    }
  }

  /** Gives what went wrong, or nothing to go round again at once. */
  async #attempt(): Promise<string | undefined> {
    const { enrolment, supervisor, signal, log } = this.#parts;
    if (enrolment.token === undefined) return this.#enrol();
    const ending = await this.#converse(enrolment.token);
    switch (ending) {
      case "fenced":
        throw new Dismissed(`Another agent has connected as ${enrolment.name}. Was this one's data directory copied?`);
      case "removed":
        log({
          event: "node.removed",
          message: `Node ${enrolment.name} was removed from the cluster. Stopping its containers.`,
        });
        await supervisor.abandon(signal);
        enrolment.forget();
        if (this.#isStartingUp) return undefined;
        throw new Dismissed(`Node ${enrolment.name} was removed from the cluster. Start the agent again to rejoin.`);
      case "unauthenticated":
        return this.#isStartingUp ? this.#enrol() : "the server refuses this node's token";
      default:
        return ending.trouble;
    }
  }

  async #enrol(): Promise<undefined> {
    const { enrolment, supervisor, machine, signal } = this.#parts;
    enrolment.checkMove(supervisor.driver.containers.size);
    await enrolment.enrol(machine, signal, () => supervisor.abandon(signal));
    this.#isStartingUp = false;
    return undefined;
  }

  #converse(token: string): Promise<Ending> {
    const { enrolment, signal } = this.#parts;
    const { promise, resolve, reject } = Promise.withResolvers<Ending>();
    signal.throwIfAborted();
    const socket = new WebSocket(enrolment.socketUrl, {
      headers: { Authorization: `Bearer ${token}` },
      handshakeTimeout: HANDSHAKE_TIMEOUT_MS,
      perMessageDeflate: false,
    });
    const line: Line = {
      send: (heartbeat) => socket.send(JSON.stringify(heartbeat)),
      hangUp: (trouble) => resolve({ trouble }),
    };
    const onAbort = (): void => reject(signal.reason);
    signal.addEventListener("abort", onAbort);
    socket.on("unexpected-response", (_, response) => endingOfRefusal(response).then(resolve));
    socket.on("error", (error: NodeJS.ErrnoException) => line.hangUp(error.message || `${error.code}`));
    socket.on("close", (code) => resolve(endingOfClose(code)));
    socket.on("open", () => {
      try {
        this.#onOpen(line);
      } catch (error) {
        reject(error);
      }
    });
    socket.on("message", (data) => {
      try {
        this.#onOrders(JSON.parse(String(data)));
      } catch (error) {
        line.hangUp(`cannot act on the server's message (${error instanceof SyntaxError ? "it is not JSON" : error})`);
      }
    });
    return promise.finally(() => {
      signal.removeEventListener("abort", onAbort);
      this.#conversation?.close();
      this.#conversation = undefined;
      socket.removeAllListeners("message").terminate();
    });
  }

  #onOpen(line: Line): void {
    const { enrolment, supervisor, outlook, machine, log } = this.#parts;
    enrolment.onAccepted();
    this.#isStartingUp = false;
    this.#parts.onTokenSpare?.();
    this.#conversation = new Conversation(line, supervisor, outlook, machine, log);
  }

  #onOrders(orders: Orders): void {
    this.#conversation?.onOrders(orders);
    if (orders.token !== undefined) this.#parts.enrolment.replaceToken(orders.token);
    if (orders.seq === undefined || orders.problem !== undefined) return;
    if (this.#lastTrouble !== undefined) this.#parts.log({ event: "connection.made", message: "Connected." });
    this.#lastTrouble = undefined;
    this.#failures = 0;
  }
}

async function endingOfRefusal(response: IncomingMessage): Promise<Ending> {
  const problem = (await json(response).catch(() => undefined)) as Partial<Problem> | undefined;
  // Removal ends all work, so it takes Heddle's own word, not a status that some proxy might give.
  if (problem?.code === "node-removed") return "removed";
  if (response.statusCode === 401) return "unauthenticated";
  return { trouble: problem?.detail ?? `the server answered HTTP ${response.statusCode}` };
}

function endingOfClose(code: number): Ending {
  if (code === CLOSE.removed) return "removed";
  return code === CLOSE.fenced ? "fenced" : { trouble: "the connection was closed" };
}

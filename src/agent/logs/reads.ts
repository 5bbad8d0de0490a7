import { LIMITS } from "../../protocol/limits.ts";
import type { LogChunk, LogRead } from "../../protocol/schemas/agent.ts";
import type { LogStore } from "./store.ts";

/** A read can overtake its container's launch, but not by long. */
const LAUNCH_WAIT_MS = 1000;

/** Answers reads of logs, holding each one back until there is something to say or its time is up. */
export class LogReads {
  readonly #store: LogStore;
  readonly #stateOf: (id: string) => LogChunk["state"];
  readonly #answer: (chunk: LogChunk, read: LogRead) => void;
  readonly #held = new Map<LogRead, NodeJS.Timeout>();

  constructor(
    store: LogStore,
    stateOf: (id: string) => LogChunk["state"],
    answer: (chunk: LogChunk, read: LogRead) => void,
  ) {
    this.#store = store;
    this.#stateOf = stateOf;
    this.#answer = answer;
  }

  add(read: LogRead): void {
    const waitMs = Math.min(read.waitMs, LIMITS.waitMs);
    const firstMs = Math.min(waitMs, LAUNCH_WAIT_MS);
    const lookAgain = (): void => {
      if (this.#stateOf(read.container) === "unknown") this.#serve(read, true);
      else this.#hold(read, waitMs - firstMs, () => this.#serve(read, true));
    };
    this.#hold(read, firstMs, lookAgain);
    this.#serve(read, waitMs === 0);
  }

  onOutput(ids: string[]): void {
    for (const read of this.#held.keys()) if (ids.includes(read.container)) this.#serve(read, false);
  }

  onChange(): void {
    for (const read of this.#held.keys()) if (this.#stateOf(read.container) === "closed") this.#serve(read, false);
  }

  close(): void {
    for (const timer of this.#held.values()) clearTimeout(timer);
    this.#held.clear();
  }

  #hold(read: LogRead, waitMs: number, then: () => void): void {
    this.#held.set(read, setTimeout(then, waitMs));
  }

  #serve(read: LogRead, isDue: boolean): void {
    const chunk = this.#chunkFor(read);
    if (!isDue && chunk.state !== "closed" && chunk.size <= read.offset) return;
    clearTimeout(this.#held.get(read));
    this.#held.delete(read);
    this.#answer(chunk, read);
  }

  #chunkFor({ id, container, stream, offset }: LogRead): LogChunk {
    const state = this.#stateOf(container);
    const excerpt = state === "unknown" ? undefined : this.#store.read(container, stream, offset, LIMITS.logReadBytes);
    if (excerpt === undefined) return { read: id, offset, data: "", size: 0, state: "unknown" };
    return { read: id, ...excerpt, data: excerpt.data.toString("base64"), state };
  }
}

import { LIMITS } from "../../protocol/limits.ts";
import type { LogChunk, LogRead } from "../../protocol/schemas/agent.ts";
import type { Progress } from "../driver.ts";
import type { LogStore } from "./store.ts";

/** A read can overtake its container's launch, but not by this long. A follower is not forgotten in this time either. */
const LOOK_AGAIN_MS = 1000;

export interface Reader {
  stateOf(id: string): LogChunk["state"];
  answer(chunk: LogChunk): void;
  /** Someone is following the stream, and has it up to this offset. */
  follow(progress: Progress): void;
}

/** Answers reads of logs, holding each one back until there is something to say or its time is up. */
export class LogReads {
  readonly #store: LogStore;
  readonly #reader: Reader;
  readonly #held = new Map<LogRead, NodeJS.Timeout>();

  constructor(store: LogStore, reader: Reader) {
    this.#store = store;
    this.#reader = reader;
  }

  add(read: LogRead): void {
    const waitMs = Math.min(read.waitMs, LIMITS.waitMs);
    this.#hold(read, waitMs);
    this.#serve(read, waitMs === 0);
  }

  onOutput(ids: string[]): void {
    for (const read of this.#held.keys()) if (ids.includes(read.container)) this.#serve(read, false);
  }

  onChange(): void {
    for (const read of this.#held.keys())
      if (this.#reader.stateOf(read.container) === "closed") this.#serve(read, false);
  }

  close(): void {
    for (const timer of this.#held.values()) clearTimeout(timer);
    this.#held.clear();
  }

  /** A follower whose read is being held is not stalled, so a burst after a quiet spell must still wait for it. */
  #hold(read: LogRead, leftMs: number): void {
    const lookAgain = (): void => {
      if (leftMs <= LOOK_AGAIN_MS || this.#reader.stateOf(read.container) === "unknown") {
        this.#serve(read, true);
      } else {
        this.#follow(read, read.offset);
        this.#hold(read, leftMs - LOOK_AGAIN_MS);
      }
    };
    this.#held.set(read, setTimeout(lookAgain, Math.min(leftMs, LOOK_AGAIN_MS)));
  }

  #follow({ container, stream, offset }: LogRead, to: number): void {
    this.#reader.follow({ id: container, stream, from: offset, to });
  }

  #serve(read: LogRead, isDue: boolean): void {
    const chunk = this.#chunkFor(read);
    if (!isDue && chunk.state !== "closed" && chunk.size <= read.offset) return;
    clearTimeout(this.#held.get(read));
    this.#held.delete(read);
    this.#reader.answer(chunk);
    if (read.waitMs > 0 && chunk.state === "open")
      this.#follow(read, chunk.offset + Buffer.byteLength(chunk.data, "base64"));
  }

  #chunkFor({ id, container, stream, offset }: LogRead): LogChunk {
    const state = this.#reader.stateOf(container);
    const excerpt = state === "unknown" ? undefined : this.#store.read(container, stream, offset, LIMITS.logReadBytes);
    if (excerpt === undefined) return { read: id, offset, data: "", size: 0, state: "unknown" };
    return { read: id, ...excerpt, data: excerpt.data.toString("base64"), state };
  }
}

import { LIMITS } from "../protocol/limits.ts";
import type { AllocateRequest } from "../protocol/schemas/apps.ts";
import type { AskRequest, Launch } from "../protocol/schemas/asks.ts";

type Changes = Pick<AllocateRequest, "asks" | "start" | "release">;

interface Batch {
  /** By name, because one call may name an ask only once. */
  asks: Map<string, AskRequest>;
  start: NonNullable<Changes["start"]>;
  release: string[];
  bytes: number;
}

/** Leaves room for the call's other fields. */
const BATCH_BYTES = LIMITS.requestBytes - 1024;
const encoder = new TextEncoder();

/** A master's changes that are not sent yet, packed in order into as few calls as will hold them. */
export class ChangeQueue {
  readonly #batches: Batch[] = [];

  /** In calls. */
  get length(): number {
    return this.#batches.length;
  }

  ask(request: AskRequest): void {
    const [ask, bytes] = snapshot(request);
    const earlier = this.#batches.at(-1)?.asks.get(ask.name);
    if (earlier !== undefined && changesOnlyCount(earlier, ask)) Object.assign(earlier, ask);
    else this.#batchFor(bytes, earlier !== undefined).asks.set(ask.name, ask);
  }

  start(container: string, launch: Launch): void {
    const [start, bytes] = snapshot({ container, launch });
    this.#batchFor(bytes).start.push(start);
  }

  release(container: string): void {
    this.#batchFor(snapshot(container)[1]).release.push(container);
  }

  /** Removes the oldest call's worth. */
  take(): Changes | undefined {
    const batch = this.#batches.shift();
    return batch && { asks: [...batch.asks.values()], start: batch.start, release: batch.release };
  }

  #batchFor(bytes: number, apart = false): Batch {
    let batch = this.#batches.at(-1);
    if (batch === undefined || apart || batch.bytes + bytes > BATCH_BYTES) {
      batch = { asks: new Map(), start: [], release: [], bytes: 0 };
      this.#batches.push(batch);
    }
    batch.bytes += bytes;
    return batch;
  }
}

/** A copy, since the caller may change its object before it is sent, and its size with room for a comma and a count. */
function snapshot<T>(item: T): [T, number] {
  const json = JSON.stringify(item);
  return [JSON.parse(json), encoder.encode(json).length + 20];
}

function changesOnlyCount(earlier: AskRequest, later: AskRequest): boolean {
  const fields = Object.keys(later) as (keyof AskRequest)[];
  return fields.every((field) => field === "count" || JSON.stringify(earlier[field]) === JSON.stringify(later[field]));
}

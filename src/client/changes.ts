import { LIMITS } from "../protocol/limits.ts";
import type { AllocateRequest } from "../protocol/schemas/apps.ts";
import type { AskRequest, Launch } from "../protocol/schemas/asks.ts";
import type { UpdateRequest } from "../protocol/schemas/updates.ts";

type Changes = Pick<AllocateRequest, "asks" | "start" | "update" | "cancelUpdate" | "release">;

interface Batch {
  /** By name, because one call may name an ask only once. */
  asks: Map<string, AskRequest>;
  start: NonNullable<Changes["start"]>;
  update: UpdateRequest[];
  cancelUpdate: string[];
  release: string[];
  /** The last thing done to each container. In one call, the server cancels, then updates, then releases. */
  latest: Map<string, "cancelUpdate" | "update" | "release">;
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

  update(request: UpdateRequest): void {
    const [update, bytes] = snapshot(request);
    const batch = this.#batchFor(bytes, this.#batches.at(-1)?.latest.get(update.container) === "release");
    batch.update.push(update);
    batch.latest.set(update.container, "update");
  }

  cancelUpdate(container: string): void {
    const batch = this.#batchFor(snapshot(container)[1], this.#batches.at(-1)?.latest.has(container));
    batch.cancelUpdate.push(container);
    batch.latest.set(container, "cancelUpdate");
  }

  release(container: string): void {
    const batch = this.#batchFor(snapshot(container)[1]);
    batch.release.push(container);
    batch.latest.set(container, "release");
  }

  /** Removes the oldest call's worth. */
  take(): Changes | undefined {
    const batch = this.#batches.shift();
    if (batch === undefined) return undefined;
    const { asks, start, update, cancelUpdate, release } = batch;
    return { asks: [...asks.values()], start, update, cancelUpdate, release };
  }

  #batchFor(itemBytes: number, apart = false): Batch {
    // Counting small items as larger keeps a call within the limit on items too.
    const bytes = Math.max(itemBytes, Math.ceil(BATCH_BYTES / LIMITS.itemsPerList));
    let batch = this.#batches.at(-1);
    if (batch === undefined || apart || batch.bytes + bytes > BATCH_BYTES) {
      batch = { asks: new Map(), start: [], update: [], cancelUpdate: [], release: [], latest: new Map(), bytes: 0 };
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

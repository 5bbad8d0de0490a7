/**
 * How containers and events are written down. There are millions of them, so each is a short row of small integers:
 * times count from the pack's own, and whatever neighbours have in common is written once and referred to by position.
 * Reading a pack shares those values again, which also keeps a loaded cluster small.
 */
import type { Container, EventRecord } from "../../core/cluster/records.ts";

/** An event or a container writes at most about 12 KB, and a pack must fit in a row. */
export const PACK_SIZE = 100;

/** Grants, starts and exits take turns, so a container's like is seldom further back than this many kinds. */
const KINDS_COMPARED = 4;

type Row = unknown[];

/** `shared[0]` stands for "absent". A kind is the positions in `shared` of what `traitsOf` gives. */
export type Pack = [at: number, shared: unknown[], kinds: number[][], rows: Row[]];

/** What the containers of one ask mostly have in common. New traits go at the end, where older packs simply lack them. */
function traitsOf(container: Container): unknown[] {
  const { outcome } = container;
  return [
    container.state,
    container.app,
    container.ask,
    container.isPaused,
    container.resources,
    container.execution,
    container.version,
    container.promote,
    container.replaces,
    container.replacedBy,
    container.lease,
    container.renewal,
    container.waiting,
    container.sent,
    container.refs,
    container.withheld,
    container.failures,
    container.portNames,
    container.launch,
    container.ports,
    container.stopGraceMs,
    container.notice,
    container.stop,
    outcome?.reason,
    outcome?.exitCode,
    outcome?.signal,
    outcome?.message,
  ];
}

class Writer {
  readonly #at: number;
  readonly #positions = new Map<unknown, number>([[undefined, 0]]);
  readonly #kinds: unknown[][] = [];

  constructor(at: number) {
    this.#at = at;
  }

  share(value: unknown): number {
    let position = this.#positions.get(value);
    if (position === undefined) {
      position = this.#positions.size;
      this.#positions.set(value, position);
    }
    return position;
  }

  time(at: number | undefined): number | null {
    return at === undefined ? null : at - this.#at;
  }

  text(rows: Row[]): string {
    const kinds = this.#kinds.map((traits) => traits.map((trait) => this.share(trait)));
    return JSON.stringify([this.#at, [...this.#positions.keys()], kinds, rows] satisfies Pack);
  }

  container(container: Container): Row {
    const { id, index, host, allocatedAt, startedAt, finishedAt, outcome } = container;
    const row: Row = [id, index, this.share(host), this.#kindOf(container), this.time(allocatedAt)];
    if (outcome !== undefined) row.push(this.time(startedAt), this.time(finishedAt), outcome.peakMemoryMiB);
    else if (startedAt !== undefined) row.push(this.time(startedAt));
    return row;
  }

  #kindOf(container: Container): number {
    const kinds = this.#kinds;
    const traits = traitsOf(container);
    for (let kind = kinds.length - 1; kind >= 0 && kind >= kinds.length - KINDS_COMPARED; kind--) {
      if (kinds[kind]?.every((trait, i) => trait === traits[i])) return kind;
    }
    return kinds.push(traits) - 1;
  }
}

class Reader {
  readonly #at: number;
  readonly #shared: unknown[];
  readonly #kinds: unknown[][];

  constructor([at, shared, kinds]: Pack) {
    this.#at = at;
    this.#shared = [undefined, ...shared.slice(1)];
    this.#kinds = kinds.map((positions) => positions.map((position) => this.#shared[position]));
  }

  shared<T>(position: unknown): T {
    return this.#shared[position as number] as T;
  }

  time(offset: unknown): number | undefined {
    return typeof offset === "number" ? this.#at + offset : undefined;
  }

  /** In the order in which a grant sets the fields, so that both have one shape in the engine's heap. */
  container(row: Row): Container {
    const traits = this.#kinds[row[3] as number] as unknown[];
    const [reason, exitCode, signal, message] = [traits[23], traits[24], traits[25], traits[26]];
    return {
      id: row[0],
      app: traits[1],
      ask: traits[2],
      index: row[1],
      host: this.shared(row[2]),
      state: traits[0],
      isPaused: traits[3],
      resources: traits[4],
      execution: traits[5],
      version: traits[6],
      promote: traits[7],
      replaces: traits[8],
      replacedBy: traits[9],
      lease: traits[10],
      renewal: traits[11],
      waiting: traits[12],
      sent: traits[13],
      refs: traits[14],
      withheld: traits[15],
      failures: traits[16],
      portNames: traits[17],
      launch: traits[18],
      allocatedAt: this.time(row[4]),
      startedAt: this.time(row[5]),
      finishedAt: this.time(row[6]),
      ports: traits[19],
      stopGraceMs: traits[20],
      notice: traits[21],
      stop: traits[22],
      outcome: reason && { reason, exitCode, signal, peakMemoryMiB: row[7] ?? undefined, message },
    } satisfies Record<keyof Container, unknown> as Container;
  }
}

export function packContainers(containers: Container[]): string {
  const writer = new Writer(containers[0]?.allocatedAt ?? 0);
  return writer.text(containers.map((container) => writer.container(container)));
}

export function unpackContainers(pack: Pack): Container[] {
  const reader = new Reader(pack);
  return pack[3].map((row) => reader.container(row));
}

export function packEvents(events: EventRecord[]): string {
  const writer = new Writer(events[0]?.at ?? 0);
  return writer.text(
    events.map(({ at, what, container }) => [
      writer.time(at),
      writer.share(what),
      container ? writer.container(container) : 0,
    ]),
  );
}

export function unpackEvents(pack: Pack): EventRecord[] {
  const reader = new Reader(pack);
  return pack[3].map(([at, what, container]) => ({
    at: reader.time(at) as number,
    what: reader.shared(what),
    container: container === 0 ? undefined : reader.container(container as Row),
  }));
}

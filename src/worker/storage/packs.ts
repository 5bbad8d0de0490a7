/**
 * How containers and events are written down. There are millions of them, so each is a row of small integers: times
 * count from the pack's own, and whatever neighbours have in common is written once and referred to by position.
 * Reading a pack shares those values again, which also keeps a loaded cluster small.
 */
import type { Container, EventRecord } from "../../core/cluster/records.ts";
import type { Outcome } from "../../protocol/schemas/containers.ts";

/** An event or a container writes at most about 12 KB, and a pack must fit in a row. */
export const PACK_SIZE = 100;

type Row = unknown[];

/** `shared[0]` stands for "absent". */
export type Pack = [at: number, shared: unknown[], rows: Row[]];

class Writer {
  readonly #at: number;
  readonly #positions = new Map<unknown, number>([[undefined, 0]]);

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
    return JSON.stringify([this.#at, [...this.#positions.keys()], rows]);
  }

  /** New fields go at the end, where older rows simply lack them. */
  container(container: Container): Row {
    const { outcome } = container;
    return [
      container.id,
      container.app,
      this.share(container.ask),
      container.index,
      this.share(container.host),
      this.share(container.state),
      this.share(container.resources),
      container.version,
      container.failures,
      this.share(container.portNames),
      container.launch ?? 0,
      this.time(container.allocatedAt),
      this.time(container.startedAt),
      this.time(container.finishedAt),
      this.share(container.ports),
      this.share(container.stop),
      outcome === undefined
        ? 0
        : [
            this.share(outcome.reason),
            this.share(outcome.message),
            outcome.exitCode,
            this.share(outcome.signal),
            outcome.peakMemoryMiB,
          ],
      this.share(container.stopGraceMs),
      this.share(container.notice),
      this.share(container.execution),
      this.share(container.waiting),
      this.share(container.sent),
      this.share(container.refs),
      this.share(container.withheld),
      this.share(container.promote),
      container.isPaused ? 1 : 0,
      container.replaces ?? 0,
      container.replacedBy ?? 0,
      this.share(container.lease),
      this.share(container.renewal),
    ];
  }
}

class Reader {
  readonly #at: number;
  readonly #shared: unknown[];

  constructor([at, shared]: Pack) {
    this.#at = at;
    this.#shared = [undefined, ...shared.slice(1)];
  }

  shared<T>(position: unknown): T {
    return this.#shared[(position ?? 0) as number] as T;
  }

  time(offset: unknown): number | undefined {
    return offset === null ? undefined : this.#at + (offset as number);
  }

  container(row: Row): Container {
    return {
      id: row[0] as number,
      app: row[1] as number,
      ask: this.shared(row[2]),
      index: row[3] as number,
      host: this.shared(row[4]),
      state: this.shared(row[5]),
      resources: this.shared(row[6]),
      execution: this.shared(row[19]),
      version: row[7] as number,
      waiting: this.shared(row[20]),
      sent: this.shared(row[21]),
      refs: this.shared(row[22]),
      withheld: this.shared(row[23]),
      promote: this.shared(row[24]),
      lease: this.shared(row[28]),
      renewal: this.shared(row[29]),
      isPaused: row[25] === 1,
      replaces: (row[26] as number) || undefined,
      replacedBy: (row[27] as number) || undefined,
      failures: row[8] as number,
      portNames: this.shared(row[9]),
      launch: (row[10] as number) || undefined,
      allocatedAt: this.time(row[11]) as number,
      startedAt: this.time(row[12]),
      finishedAt: this.time(row[13]),
      ports: this.shared(row[14]),
      stopGraceMs: this.shared(row[17]),
      notice: this.shared(row[18]),
      stop: this.shared(row[15]),
      outcome: row[16] === 0 ? undefined : this.#outcome(row[16] as Row),
    };
  }

  #outcome([reason, message, exitCode, signal, peakMemoryMiB]: Row): Outcome {
    return {
      reason: this.shared(reason),
      exitCode: (exitCode ?? undefined) as number | undefined,
      signal: this.shared(signal),
      peakMemoryMiB: (peakMemoryMiB ?? undefined) as number | undefined,
      message: this.shared(message),
    };
  }
}

export function packContainers(containers: Container[]): string {
  const writer = new Writer(containers[0]?.allocatedAt ?? 0);
  return writer.text(containers.map((container) => writer.container(container)));
}

export function unpackContainers(pack: Pack): Container[] {
  const reader = new Reader(pack);
  return pack[2].map((row) => reader.container(row));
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
  return pack[2].map(([at, what, container]) => ({
    at: reader.time(at) as number,
    what: reader.shared(what),
    container: container === 0 ? undefined : reader.container(container as Row),
  }));
}

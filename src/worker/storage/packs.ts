/**
 * How containers and events are written down. There are millions of them, so each is a short row of small integers:
 * times count from the pack's own, and whatever neighbours have in common is written once and referred to by position.
 * Reading a pack shares those values again, which also keeps a loaded cluster small.
 */
import type { Container, EventRecord, Happening } from "../../core/cluster/records.ts";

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

/** This and `Reader` are not classes, because the engine drops its compiled code whenever a class has no instance left. */
interface Writer {
  readonly at: number;
  readonly positions: Map<unknown, number>;
  readonly kinds: unknown[][];
}

interface Reader {
  readonly at: number;
  readonly shared: unknown[];
  readonly kinds: unknown[][];
}

function write<T>(items: T[], at: number, rowOf: (writer: Writer, item: T) => Row): string {
  const writer: Writer = { at, positions: new Map([[undefined, 0]]), kinds: [] };
  const rows = items.map((item) => rowOf(writer, item));
  const kinds = writer.kinds.map((traits) => traits.map((trait) => share(writer, trait)));
  return JSON.stringify([at, [...writer.positions.keys()], kinds, rows] satisfies Pack);
}

function read<T>([at, values, kinds, rows]: Pack, itemOf: (reader: Reader, row: Row) => T): T[] {
  const shared = values.with(0, undefined);
  const reader: Reader = { at, shared, kinds: kinds.map((positions) => positions.map((position) => shared[position])) };
  return rows.map((row) => itemOf(reader, row));
}

function share({ positions }: Writer, value: unknown): number {
  if (value === undefined) return 0;
  const position = positions.get(value) ?? positions.size;
  if (position === positions.size) positions.set(value, position);
  return position;
}

function kindOf({ kinds }: Writer, container: Container): number {
  const traits = traitsOf(container);
  for (let kind = kinds.length - 1; kind >= 0 && kind >= kinds.length - KINDS_COMPARED; kind--) {
    if (kinds[kind]?.every((trait, i) => trait === traits[i])) return kind;
  }
  return kinds.push(traits) - 1;
}

function offsetOf({ at }: Writer, time: number | undefined): number | null {
  return time === undefined ? null : time - at;
}

function timeOf({ at }: Reader, offset: unknown): number | undefined {
  return typeof offset === "number" ? at + offset : undefined;
}

function containerRow(writer: Writer, container: Container): Row {
  const { id, index, allocatedAt, startedAt, finishedAt, outcome } = container;
  const [host, kind] = [share(writer, container.host), kindOf(writer, container)];
  const [allocated, started] = [offsetOf(writer, allocatedAt), offsetOf(writer, startedAt)];
  return outcome === undefined
    ? [id, index, host, kind, allocated, started]
    : [id, index, host, kind, allocated, started, offsetOf(writer, finishedAt), outcome.peakMemoryMiB];
}

/** In the order in which a grant sets the fields, so that both have one shape in the engine's heap. */
function containerIn(reader: Reader, row: Row): Container {
  const traits = reader.kinds[row[3] as number] as unknown[];
  const [reason, exitCode, signal, message] = [traits[23], traits[24], traits[25], traits[26]];
  return {
    id: row[0],
    app: traits[1],
    ask: traits[2],
    index: row[1],
    host: reader.shared[row[2] as number],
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
    allocatedAt: timeOf(reader, row[4]),
    startedAt: timeOf(reader, row[5]),
    finishedAt: timeOf(reader, row[6]),
    ports: traits[19],
    stopGraceMs: traits[20],
    notice: traits[21],
    stop: traits[22],
    outcome: reason && { reason, exitCode, signal, peakMemoryMiB: row[7] ?? undefined, message },
  } satisfies Record<keyof Container, unknown> as Container;
}

export function packContainers(containers: Container[]): string {
  return write(containers, containers[0]?.allocatedAt ?? 0, containerRow);
}

export function unpackContainers(pack: Pack): Container[] {
  return read(pack, containerIn);
}

export function packEvents(events: EventRecord[]): string {
  return write(events, events[0]?.at ?? 0, (writer, { at, what, container }) => [
    offsetOf(writer, at),
    share(writer, what),
    container ? containerRow(writer, container) : 0,
  ]);
}

export function unpackEvents(pack: Pack): EventRecord[] {
  return read(pack, (reader, [at, what, container]) => ({
    at: timeOf(reader, at) as number,
    what: reader.shared[what as number] as Happening,
    container: container === 0 ? undefined : containerIn(reader, container as Row),
  }));
}

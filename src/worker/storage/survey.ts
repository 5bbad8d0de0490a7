/**
 * What the fleet really uses, and the cluster's totals over time. No message is sent and no row written for its sake.
 * A node's use comes back from the patrol's visits and rides on reports. Each commit, and the row that marks each of the
 * patrol's legs, also stores what is new since the one before. The last leg of a round stores the whole survey.
 */
import type { Changes } from "../../core/cluster/changes.ts";
import type { Cluster, Node } from "../../core/cluster/state.ts";
import type { ClusterPoint } from "../../protocol/schemas/cluster.ts";
import type { Usage } from "../../protocol/schemas/common.ts";
import { KEPT_MS, type Row, rowsSince, withRow } from "./trend.ts";

const KEY = "patrol";
const NO_CLUSTER: Row = [0, 0, 0, 0, 0, 0, 0];

/** Without figures, the node's use is no longer known. */
type Reading = readonly [serial: number, cpuMillis?: number, memoryMiB?: number];

/** All of the survey, or what one commit adds to it. */
export type Findings = readonly [generation: number, rows: Row[], readings: Reading[]];

export interface Leg {
  readonly at: number;
  /** The name of the last node that it reached, or empty if that ended a round. */
  readonly through: string;
}

interface Stored extends Leg {
  readonly findings?: Findings;
}

const NOTHING_STORED: Stored = { at: 0, through: "" };

export class Survey {
  /** The patrol's latest. */
  leg: Leg;
  readonly #storage: SyncKvStorage;
  readonly #cluster: Cluster;
  /** By id, of ready nodes only: what a silent one used to use says little. */
  readonly #uses = new Map<string, Usage>();
  readonly #sum = { cpuMillis: 0, memoryMiB: 0 };
  /** The part of those that the sum is of: like the capacity, it leaves out the nodes that are draining. */
  readonly #summed = new Map<string, Usage>();
  #rows: Row[];
  /** Legs that were stored since the whole was. */
  #legs = 0;
  /** By serial. */
  readonly #unstored = new Map<number, Reading>();

  constructor(storage: SyncKvStorage, cluster: Cluster, journalled: Findings[]) {
    const { findings, ...leg } = storage.get<Stored>(KEY) ?? NOTHING_STORED;
    const [storedAfter, rows, readings] = findings ?? [0, [], []];
    this.leg = leg;
    this.#storage = storage;
    const later = [...journalled.filter(([generation]) => generation > storedAfter), ...this.#readLegs(storedAfter)];
    later.sort(([a], [b]) => a - b);
    this.#cluster = cluster;
    this.#rows = later.flatMap(([, added]) => added).reduce(withRow, rows);
    const latest = new Map([...readings, ...later.flatMap(([, , added]) => added)].map((each) => [each[0], each]));
    for (const { record } of cluster.nodes.values()) {
      const [, cpuMillis, memoryMiB = 0] = latest.get(record.serial) ?? [];
      if (cpuMillis !== undefined) this.#set(record.id, { cpuMillis, memoryMiB });
    }
  }

  /** Nothing if no node has been measured. */
  get used(): Usage | undefined {
    return this.#summed.size === 0 ? undefined : { ...this.#sum };
  }

  useOf({ record }: Node): Usage | undefined {
    return this.#uses.get(record.id);
  }

  hear(node: Node, use: Usage | undefined): void {
    const { id, serial } = node.record;
    this.#set(id, use);
    this.#unstored.set(serial, this.#readingOf(node));
  }

  history(since = 0): ClusterPoint[] {
    const { now } = this.#cluster;
    const past = rowsSince(this.#rows, Math.max(since, now - KEPT_MS)).filter(([at]) => at < now);
    return [...past, this.#rowNow()].map(pointOf);
  }

  /** What the commit of these changes is to store with them. */
  takeFindings({ writes }: Changes): Findings {
    for (const [kind, id] of writes.values()) if (kind === "node") this.#set(String(id), this.#uses.get(String(id)));
    return this.#takeNews();
  }

  /** One row, whether or not the round is over. */
  saveLeg(): void {
    if (this.leg.through === "") this.save();
    else this.#storage.put(`${KEY} ${++this.#legs}`, { ...this.leg, findings: this.#takeNews() } satisfies Stored);
  }

  save(): void {
    const { nodes, serials } = this.#cluster;
    this.#takeNews();
    this.#legs = 0;
    const readings = Array.from(nodes.values(), (node) => this.#readingOf(node));
    this.#storage.put(KEY, { ...this.leg, findings: [serials.generation, this.#rows, readings] } satisfies Stored);
  }

  /** The rows of an earlier round are overwritten and never deleted, since a delete is billed. */
  *#readLegs(storedAfter: number): Generator<Findings, undefined> {
    while (true) {
      const { findings, ...leg } = this.#storage.get<Stored>(`${KEY} ${this.#legs + 1}`) ?? NOTHING_STORED;
      if (findings === undefined || findings[0] < storedAfter || leg.at < this.leg.at) return;
      this.leg = leg;
      this.#legs += 1;
      yield findings;
    }
  }

  #takeNews(): Findings {
    const readings = [...this.#unstored.values()];
    this.#unstored.clear();
    return [this.#cluster.serials.generation, this.#extendTrend(), readings];
  }

  #set(id: string, use: Usage | undefined): void {
    const record = this.#cluster.nodes.get(id)?.record;
    this.#addToSum(this.#summed.get(id), -1);
    this.#summed.delete(id);
    this.#uses.delete(id);
    if (use === undefined || record?.state !== "ready") return;
    this.#uses.set(id, use);
    if (record.isDraining) return;
    this.#summed.set(id, use);
    this.#addToSum(use, 1);
  }

  #addToSum(use: Usage | undefined, sign: 1 | -1): void {
    this.#sum.cpuMillis += sign * (use?.cpuMillis ?? 0);
    this.#sum.memoryMiB += sign * (use?.memoryMiB ?? 0);
  }

  #readingOf(node: Node): Reading {
    const use = this.useOf(node);
    return use === undefined ? [node.record.serial] : [node.record.serial, use.cpuMillis, use.memoryMiB];
  }

  /** Gives the row that it added, if any figure has changed. */
  #extendTrend(): Row[] {
    const [row, last = NO_CLUSTER] = [this.#rowNow(), this.#rows.at(-1)];
    if (row.length === last.length && row.every((figure, i) => i === 0 || figure === last[i])) return [];
    this.#rows = withRow(this.#rows, row);
    return [row];
  }

  #rowNow(): Row {
    const { now, capacity, root } = this.#cluster;
    const row: [number, ...number[]] = [now];
    for (const load of [capacity, root.guaranteed, root.opportunistic, this.used])
      if (load !== undefined) row.push(load.cpuMillis, load.memoryMiB);
    return row;
  }
}

function pointOf([at, ...figures]: Row): ClusterPoint {
  const load = (nth: number): Usage => ({ cpuMillis: figures[2 * nth] ?? 0, memoryMiB: figures[2 * nth + 1] ?? 0 });
  const isMeasured = figures.length >= NO_CLUSTER.length;
  return { at, capacity: load(0), guaranteed: load(1), opportunistic: load(2), used: isMeasured ? load(3) : undefined };
}

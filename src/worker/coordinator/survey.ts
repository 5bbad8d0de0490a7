/**
 * What the fleet really uses, and the cluster's totals over time. No message is sent for its sake: a node's use comes
 * back from the patrol's visits and rides on reports. Nothing is decided from it, so losing its last seconds is harmless.
 */
import type { Cluster, Node } from "../../core/cluster/state.ts";
import type { ClusterPoint } from "../../protocol/schemas/cluster.ts";
import type { Usage } from "../../protocol/schemas/common.ts";
import { FINEST_STEP_MS, KEPT_MS, type Row, rowsSince, withRow } from "./trend.ts";

export interface StoredSurvey {
  /** Serial, CPU and memory of each node in turn. */
  readonly uses: number[];
  readonly rows: Row[];
}

export class Survey {
  /** By the node's serial. */
  readonly #uses = new Map<number, Usage>();
  #rows: Row[];
  /** Adding up the fleet is too much for every step. */
  #lastSum: { at: number; used?: Usage } = { at: -Infinity };

  constructor({ uses, rows }: StoredSurvey = { uses: [], rows: [] }) {
    this.#rows = rows;
    for (let i = 0; i < uses.length; i += 3) {
      const [serial = 0, cpuMillis = 0, memoryMiB = 0] = uses.slice(i, i + 3);
      this.#uses.set(serial, { cpuMillis, memoryMiB });
    }
  }

  hear({ record: { serial } }: Node, use: Usage | undefined): void {
    if (use === undefined) this.#uses.delete(serial);
    else this.#uses.set(serial, use);
  }

  /** Nothing for a node that is silent, since what it used to use says little. */
  useOf({ record: { serial, state } }: Node): Usage | undefined {
    return state === "ready" ? this.#uses.get(serial) : undefined;
  }

  /** Nothing if no node has been measured. */
  used({ nodes, now }: Cluster): Usage | undefined {
    let [cpuMillis, memoryMiB, measured] = [0, 0, 0];
    for (const node of nodes.values()) {
      const use = this.useOf(node);
      if (use === undefined) continue;
      cpuMillis += use.cpuMillis;
      memoryMiB += use.memoryMiB;
      measured += 1;
    }
    this.#lastSum = { at: now, used: measured === 0 ? undefined : { cpuMillis, memoryMiB } };
    return this.#lastSum.used;
  }

  /** After each step. Tells whether any figure has changed. */
  note(cluster: Cluster): boolean {
    const { now, nodeCounts } = cluster;
    if (now - this.#lastSum.at >= FINEST_STEP_MS) this.used(cluster);
    const row = rowOf(cluster, nodeCounts.ready === 0 ? undefined : this.#lastSum.used);
    const last = this.#rows.at(-1) ?? NO_CLUSTER;
    const hasChanged = row.length !== last.length || row.some((figure, i) => i > 0 && figure !== last[i]);
    if (hasChanged) this.#rows = withRow(this.#rows, row);
    return hasChanged;
  }

  history(cluster: Cluster, since = 0): ClusterPoint[] {
    const { now } = cluster;
    const past = rowsSince(this.#rows, Math.max(since, now - KEPT_MS)).filter(([at]) => at < now);
    return [...past, rowOf(cluster, this.used(cluster))].map(pointOf);
  }

  /** Leaves out the nodes that are silent or gone. */
  toStored(cluster: Cluster): StoredSurvey {
    this.used(cluster);
    this.note(cluster);
    const known = Array.from(cluster.nodes.values(), (node) => [node, this.useOf(node)] as const);
    const uses: number[] = [];
    this.#uses.clear();
    for (const [node, use] of known) {
      this.hear(node, use);
      if (use !== undefined) uses.push(node.record.serial, use.cpuMillis, use.memoryMiB);
    }
    return { uses, rows: this.#rows };
  }
}

const NO_CLUSTER: Row = [0, 0, 0, 0, 0, 0, 0];

function rowOf({ now, capacity, root: { guaranteed, opportunistic } }: Cluster, used: Usage | undefined): Row {
  const row: [number, ...number[]] = [now];
  for (const load of [capacity, guaranteed, opportunistic, used]) if (load) row.push(load.cpuMillis, load.memoryMiB);
  return row;
}

function pointOf([at, ...figures]: Row): ClusterPoint {
  const load = (nth: number): Usage => ({ cpuMillis: figures[2 * nth] ?? 0, memoryMiB: figures[2 * nth + 1] ?? 0 });
  const isMeasured = figures.length >= NO_CLUSTER.length;
  return { at, capacity: load(0), guaranteed: load(1), opportunistic: load(2), used: isMeasured ? load(3) : undefined };
}

/** The limits on an ask that have nothing to do with nodes: its queues' `max`, and the masters' share. */
import { type Dimension, dimensionsOf, mapDimensions } from "../../protocol/dimensions.ts";
import { MASTER_ASK } from "../../protocol/ids.ts";
import { NOTHING, type Resources } from "../../protocol/resources.ts";
import type { App, Ask, Cluster, Queue } from "./state.ts";

export type Limit =
  | { readonly kind: "master-first" }
  | { readonly kind: "queue-max" | "masters-share"; readonly queue: Queue; readonly bound: Dimension };

/** A managed master comes before its workers, or they could fill the room that it needs to come back. */
export function awaitsMaster({ record, asks }: App): boolean {
  return record.master !== undefined && asks.get(MASTER_ASK)?.live === 0;
}

/** What keeps the ask from one more container. If it has a hold, that container would take the hold's place. */
export function limitOn(cluster: Cluster, ask: Ask): Limit | undefined {
  const { app, record } = ask;
  const isMaster = record.name === MASTER_ASK;
  if (!isMaster && awaitsMaster(app)) return { kind: "master-first" };
  const isCounted = ask.holds !== undefined && ask.holds.size > 0;
  for (const queue of app.queue.lineage) {
    const bound = maxPassed(queue, record.resources, isCounted ? NOTHING : record.resources);
    if (bound !== undefined) return { kind: "queue-max", queue, bound };
  }
  return isMaster && !isCounted ? mastersLimit(cluster, app.queue, record.resources) : undefined;
}

function maxPassed({ max, guaranteed, held }: Queue, size: Resources, more: Resources): Dimension | undefined {
  return max.find(({ of, amount }) => of(size) > 0 && of(guaranteed) + of(held) + of(more) > amount);
}

/** Masters hold at most half of what a queue can get, at every level, but each leaf may always run one. */
export function mastersLimit(cluster: Cluster, leaf: Queue, size: Resources): Limit | undefined {
  if (leaf.masters === NOTHING) return undefined;
  for (const queue of leaf.lineage) {
    const halves = dimensionsOf(mastersBudget(cluster, queue));
    const bound = halves.find(({ of, amount }) => of(size) > 0 && of(queue.masters) + of(size) > amount);
    if (bound !== undefined) return { kind: "masters-share", queue, bound };
  }
  return undefined;
}

export function mastersBudget({ capacity }: Cluster, queue: Queue): Resources {
  const max = tightestMax(queue);
  return mapDimensions(capacity, ({ name, amount }) =>
    Math.floor(Math.min(amount, max.get(name)?.amount ?? Infinity) / 2),
  );
}

/** By the name of the dimension: the lowest `max` of the queue and those above it. */
export function tightestMax({ lineage }: Queue): Map<string, Dimension> {
  const bounds = lineage.flatMap(({ max }) => max).sort((a, b) => b.amount - a.amount);
  return new Map(bounds.map((bound) => [bound.name, bound]));
}

/** The `max` that one container of this size passes all by itself, so that it could never be granted. */
export function maxExceeded(leaf: Queue, size: Resources): Dimension | undefined {
  return tightestMax(leaf)
    .values()
    .find(({ of, amount }) => of(size) > amount);
}

/** What is free in the cluster, as far as the queue's limits allow. */
export function headroom({ capacity, root }: Cluster, leaf: Queue): Resources {
  return mapDimensions(capacity, ({ name, amount, of }) => {
    let left = amount - of(root.guaranteed);
    for (const { max, guaranteed } of leaf.lineage) {
      left = Math.min(left, (max.find((bound) => bound.name === name)?.amount ?? Infinity) - of(guaranteed));
    }
    return Math.max(left, 0);
  });
}

/** The limits on a bid that have nothing to do with nodes: the count of containers, its queues' `max`, and the masters' share. */
import { type Dimension, dimensionsOf, formatDimension, mapDimensions } from "../../../protocol/dimensions.ts";
import { MASTER_ASK } from "../../../protocol/ids.ts";
import { LIMITS } from "../../../protocol/limits.ts";
import { NOTHING, type Resources } from "../../../protocol/resources.ts";
import type { Execution } from "../../../protocol/schemas/common.ts";
import { hasNeighbours, placesInCluster, takesPlace } from "../ledger/places.ts";
import { type Bid, type Cluster, type Node, present, type Queue } from "../state.ts";
import { isMasters, membersOf } from "./bids.ts";
import { favouredBid, hasPriorityOver } from "./precedence.ts";

export type Limit =
  | { readonly kind: "master-first" | "cluster-limit" | "tenant-limit" }
  | {
      readonly kind: "queue-max" | "masters-share";
      readonly queue: Queue;
      readonly bound: Dimension;
      readonly used: number;
    };

/** A managed master comes before its workers, or they could fill the room that it needs to come back. */
export function awaitsMaster(bid: Bid): boolean {
  const { record, asks } = bid.ask.app;
  return record.master !== undefined && bid.update === undefined && !isMasters(bid) && asks.get(MASTER_ASK)?.live === 0;
}

/** None of the tenant's bids of this type can be served, so a pass need not look at them one by one. */
export function isShutOut(cluster: Cluster, { name, parent }: Queue, execution: Execution): boolean {
  return parent === cluster.root && placesInCluster(cluster, name, execution) < 1 && !cluster.updateBidCounts.get(name);
}

function isDemotion({ containers }: Cluster, { execution, update }: Bid): boolean {
  return execution === "opportunistic" && containers.get(update?.container ?? 0)?.execution === "guaranteed";
}

function isFullOfBorrowers(cluster: Cluster, node: Node): boolean {
  return cluster.opportunisticCount >= LIMITS.liveContainers || node.opportunisticCount >= LIMITS.containersPerNode;
}

/** What keeps the bid from being served. If it has a hold, it would be served in that hold's place. */
export function limitOn(cluster: Cluster, bid: Bid): Limit | undefined {
  const { ask, execution, quota, holds, update } = bid;
  const { tenant } = ask.app.record;
  const members = membersOf(bid);
  if (awaitsMaster(bid)) return { kind: "master-first" };
  if (placesInCluster(cluster, tenant, execution, members) < members && takesPlace(cluster, bid))
    return { kind: hasNeighbours(cluster, tenant) ? "tenant-limit" : "cluster-limit" };
  if (isDemotion(cluster, bid) && isFullOfBorrowers(cluster, present(update).node)) return { kind: "cluster-limit" };
  const isHeld = holds !== undefined && holds.size > 0;
  const favoured = execution === "guaranteed" && !isHeld ? favouredBid(cluster) : undefined;
  const yieldsTo =
    favoured === undefined || favoured === bid || isMasters(bid) || hasPriorityOver(bid, favoured)
      ? undefined
      : favoured;
  for (const queue of ask.app.queue.lineage) {
    for (const bound of queue.max[execution]) {
      const { of, amount } = bound;
      const kept = yieldsTo?.ask.app.queue.lineage.includes(queue) ? membersOf(yieldsTo) * of(yieldsTo.quota) : 0;
      const used = of(queue[execution]) + of(execution === "guaranteed" ? queue.held : queue.converting) + kept;
      if (of(quota) > 0 && used + (isHeld ? 0 : members * of(quota)) > amount)
        return { kind: "queue-max", queue, bound, used };
    }
  }
  return isMasters(bid) && !isHeld ? mastersLimit(cluster, ask.app.queue, quota) : undefined;
}

/** Masters hold at most half of what a queue can get, at every level, but each leaf may always run one. */
export function mastersLimit(cluster: Cluster, leaf: Queue, size: Resources): Limit | undefined {
  if (leaf.masters === NOTHING) return undefined;
  for (const queue of leaf.lineage) {
    const halves = dimensionsOf(mastersBudget(cluster, queue));
    const bound = halves.find(({ of, amount }) => of(size) > 0 && of(queue.masters) + of(size) > amount);
    if (bound !== undefined) return { kind: "masters-share", queue, bound, used: bound.of(queue.masters) };
  }
  return undefined;
}

export function mastersBudget({ capacity }: Cluster, queue: Queue): Resources {
  const max = tightestMax(queue, "guaranteed");
  return mapDimensions(capacity, ({ name, amount }) =>
    Math.floor(Math.min(amount, max.get(name)?.amount ?? Infinity) / 2),
  );
}

/** By the name of the dimension: the lowest `max` of the queue and those above it. */
export function tightestMax({ lineage }: Queue, execution: Execution): Map<string, Dimension> {
  const bounds = lineage.flatMap(({ max }) => max[execution]).sort((a, b) => b.amount - a.amount);
  return new Map(bounds.map((bound) => [bound.name, bound]));
}

/** Says so if one container of this size passes a limit all by itself, so that it could never be granted. */
export function overMax(
  leaf: Queue,
  execution: Execution,
  size: Resources,
  what = "one container",
): string | undefined {
  const max = tightestMax(leaf, execution)
    .values()
    .find(({ of, amount }) => of(size) > amount);
  if (max === undefined) return undefined;
  const [need, most] = [max.of(size), max.amount].map((amount) => formatDimension(max.name, amount));
  return `${what} needs ${need}, and queue ${leaf.path} may have at most ${most}${execution === "guaranteed" ? "" : " of opportunistic work"}`;
}

/** What is free in the cluster, as far as the queue's limits allow. */
export function headroom({ capacity, root }: Cluster, leaf: Queue): Resources {
  return mapDimensions(capacity, ({ name, amount, of }) => {
    let left = amount - of(root.guaranteed);
    for (const { max, guaranteed } of leaf.lineage) {
      left = Math.min(left, (max.guaranteed.find((bound) => bound.name === name)?.amount ?? Infinity) - of(guaranteed));
    }
    return Math.max(left, 0);
  });
}

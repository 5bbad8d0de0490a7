/** The index that placement searches: for each trait, the nodes that have it, tightest first. */
import { LIMITS } from "../../protocol/limits.ts";
import { type Resources, subtract } from "../../protocol/resources.ts";
import { FitTree, type Vector } from "../structures/fit-tree.ts";
import type { NodeRecord } from "./records.ts";
import type { Cluster, Node, Pool } from "./state.ts";

export const TRAITS = {
  serves: (tenant: string): string => `tenant ${tenant}`,
  has: (extra: string): string => `extra ${extra}`,
};

function traitsOf({ tenants, capacity }: NodeRecord): string[] {
  return [...(tenants === "*" ? ["*"] : new Set(tenants))]
    .map(TRAITS.serves)
    .concat(Object.keys(capacity.extra ?? {}).map(TRAITS.has));
}

/** Free room is worked out each time, never kept as a second counter that could drift from the first. */
export function roomOn({ record, guaranteed }: Node): Resources {
  return subtract(record.capacity, guaranteed);
}

export function takesWork({ record, containers }: Node): boolean {
  return record.state === "ready" && !record.hasStrays && containers.size < LIMITS.containersPerNode;
}

export function joinPools(cluster: Cluster, node: Node): void {
  node.pools = traitsOf(node.record).map((trait) => {
    const pool = cluster.pools.get(trait) ?? { trait, members: new Set(), byRoom: undefined };
    cluster.pools.set(trait, pool);
    pool.members.add(node);
    return pool;
  });
  markOpened(cluster, node);
}

export function leavePools(cluster: Cluster, node: Node): void {
  for (const pool of node.pools) {
    pool.members.delete(node);
    pool.byRoom?.delete(node);
    if (pool.members.size === 0) cluster.pools.delete(pool.trait);
  }
  node.pools = [];
  cluster.moved.delete(node);
  cluster.opened.delete(node);
}

/** The node may have gained room, so blocked asks get another look at it. */
export function markOpened(cluster: Cluster, node: Node): void {
  cluster.moved.add(node);
  if (cluster.opened.rankOf(node) === undefined) file(cluster.opened, node);
}

/** Brings the index up to date. A report that frees thirty containers moves its node once. */
export function refreshPools({ moved, opened }: Cluster): void {
  for (const node of moved) {
    for (const { byRoom } of node.pools) if (byRoom !== undefined) file(byRoom, node);
    if (opened.rankOf(node) !== undefined) file(opened, node);
  }
  moved.clear();
}

export function byRoom(pool: Pool): FitTree<Node> {
  if (pool.byRoom === undefined) {
    pool.byRoom = new FitTree();
    for (const node of pool.members) file(pool.byRoom, node);
  }
  return pool.byRoom;
}

/** Whether a node's size in a pool, or the least size of several, leaves room for this much. */
export function hasRoomFor(size: Vector, cpuMillis: number, memoryMiB: number, gpus: number): boolean {
  return -(size[0] as number) >= cpuMillis && -(size[1] as number) >= memoryMiB && -(size[2] as number) >= gpus;
}

/** Best fit is the least room that is enough. Nodes with GPUs or extra resources come last, to keep those usable. */
function file(tree: FitTree<Node>, node: Node): void {
  if (!takesWork(node)) {
    tree.delete(node);
    return;
  }
  const { capacity, serial } = node.record;
  const { cpuMillis, memoryMiB, gpus } = roomOn(node);
  const scarcity = (capacity.gpus > 0 ? 2 : 0) + (capacity.extra === undefined ? 0 : 1);
  const size = [0 - Math.max(cpuMillis, 0), 0 - Math.max(memoryMiB, 0), 0 - Math.max(gpus, 0)];
  tree.set(node, [scarcity, gpus, cpuMillis, memoryMiB, serial], size);
}

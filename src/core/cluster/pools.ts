/** The index that placement searches: for each trait, the nodes that have it, tightest first. */
import { LIMITS } from "../../protocol/limits.ts";
import { extraAmount, NOTHING, type Resources, subtract } from "../../protocol/resources.ts";
import { FitTree, type Vector } from "../structures/fit-tree.ts";
import type { Ask, Cluster, Node, Pool } from "./state.ts";

export const TRAITS = {
  serves: (tenant: string): string => `tenant ${tenant}`,
  has: (extra: string): string => `extra ${extra}`,
  labelled: (key: string, value: string): string => `label ${key}=${value}`,
  named: (name: string): string => `node ${name}`,
};

/** Tags are bits of a small integer. Traits past this many share bits, which costs time but never a grant. */
const TAG_BITS = 30;

/** Free room is worked out each time, never kept as a second counter that could drift from the first. */
export function roomOn({ record, guaranteed, held }: Node): Resources {
  const room = subtract(record.capacity, guaranteed);
  return held === NOTHING ? room : subtract(room, held);
}

export function isReady({ record }: Node): boolean {
  return record.state === "ready" && !record.hasStrays;
}

export function isCrowded({ containers, holds }: Node): boolean {
  return containers.size + holds.size >= LIMITS.containersPerNode;
}

export function joinPools(cluster: Cluster, node: Node): void {
  const { name, tenants, labels, capacity } = node.record;
  const join = (trait: string, extra?: string): Pool => {
    const pool = cluster.pools.get(trait) ?? newPool(cluster, trait, extra);
    pool.members.add(node);
    return pool;
  };
  node.pools = [
    join(TRAITS.named(name)),
    ...Array.from(new Set(tenants === "*" ? ["*"] : tenants), (tenant) => join(TRAITS.serves(tenant))),
    ...Object.entries(labels).map(([key, value]) => join(TRAITS.labelled(key, value))),
    ...Object.keys(capacity.extra ?? {}).map((extra) => join(TRAITS.has(extra), extra)),
  ];
  markOpened(cluster, node);
}

function newPool(cluster: Cluster, trait: string, extra: string | undefined): Pool {
  const pool = { trait, extra, members: new Set<Node>(), byRoom: undefined };
  cluster.pools.set(trait, pool);
  for (const [ask, missing] of cluster.dormant) if (missing.includes(trait)) unblock(cluster, ask);
  return pool;
}

export function leavePools(cluster: Cluster, node: Node): void {
  for (const pool of node.pools) {
    pool.members.delete(node);
    pool.byRoom?.delete(node);
    if (pool.members.size === 0) cluster.pools.delete(pool.trait);
  }
  node.pools = [];
  cluster.staleNodes.delete(node);
  cluster.opened.delete(node);
}

/** The node may have gained room, so blocked asks get another look at it. */
export function markOpened(cluster: Cluster, node: Node): void {
  cluster.staleNodes.add(node);
  if (!cluster.opened.has(node)) file(cluster.opened, node, openedTags(cluster, node));
}

/** No node has room for the ask. It can only get some from one that has any of these traits, or from any at all. */
export function block(cluster: Cluster, ask: Ask, traits: string[] | undefined): void {
  const { pools, traitTags, dormant } = cluster;
  const { known = [], missing } = Object.groupBy(traits ?? [], (trait) => (pools.has(trait) ? "known" : "missing"));
  for (const trait of known) if (!traitTags.has(trait)) traitTags.set(trait, 1 << (traitTags.size % TAG_BITS));
  if (missing !== undefined) dormant.set(ask, missing);
  if (ask.record.sameValue !== undefined) cluster.settled.add(ask);
  ask.blocked =
    traits === undefined ? "anywhere" : known.reduce((tags, trait) => tags | (traitTags.get(trait) ?? 0), 0);
  cluster.staleAsks.add(ask);
}

/** Something other than room has changed for the ask, so any node might take it now. */
export function unblock(cluster: Cluster, ask: Ask): void {
  if (ask.blocked === undefined) return;
  ask.blocked = undefined;
  cluster.dormant.delete(ask);
  cluster.settled.delete(ask);
  cluster.staleAsks.add(ask);
  cluster.isRoundOver = true;
}

/** Brings the index up to date. A report that frees thirty containers moves its node once. */
export function refreshPools(cluster: Cluster): void {
  const { staleNodes, opened } = cluster;
  for (const node of staleNodes) {
    for (const pool of node.pools) if (pool.byRoom !== undefined) fileInPool(pool, pool.byRoom, node);
    if (opened.has(node)) file(opened, node, openedTags(cluster, node));
  }
  staleNodes.clear();
}

export function byRoom(pool: Pool): FitTree<Node> {
  if (pool.byRoom === undefined) {
    pool.byRoom = new FitTree();
    for (const node of pool.members) fileInPool(pool, pool.byRoom, node);
  }
  return pool.byRoom;
}

/** Whether a node's size in a pool, or the least size of several, leaves room for this much. */
export function hasRoomFor(size: Vector, { cpuMillis, memoryMiB, gpus }: Resources): boolean {
  return -(size[0] as number) >= cpuMillis && -(size[1] as number) >= memoryMiB && -(size[2] as number) >= gpus;
}

/** Best fit is the least room that is enough. Nodes with GPUs or extra resources come last, to keep those usable. */
export function tightness(node: Node, { cpuMillis, memoryMiB, gpus } = roomOn(node)): Vector {
  const { capacity, serial } = node.record;
  const scarcity = (capacity.gpus > 0 ? 2 : 0) + (capacity.extra === undefined ? 0 : 1);
  return [scarcity, gpus, cpuMillis, memoryMiB, serial];
}

function offers({ extra }: Pool, node: Node): boolean {
  return extra === undefined || extraAmount(roomOn(node), extra) > 0;
}

function openedTags({ traitTags }: Cluster, node: Node): number {
  if (traitTags.size === 0) return 0;
  return node.pools.reduce((tags, pool) => (offers(pool, node) ? tags | (traitTags.get(pool.trait) ?? 0) : tags), 0);
}

function fileInPool(pool: Pool, tree: FitTree<Node>, node: Node): void {
  if (offers(pool, node)) file(tree, node, 0);
  else tree.delete(node);
}

function file(tree: FitTree<Node>, node: Node, tags: number): void {
  if (!isReady(node) || isCrowded(node)) {
    tree.delete(node);
    return;
  }
  const room = roomOn(node);
  const size = [0 - Math.max(room.cpuMillis, 0), 0 - Math.max(room.memoryMiB, 0), 0 - Math.max(room.gpus, 0)];
  tree.set(node, tightness(node, room), size, tags);
}

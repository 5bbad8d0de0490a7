/** The index that placement searches: for each trait, the nodes that have it, tightest first. */
import { extraAmount, NOTHING, type Resources } from "../../../protocol/resources.ts";
import type { Execution } from "../../../protocol/schemas/common.ts";
import { FitTree, type Vector } from "../../structures/fit-tree.ts";
import { EXECUTIONS } from "../ledger/account.ts";
import { isReady, roomOn } from "../ledger/room.ts";
import type { Ask, Bid, Cluster, Node, Pool } from "../state.ts";

export const TRAITS = {
  serves: (tenant: string): string => `tenant ${tenant}`,
  has: (extra: string): string => `extra ${extra}`,
  labelled: (key: string, value: string): string => `label ${key}=${value}`,
  hasGpus: "gpus",
  named: (name: string): string => `node ${name}`,
};

/** Tags are bits of a small integer. Traits past this many share bits, which costs time but never a grant. */
const TAG_BITS = 30;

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
    ...(capacity.gpus > 0 ? [join(TRAITS.hasGpus)] : []),
    ...Object.keys(capacity.extra ?? {}).map((extra) => join(TRAITS.has(extra), extra)),
  ];
  markOpened(cluster, node);
}

function newPool(cluster: Cluster, trait: string, extra: string | undefined): Pool {
  const pool = { trait, extra, members: new Set<Node>(), byRoom: { guaranteed: undefined, opportunistic: undefined } };
  cluster.pools.set(trait, pool);
  for (const [bid, missing] of cluster.dormant) if (missing.includes(trait)) unblock(cluster, bid);
  return pool;
}

export function leavePools(cluster: Cluster, node: Node): void {
  for (const pool of node.pools) {
    pool.members.delete(node);
    for (const execution of EXECUTIONS) pool.byRoom[execution]?.delete(node);
    if (pool.members.size === 0) cluster.pools.delete(pool.trait);
  }
  node.pools = [];
  cluster.staleNodes.delete(node);
  for (const execution of EXECUTIONS) cluster.opened[execution].delete(node);
}

/** The node may have gained room, so blocked bids get another look at it. */
export function markOpened(cluster: Cluster, node: Node): void {
  cluster.staleNodes.add(node);
  for (const execution of EXECUTIONS) {
    if (cluster.blockedCounts[execution] > 0 && !cluster.opened[execution].has(node))
      fileAsOpened(cluster, node, execution);
  }
}

/** No node has room for the bid. It can only get some from one that has any of these traits, or from any at all. */
export function block(cluster: Cluster, bid: Bid, traits: string[] | undefined): void {
  const { pools, traitTags, dormant } = cluster;
  const { known = [], missing } = Object.groupBy(traits ?? [], (trait) => (pools.has(trait) ? "known" : "missing"));
  for (const trait of known) if (!traitTags.has(trait)) traitTags.set(trait, 1 << (traitTags.size % TAG_BITS));
  if (missing !== undefined) dormant.set(bid, missing);
  if (bid.ask.record.terms.placement?.same !== undefined) cluster.settled.add(bid);
  bid.blocked =
    traits === undefined ? "anywhere" : known.reduce((tags, trait) => tags | (traitTags.get(trait) ?? 0), 0);
  cluster.blockedCounts[bid.execution] += 1;
  cluster.staleBids.add(bid);
}

/** Something other than room has changed for the bid, so any node might take it now. */
export function unblock(cluster: Cluster, bid: Bid): void {
  if (bid.blocked === undefined) return;
  bid.blocked = undefined;
  cluster.blockedCounts[bid.execution] -= 1;
  cluster.dormant.delete(bid);
  cluster.settled.delete(bid);
  cluster.staleBids.add(bid);
  cluster.isRoundOver = true;
}

export function unblockAsk(cluster: Cluster, { bids, promotions }: Ask): void {
  for (const bid of [...bids, ...(promotions?.values() ?? [])]) unblock(cluster, bid);
}

/** Brings the index up to date. A report that frees thirty containers moves its node once. */
export function refreshPools(cluster: Cluster): void {
  const { staleNodes, opened } = cluster;
  if (staleNodes.size === 0) return;
  for (const node of staleNodes) {
    for (const execution of EXECUTIONS) {
      for (const pool of node.pools) fileInPool(pool, node, execution);
      if (opened[execution].has(node)) fileAsOpened(cluster, node, execution);
    }
  }
  staleNodes.clear();
}

export function byRoom(pool: Pool, execution: Execution): FitTree<Node> {
  if (pool.byRoom[execution] !== undefined) return pool.byRoom[execution];
  const tree = new FitTree<Node>(3);
  pool.byRoom[execution] = tree;
  for (const node of pool.members) fileInPool(pool, node, execution);
  return tree;
}

/**
 * A node's size in a pool is two triples of CPU, memory and GPUs, negated and starting at these positions: its room,
 * and the part of that which can be had without displacing opportunistic work.
 */
export const ROOMS = { any: 0, undisturbed: 3 } as const;

/** Whether a node's size in a pool, or the least size of several, leaves room for this much. */
export function hasRoomFor(size: Vector, at: number, { cpuMillis, memoryMiB, gpus }: Resources): boolean {
  return (
    -(size[at] as number) >= cpuMillis && -(size[at + 1] as number) >= memoryMiB && -(size[at + 2] as number) >= gpus
  );
}

/** An upper bound, from the pool's room in all, that rules most gangs out without a look at any node. */
export function mostThatFit({ total }: FitTree<Node>, { cpuMillis, memoryMiB, gpus }: Resources): number {
  const times = (need: number, at: number): number => (need > 0 ? Math.floor(-(total[at] ?? 0) / need) : Infinity);
  return Math.min(times(cpuMillis, 0), times(memoryMiB, 1), times(gpus, 2));
}

/** Best fit is the least room that is enough. Nodes with GPUs or extra resources come last, to keep those usable. */
export function tightness({ record: { capacity, serial } }: Node, { cpuMillis, memoryMiB, gpus }: Resources): Vector {
  const scarcity = (capacity.gpus > 0 ? 2 : 0) + (capacity.extra === undefined ? 0 : 1);
  return [scarcity, gpus, cpuMillis, memoryMiB, serial];
}

function offers({ extra }: Pool, node: Node, execution: Execution): boolean {
  return extra === undefined || extraAmount(roomOn(node, execution), extra) > 0;
}

function fileAsOpened({ opened, traitTags }: Cluster, node: Node, execution: Execution): void {
  let tags = 0;
  if (traitTags.size > 0)
    for (const pool of node.pools) if (offers(pool, node, execution)) tags |= traitTags.get(pool.trait) ?? 0;
  file(opened[execution], node, execution, tags);
}

function fileInPool(pool: Pool, node: Node, execution: Execution): void {
  const tree = pool.byRoom[execution];
  if (tree === undefined) return;
  if (offers(pool, node, execution)) file(tree, node, execution, 0);
  else tree.delete(node);
}

function file(tree: FitTree<Node>, node: Node, execution: Execution, tags: number): void {
  if (!isReady(node)) {
    tree.delete(node);
    return;
  }
  const room = roomOn(node, execution);
  const calm = node.opportunistic === NOTHING ? room : roomOn(node, "opportunistic");
  const negated = (amount: number): number => 0 - Math.max(amount, 0);
  const size = [room.cpuMillis, room.memoryMiB, room.gpus, calm.cpuMillis, calm.memoryMiB, calm.gpus].map(negated);
  tree.set(node, tightness(node, room), size, tags);
}

/** Who may take capacity back, and from whom. A queue only ever takes from its own siblings. */
import { add, NOTHING, type Resources } from "../../protocol/resources.ts";
import { useToCome } from "./holds.ts";
import { queueAt } from "./queue-tree.ts";
import type { Ground } from "./records.ts";
import { isStarved, isWithin } from "./shares.ts";
import type { Cluster, Queue } from "./state.ts";

/** A ground, with the queue that its path names. */
export interface Standing {
  readonly queue: Queue;
  readonly basis: Ground["basis"];
}

/** The levels at which the leaf would still be within its due with one more container of this size. */
export function standingsOf(cluster: Cluster, leaf: Queue, size: Resources): Standing[] {
  const { fairShareAfter = Infinity } = cluster.config.policy;
  const standings: Standing[] = [];
  for (const queue of leaf.lineage.slice(0, -1)) {
    const isLongStarved = (cluster.starvedSince.get(queue.path) ?? Infinity) + fairShareAfter <= cluster.now;
    const bases = isLongStarved ? (["min", "share"] as const) : (["min"] as const);
    const basis = bases.find((candidate) => isEntitled(cluster, { queue, basis: candidate }, size, size));
    if (basis !== undefined) standings.push({ queue, basis });
  }
  return standings;
}

/** Whether the queue, with its holds and `more` and without those that are leaving, is within its due. */
function isEntitled(cluster: Cluster, { queue, basis }: Standing, size: Resources, more: Resources): boolean {
  return isWithin(cluster, queue, basis, add(useToCome(queue), more), size);
}

/** Whether a ground on which room was held for a container of this size still holds. */
export function stillStands(cluster: Cluster, ground: Ground, size: Resources): boolean {
  const standing = standingOf(cluster, ground);
  return standing !== undefined && isEntitled(cluster, standing, size, NOTHING);
}

export function standingOf({ root, config }: Cluster, { queue: path, basis }: Ground): Standing | undefined {
  const queue = basis === "share" && config.policy.fairShareAfter === undefined ? undefined : queueAt(root, path);
  return queue && { queue, basis };
}

/** The queues from the leaf up to the claimant's sibling. Nothing if the leaf is not below one of those siblings. */
export function queuesAgainst({ queue: claimant }: Standing, leaf: Queue): Queue[] | undefined {
  const level = leaf.lineage.findIndex(({ parent }) => parent === claimant.parent);
  return level < 0 || leaf.lineage[level] === claimant ? undefined : leaf.lineage.slice(0, level + 1);
}

/** Whether a queue that has `used`, a container of `size` among it, is over its due and must give that container up. */
export function mustYield(
  cluster: Cluster,
  standing: Standing,
  queue: Queue,
  used: Resources,
  size: Resources,
): boolean {
  if (isWithin(cluster, queue, "min", used, size)) return false;
  return standing.basis === "min" || !isWithin(cluster, queue, "share", used, size);
}

/** Victims leave a queue smallest first, and each only while it is over its due. So only the last can take it under. */
export function smallestFirst(a: Resources, b: Resources): number {
  return a.gpus - b.gpus || a.cpuMillis - b.cpuMillis || a.memoryMiB - b.memoryMiB;
}

/** Starts and stops the clock of `fairShareAfter`. It is stored, or an idle coordinator's eviction would reset it. */
export function watchStarvation(cluster: Cluster, queue: Queue, onDue: () => void): void {
  const { starvedSince, changes, timers, now, config } = cluster;
  const { fairShareAfter } = config.policy;
  const { path } = queue;
  if (fairShareAfter === undefined || !isStarved(cluster, queue)) {
    endStarvation(cluster, path);
    return;
  }
  if (!starvedSince.has(path)) {
    starvedSince.set(path, now);
    changes.put("starvation", path, { queue: path, since: now });
  }
  const dueAt = (starvedSince.get(path) ?? now) + fairShareAfter;
  if (dueAt > now) timers.set(`starved ${path}`, dueAt, onDue);
}

export function endStarvation({ starvedSince, changes, timers }: Cluster, path: string): void {
  if (!starvedSince.delete(path)) return;
  changes.put("starvation", path, null);
  timers.delete(`starved ${path}`);
}

/**
 * Who may take capacity back, and from whom. A queue only ever takes from its own siblings. What entitles it to a
 * container is also what keeps that container safe, so the two cannot disagree and evict in a circle.
 */
import { MASTER_ASK } from "../../../protocol/ids.ts";
import { add, equal, type Resources } from "../../../protocol/resources.ts";
import type { Ground } from "../records.ts";
import { queueAt } from "../scheduling/queue-tree.ts";
import { isStarved, isWithinMin, isWithinShare, minFor } from "../scheduling/shares.ts";
import type { Ask, Bid, Cluster, Queue } from "../state.ts";
import { useToCome } from "./holds.ts";

/** A ground, with the queue that its path names. */
export interface Standing extends Omit<Ground, "queue"> {
  readonly queue: Queue;
}

/**
 * The size by which a `min` is judged for one of the ask's containers. A leaf's only master stands or falls with its
 * workers, so every dimension of the `min` bears on it: a `min` in GPUs covers the master that has none.
 */
function judgedSize({ app, record }: Ask, size: Resources): Resources | undefined {
  return record.name === MASTER_ASK && equal(app.queue.masters, app.masters) ? undefined : size;
}

/** The levels at which the bid's queue would still be within its due with `more`. */
export function standingsOf(cluster: Cluster, { ask, need }: Bid, more: Resources): Standing[] {
  const { fairShareAfter = Infinity } = cluster.config.policy;
  const size = judgedSize(ask, need);
  return ask.app.queue.lineage.slice(0, -1).flatMap((queue): Standing[] => {
    const used = add(useToCome(queue), more);
    const named = minFor(queue, size);
    const past = named.filter(({ of, amount }) => of(used) > amount).map(({ name }) => name);
    if (named.length > 0 && past.length === 0) return [{ queue, basis: "min" }];
    const isLongStarved = (cluster.starvedSince.get(queue.path) ?? Infinity) + fairShareAfter <= cluster.now;
    if (isLongStarved && isWithinShare(cluster, queue, used)) return [{ queue, basis: "share" }];
    return size !== undefined && past.length < named.length ? [{ queue, basis: "min", past }] : [];
  });
}

/** Whether the standing is one on which this shortfall may be taken. */
export function covers({ queue, past }: Standing, shortfall: Resources): boolean {
  if (past === undefined) return true;
  const short = queue.min.filter(({ of }) => of(shortfall) > 0);
  return short.length > 0 && short.every(({ name }) => !past.includes(name));
}

/** Whether a ground on which room was held for the bid still holds. */
export function stillStands(cluster: Cluster, ground: Ground, { ask, need }: Bid): boolean {
  const queue = standingOf(cluster, ground)?.queue;
  if (queue === undefined) return false;
  const used = useToCome(queue);
  if (ground.basis === "share") return isWithinShare(cluster, queue, used);
  const named = minFor(queue, judgedSize(ask, need)).filter(({ name }) => !ground.past?.includes(name));
  return named.length > 0 && named.every(({ of, amount }) => of(used) <= amount);
}

export function standingOf({ root, config }: Cluster, ground: Ground): Standing | undefined {
  const queue =
    ground.basis === "share" && config.policy.fairShareAfter === undefined ? undefined : queueAt(root, ground.queue);
  return queue && { ...ground, queue };
}

/** The queues from the leaf up to the claimant's sibling. Nothing if the leaf is not below one of those siblings. */
export function queuesAgainst({ queue: claimant }: Standing, leaf: Queue): Queue[] | undefined {
  const level = leaf.lineage.findIndex(({ parent }) => parent === claimant.parent);
  return level < 0 || leaf.lineage[level] === claimant ? undefined : leaf.lineage.slice(0, level + 1);
}

/** Whether a queue that has `used`, the ask's container of `size` among it, is over its due and must give that container up. */
export function mustYield(
  cluster: Cluster,
  { basis }: Standing,
  queue: Queue,
  used: Resources,
  ask: Ask,
  size: Resources,
): boolean {
  if (isWithinMin(queue, used, judgedSize(ask, size))) return false;
  // A `min` comes before a share, so a claim to a share leaves no queue with a claim to its `min`.
  return basis === "min" || (!isWithinShare(cluster, queue, used) && !fallsUnderMin(queue, used, size));
}

export function fallsUnderMin(queue: Queue, used: Resources, size: Resources): boolean {
  return minFor(queue, size).some(({ of, amount }) => of(used) - of(size) < amount);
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

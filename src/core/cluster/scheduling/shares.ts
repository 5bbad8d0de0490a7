/** What a queue is due: its `min`, and its weighted share of the rest. */
import { type Dimension, dominantShare } from "../../../protocol/dimensions.ts";
import type { Resources } from "../../../protocol/resources.ts";
import type { Execution } from "../../../protocol/schemas/common.ts";
import type { Vector } from "../../structures/fit-tree.ts";
import { leaseOf } from "../leases/terms.ts";
import { type App, type Cluster, present, type Queue } from "../state.ts";
import { membersOf } from "./bids.ts";

/** Shares are ratios of integers, and two that are equal may still differ by rounding. */
const ROUNDING = 1e-9;

function shareOf({ scale }: Cluster, used: Resources): number {
  return dominantShare(used, scale);
}

/** Among siblings: those under their `min` first, the furthest under ahead, and then the lowest weighted share. */
export function rankOfQueue(cluster: Cluster, queue: Queue, execution: Execution): Vector {
  const { min, wants, weight, serial, [execution]: used } = queue;
  // Opportunistic work does not count towards `min`, and a `min` in GPUs does not put a queue first for work that needs none.
  let filled = -1;
  if (execution === "guaranteed")
    for (const { of, amount } of min) if (of(wants) > 0) filled = Math.max(filled, of(used) / amount);
  return filled >= 0 && filled < 1 ? [0, filled, serial] : [1, shareOf(cluster, used) / weight, serial];
}

/** Within a leaf: priority, then the queue's order. */
export function rankOfApp(cluster: Cluster, app: App, execution: Execution): Vector {
  const { record, queue } = app;
  if (queue.order === "fair") return [0 - record.priority, shareOf(cluster, app[execution]), record.id];
  return [
    0 - record.priority,
    queue.order === "fifo" ? 0 : record.submittedAt + handicapOf(cluster, app, execution),
    record.id,
  ];
}

/** For `short-first`: a second for each CPU-second that its first bid asks for. The cap is why nothing starves. */
function handicapOf({ config }: Cluster, { lines }: App, execution: Execution): number {
  const bid = present(lines[execution].first);
  const lease = leaseOf(bid.ask);
  const cpuMs = typeof lease === "object" ? (membersOf(bid) * bid.need.cpuMillis * lease.durationMs) / 1000 : Infinity;
  return Math.min(cpuMs, config.policy.maxHandicap);
}

/** The part of the cluster that its weight is worth among the queues that have work, as if it had some too. */
export function fairShare(queue: Queue): number {
  const { parent, weight, isActive } = queue;
  return parent === undefined ? 1 : (fairShare(parent) * weight) / (parent.activeWeight + (isActive ? 0 : weight));
}

/** The dimensions of its `min` that bear on a container of this size. With no size, all of them do. */
export function minFor({ min }: Queue, size: Resources | undefined): readonly Dimension[] {
  return size === undefined ? min : min.filter(({ of }) => of(size) > 0);
}

export function isWithinMin(queue: Queue, used: Resources, size: Resources | undefined): boolean {
  const named = minFor(queue, size);
  return named.length > 0 && named.every(({ of, amount }) => of(used) <= amount);
}

export function isWithinShare(cluster: Cluster, queue: Queue, used: Resources): boolean {
  return shareOf(cluster, used) <= fairShare(queue) + ROUNDING;
}

export function isStarved(cluster: Cluster, queue: Queue): boolean {
  return queue.lines.guaranteed.size > 0 && shareOf(cluster, queue.guaranteed) < fairShare(queue) / 2 - ROUNDING;
}

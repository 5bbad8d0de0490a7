/**
 * The line in which bids are served; there is one for each execution type. It is a tree of lines: the cluster's holds
 * tenants, a queue's holds its children or its applications, and an application's holds its bids. Each entry carries
 * the least that anything below it needs, so a search passes over whatever cannot use the room that there is.
 */
import { dimensionsOf, mapDimensions } from "../../../protocol/dimensions.ts";
import { add, NOTHING, type Resources } from "../../../protocol/resources.ts";
import type { Execution } from "../../../protocol/schemas/common.ts";
import { compare, type FitTree, type Vector } from "../../structures/fit-tree.ts";
import { EXECUTIONS } from "../ledger/account.ts";
import { wakeClaimant } from "../preemption/claimants.ts";
import { type App, type Bid, type Cluster, present, type Queue } from "../state.ts";
import { forgetPromotion } from "../updates/promotable.ts";
import { isMasters, wantedBy } from "./bids.ts";
import { unblock } from "./pools.ts";
import { descendants } from "./queue-tree.ts";
import { rankOfApp, rankOfQueue } from "./shares.ts";

/** The lines are reordered once the cluster's capacity has changed by this much in any dimension. */
const RESCALE_AT = 0.01;

/**
 * A bid's size in the line is four triples of CPU, memory and GPUs, starting at these positions. It fills the one
 * for its kind and leaves the others infinite, because each kind is measured against different room.
 */
export const KINDS = { untried: 0, untriedMaster: 3, blockedAnywhere: 6, blockedOnTags: 9 } as const;

const NO_SIZE: Vector = Array(12).fill(Infinity);

/** The leaf's bids, in the order in which they are served. */
export function bidsInLine(leaf: Queue, execution: Execution): Bid[] {
  return leaf.lines[execution].ordered().flatMap((app) => (app as App).lines[execution].ordered());
}

/** Negative if `a` is served before `b`. Both must be in the same line. */
export function compareBids(a: Bid, b: Bid): number {
  const { execution } = a;
  const order = <T>(line: FitTree<T>, first: T, second: T): number =>
    compare(present(line.rankOf(first)), present(line.rankOf(second)));
  const [first, second] = [a.ask.app, b.ask.app];
  if (first === second) return order(first.lines[execution], a, b);
  if (first.queue === second.queue) return order<Queue | App>(first.queue.lines[execution], first, second);
  const common = present(first.queue.lineage.find((queue) => second.queue.lineage.includes(queue)));
  const below = ({ queue }: App): Queue => present(queue.lineage.find(({ parent }) => parent === common));
  return order<Queue | App>(common.lines[execution], below(first), below(second));
}

/** Brings every line up to date. */
export function refreshLines(cluster: Cluster): void {
  const { staleBids, staleApps } = cluster;
  rescale(cluster);
  for (const bid of staleBids) fileBid(cluster, bid);
  staleBids.clear();
  let previous: Queue | undefined;
  for (const app of staleApps) {
    if (previous !== undefined && previous !== app.queue) fileLineage(cluster, previous);
    fileApp(cluster, app);
    previous = app.queue;
  }
  if (previous !== undefined) fileLineage(cluster, previous);
  staleApps.clear();
}

function rescale(cluster: Cluster): void {
  const { capacity, scale } = cluster;
  if (capacity === cluster.scaledFor) return;
  cluster.scaledFor = capacity;
  const drifts = (a: Resources, b: Resources): boolean =>
    dimensionsOf(a).some(({ of, amount }) => Math.abs(of(b) - amount) > amount * RESCALE_AT);
  if (!drifts(scale, capacity) && !drifts(capacity, scale)) return;
  cluster.scale = capacity;
  for (const queue of descendants(cluster.root)) {
    for (const app of queue.apps)
      if (app.lines.guaranteed.size + app.lines.opportunistic.size > 0) cluster.staleApps.add(app);
  }
}

function fileBid(cluster: Cluster, bid: Bid): void {
  const { ask, execution, need, blocked } = bid;
  const { app } = ask;
  const isInLine = wantedBy(bid) > 0;
  if (execution === "guaranteed" && isInLine !== bid.isCounted) {
    const dimensions = mapDimensions(need, ({ amount }) => Math.sign(amount));
    for (const queue of app.queue.lineage) queue.wants = add(queue.wants, dimensions, isInLine ? 1 : -1);
    bid.isCounted = isInLine;
    wakeClaimant(cluster, bid);
  }
  cluster.staleApps.add(app);
  if (isInLine) {
    app.lines[execution].set(bid, rankOfBid(bid), sizeInLine(bid), typeof blocked === "number" ? blocked : 0);
    return;
  }
  // Out of the line it misses the room that opens, so what it knew no longer holds.
  unblock(cluster, bid);
  app.lines[execution].delete(bid);
  if (bid.promotion !== undefined) forgetPromotion(bid);
}

/** Within an application: its master, then the containers that it already has, then new ones by priority. */
function rankOfBid(bid: Bid): Vector {
  const { record } = bid.ask;
  if (bid.update !== undefined) return [1, 0, bid.update.id];
  if (bid.promotion !== undefined) return [1, 1, bid.promotion.serial];
  return [isMasters(bid) ? 0 : 2, 0 - (record.terms.priority ?? 0), record.id];
}

function sizeInLine(bid: Bid): Vector {
  const { blocked, need } = bid;
  const untried = isMasters(bid) ? KINDS.untriedMaster : KINDS.untried;
  const at = blocked === undefined ? untried : blocked === "anywhere" ? KINDS.blockedAnywhere : KINDS.blockedOnTags;
  const size = NO_SIZE.slice();
  size[at] = need.cpuMillis;
  size[at + 1] = need.memoryMiB;
  size[at + 2] = need.gpus;
  return size;
}

function fileApp(cluster: Cluster, app: App): void {
  for (const execution of EXECUTIONS) {
    const { least, tags } = app.lines[execution];
    if (least === undefined) app.queue.lines[execution].delete(app);
    else app.queue.lines[execution].set(app, rankOfApp(cluster, app, execution), least.slice(), tags);
  }
}

function fileLineage(cluster: Cluster, leaf: Queue): void {
  for (const queue of leaf.lineage) {
    const { parent, lines } = queue;
    if (parent === undefined) return;
    for (const execution of EXECUTIONS) {
      const { least, tags } = lines[execution];
      if (least === undefined) parent.lines[execution].delete(queue);
      else parent.lines[execution].set(queue, rankOfQueue(cluster, queue, execution), least.slice(), tags);
    }
    const isActive = lines.guaranteed.size > 0 || queue.guaranteed !== NOTHING;
    if (isActive !== queue.isActive) parent.activeWeight += isActive ? queue.weight : -queue.weight;
    queue.isActive = isActive;
  }
}

/** Whether the triple of a size that starts at `at` fits the room. */
export function fitsAt(size: Vector, at: number, { cpuMillis, memoryMiB, gpus }: Resources): boolean {
  return (
    (size[at] as number) <= Math.max(cpuMillis, 0) &&
    (size[at + 1] as number) <= Math.max(memoryMiB, 0) &&
    (size[at + 2] as number) <= Math.max(gpus, 0)
  );
}

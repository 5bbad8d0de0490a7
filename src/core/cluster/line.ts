/**
 * What each ask still wants, and the line in which asks are served. The line is a tree of lines: the cluster's holds
 * tenants, a queue's holds its children or its applications, and an application's holds its asks. Each entry carries
 * the least that anything below it needs, so a search passes over whatever cannot use the room that there is.
 */
import { dimensionsOf, mapDimensions } from "../../protocol/dimensions.ts";
import { MASTER_ASK } from "../../protocol/ids.ts";
import { add, NOTHING, type Resources } from "../../protocol/resources.ts";
import type { Vector } from "../structures/fit-tree.ts";
import { wakeQueue } from "./claimants.ts";
import { keepHolds } from "./holds.ts";
import { unblock } from "./pools.ts";
import { descendants } from "./queue-tree.ts";
import { rankOfApp, rankOfQueue } from "./shares.ts";
import { type App, type Ask, type Cluster, isConcluded, type Queue } from "./state.ts";

/** While this many of an ask's indexes back off, no new one starts. It bounds what a broken service can pile up. */
const MAX_DELAYED = 1000;

/** The lines are reordered once the cluster's capacity has changed by this much in any dimension. */
const RESCALE_AT = 0.01;

/**
 * An ask's size in the line is four triples of CPU, memory and GPUs, starting at these positions. It fills the one
 * for its kind and leaves the others infinite, because each kind is measured against different room.
 */
export const KINDS = { untried: 0, untriedMaster: 3, blockedAnywhere: 6, blockedOnTags: 9 } as const;

function unstartedIndexes({ record }: Ask): number {
  return Math.max(record.count - record.nextIndex, 0);
}

/** Containers that it is still owed. */
export function waiting(ask: Ask): number {
  const { due, delayed } = ask.reruns ?? {};
  return isConcluded(ask.app) ? 0 : unstartedIndexes(ask) + (due?.size ?? 0) + (delayed?.size ?? 0);
}

/** How many containers it would take now. */
export function wantedNow(ask: Ask): number {
  if (isConcluded(ask.app)) return 0;
  const { due, delayed } = ask.reruns ?? {};
  const indexes = (due?.size ?? 0) + ((delayed?.size ?? 0) < MAX_DELAYED ? unstartedIndexes(ask) : 0);
  return Math.max(Math.min(indexes, (ask.record.terms.maxRunning ?? Infinity) - ask.live), 0);
}

/** To be called after anything about the ask changed. */
export function refile(cluster: Cluster, ask: Ask): void {
  const { app, record } = ask;
  if (ask.live > 0 || waiting(ask) > 0) {
    app.openAsks.add(ask);
  } else {
    app.openAsks.delete(ask);
    cluster.unsettled.add(app);
  }
  // A master keeps its hold while it backs off.
  keepHolds(cluster, ask, record.name === MASTER_ASK ? waiting(ask) : wantedNow(ask));
  for (const { node } of record.name === MASTER_ASK ? (ask.holds ?? []) : []) cluster.reviews.add(node);
  cluster.staleAsks.add(ask);
}

/** Brings every line up to date. */
export function refreshLines(cluster: Cluster): void {
  const { staleAsks, staleApps } = cluster;
  rescale(cluster);
  for (const ask of staleAsks) fileAsk(cluster, ask);
  staleAsks.clear();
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
  if (capacity === scale) return;
  const drifts = (a: Resources, b: Resources): boolean =>
    dimensionsOf(a).some(({ of, amount }) => Math.abs(of(b) - amount) > amount * RESCALE_AT);
  if (!drifts(scale, capacity) && !drifts(capacity, scale)) return;
  cluster.scale = capacity;
  for (const queue of descendants(cluster.root)) {
    for (const item of queue.line.items()) if ("record" in item) cluster.staleApps.add(item);
  }
}

function fileAsk(cluster: Cluster, ask: Ask): void {
  const { app, record } = ask;
  const isInLine = wantedNow(ask) > 0;
  const counted = isInLine ? record.resources : undefined;
  if (counted !== ask.counted) {
    const change = add(needed(counted), needed(ask.counted), -1);
    for (const queue of app.queue.lineage) queue.wants = add(queue.wants, change);
    ask.counted = counted;
    wakeQueue(cluster, app.queue);
  }
  cluster.staleApps.add(app);
  if (!isInLine) {
    // Out of the line it misses the room that opens, so what it knew no longer holds.
    unblock(cluster, ask);
    app.line.delete(ask);
    return;
  }
  const isMaster = record.name === MASTER_ASK;
  const rank = [isMaster ? -Infinity : 0 - (record.terms.priority ?? 0), record.id];
  app.line.set(ask, rank, sizeInLine(ask, isMaster), typeof ask.blocked === "number" ? ask.blocked : 0);
}

/** 1 in each dimension of which it needs some. */
function needed(resources: Resources | undefined): Resources {
  return resources === undefined ? NOTHING : mapDimensions(resources, ({ amount }) => Math.sign(amount));
}

function sizeInLine({ blocked, record: { resources } }: Ask, isMaster: boolean): Vector {
  const untried = isMaster ? KINDS.untriedMaster : KINDS.untried;
  const at = blocked === undefined ? untried : blocked === "anywhere" ? KINDS.blockedAnywhere : KINDS.blockedOnTags;
  const size = [
    Infinity,
    Infinity,
    Infinity,
    Infinity,
    Infinity,
    Infinity,
    Infinity,
    Infinity,
    Infinity,
    Infinity,
    Infinity,
    Infinity,
  ];
  size[at] = resources.cpuMillis;
  size[at + 1] = resources.memoryMiB;
  size[at + 2] = resources.gpus;
  return size;
}

function fileApp(cluster: Cluster, app: App): void {
  const { least, tags } = app.line;
  if (least === undefined) app.queue.line.delete(app);
  else app.queue.line.set(app, rankOfApp(cluster, app), least.slice(), tags);
}

function fileLineage(cluster: Cluster, leaf: Queue): void {
  for (const queue of leaf.lineage) {
    const { parent, line } = queue;
    if (parent === undefined) return;
    if (line.least === undefined) parent.line.delete(queue);
    else parent.line.set(queue, rankOfQueue(cluster, queue), line.least.slice(), line.tags);
    const isActive = line.size > 0 || queue.guaranteed !== NOTHING;
    if (isActive !== queue.isActive) parent.activeWeight += isActive ? queue.weight : -queue.weight;
    queue.isActive = isActive;
  }
}

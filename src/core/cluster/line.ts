/** What each ask still wants, and its place among those that wait. */
import { type Ask, type Cluster, isConcluded } from "./state.ts";

/** While this many of an ask's indexes back off, no new one starts. It bounds what a broken service can pile up. */
const MAX_DELAYED = 1000;

/** Smaller than any room, so that a search always reaches an ask that has not been tried. */
export const UNTRIED = -1;

function unstartedIndexes({ record }: Ask): number {
  return Math.max(record.count - record.nextIndex, 0);
}

/** Containers that it is still owed. */
export function waiting(ask: Ask): number {
  return isConcluded(ask.app) ? 0 : unstartedIndexes(ask) + ask.due.size + ask.delayed.size;
}

/** Whether it would take a container now. */
export function wantsContainer(ask: Ask): boolean {
  if (isConcluded(ask.app) || ask.live >= (ask.record.terms.maxRunning ?? Infinity)) return false;
  return ask.due.size > 0 || (unstartedIndexes(ask) > 0 && ask.delayed.size < MAX_DELAYED);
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
  if (!wantsContainer(ask)) {
    // Out of the line it misses the room that opens, so what it knew no longer holds.
    ask.blocked = false;
    cluster.line.delete(ask);
    return;
  }
  const { cpuMillis, memoryMiB, gpus } = record.resources;
  cluster.line.set(ask, [record.id], ask.blocked ? [cpuMillis, memoryMiB, gpus] : [UNTRIED, UNTRIED, UNTRIED]);
}

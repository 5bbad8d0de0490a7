/** What each ask and each waiting update still wants, and the bids through which they stand in line for it. */
import { MASTER_ASK } from "../../../protocol/ids.ts";
import { add, NOTHING, type Resources } from "../../../protocol/resources.ts";
import type { AskRequest } from "../../../protocol/schemas/asks.ts";
import type { Execution } from "../../../protocol/schemas/common.ts";
import { EXECUTIONS } from "../ledger/account.ts";
import { keepHolds } from "../preemption/holds.ts";
import { type Ask, type Bid, type Cluster, isConcluded, newBid } from "../state.ts";

/** While this many of an ask's indexes back off, no new one starts. It bounds what a broken service can pile up. */
const MAX_DELAYED = 1000;

export function isMasters({ ask }: Bid): boolean {
  return ask.record.name === MASTER_ASK;
}

/** How many containers the bid must get at once. */
export function membersOf({ ask, update, promotion }: Bid): number {
  if (!ask.record.terms.gang || update !== undefined) return 1;
  return promotion === undefined ? ask.record.count : ask.live;
}

/** What it must get at once. */
export function wholeOf(bid: Bid): Resources {
  return add(NOTHING, bid.need, membersOf(bid));
}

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
  if (ask.record.terms.gang) return ask.live === 0 && !delayed?.size ? waiting(ask) : 0;
  const indexes = (due?.size ?? 0) + ((delayed?.size ?? 0) < MAX_DELAYED ? unstartedIndexes(ask) : 0);
  return Math.max(Math.min(indexes, (ask.record.terms.maxRunning ?? Infinity) - ask.live), 0);
}

/** How many times the bid would take its room now. */
export function wantedBy({ ask, update, promotion, isWithdrawn }: Bid): number {
  if (isWithdrawn) return 0;
  if (promotion !== undefined) return promotion.candidates.size;
  return update === undefined ? wantedNow(ask) : 1;
}

export function executionsOf(execution: AskRequest["execution"] = "guaranteed"): readonly Execution[] {
  return execution === "any" ? EXECUTIONS : [execution];
}

/** To be called after anything about the ask changed. */
export function refile(cluster: Cluster, ask: Ask): void {
  const { app } = ask;
  if (ask.live > 0 || waiting(ask) > 0) {
    app.openAsks.add(ask);
  } else {
    app.openAsks.delete(ask);
    cluster.unsettled.add(app);
  }
  watchTimeout(cluster, ask);
  for (const bid of ask.bids) {
    cluster.staleBids.add(bid);
    if (bid.holds === undefined) continue;
    // A master keeps its hold while it backs off, and takes it up when that is over.
    keepHolds(cluster, bid, isMasters(bid) ? waiting(ask) : wantedNow(ask));
    if (isMasters(bid)) for (const { node } of bid.holds) cluster.reviews.add(node);
  }
}

/** When the ask gives up waiting, if it does. */
export function expiryOf({ config }: Cluster, { record: { terms, waitingSince } }: Ask): number {
  return (waitingSince ?? Infinity) + (terms.timeoutMs ?? config.policy.askTimeout ?? Infinity);
}

function watchTimeout(cluster: Cluster, ask: Ask): void {
  const { record } = ask;
  const isTimed = (record.terms.timeoutMs ?? cluster.config.policy.askTimeout) !== undefined && wantedNow(ask) > 0;
  if (!isTimed && record.waitingSince === undefined) return;
  if (isTimed !== (record.waitingSince !== undefined)) {
    record.waitingSince = isTimed ? cluster.now : undefined;
    cluster.changes.put("ask", record.id, record);
  }
  const expiresAt = expiryOf(cluster, ask);
  cluster.timers.delete(`ask ${record.id}`);
  if (expiresAt <= cluster.now) cluster.dueAsks.add(ask);
  else if (isTimed) cluster.timers.set(`ask ${record.id}`, expiresAt, () => cluster.dueAsks.add(ask));
}

/** Replaces the ask's bids by fresh ones for its present size and terms. */
export function renewBids(cluster: Cluster, ask: Ask): void {
  const { resources, terms } = ask.record;
  for (const bid of ask.bids) withdraw(cluster, bid);
  ask.bids = executionsOf(terms.execution).map((execution) => newBid(ask, execution, resources));
}

export function placeUpdateBid(
  cluster: Cluster,
  ask: Ask,
  execution: Execution,
  need: Resources,
  quota: Resources,
  update: NonNullable<Bid["update"]>,
): void {
  const bid = { ...newBid(ask, execution, need), quota, update };
  cluster.updateBids.set(update.container, bid);
  countUpdateBid(cluster, bid, 1);
  cluster.staleBids.add(bid);
}

export function withdrawUpdateBid(cluster: Cluster, container: number): void {
  const bid = cluster.updateBids.get(container);
  if (bid === undefined) return;
  withdraw(cluster, bid);
  cluster.updateBids.delete(container);
  countUpdateBid(cluster, bid, -1);
}

function countUpdateBid({ updateBidCounts }: Cluster, { ask }: Bid, change: 1 | -1): void {
  const { tenant } = ask.app.record;
  updateBidCounts.set(tenant, (updateBidCounts.get(tenant) ?? 0) + change);
}

function withdraw(cluster: Cluster, bid: Bid): void {
  bid.isWithdrawn = true;
  keepHolds(cluster, bid, 0);
  // At once, because its successor has the same rank.
  bid.ask.app.lines[bid.execution].delete(bid);
  cluster.staleBids.add(bid);
}

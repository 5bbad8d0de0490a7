/** A scheduling pass: serve the line, one container at a time, until nothing more fits. */
import { NOTHING } from "../../../protocol/resources.ts";
import type { Execution } from "../../../protocol/schemas/common.ts";
import { EXECUTIONS } from "../ledger/account.ts";
import { wakeClaimant } from "../preemption/claimants.ts";
import { keepHolds } from "../preemption/holds.ts";
import { type Bid, type Cluster, type Node, present } from "../state.ts";
import { limitOn } from "./admission.ts";
import { protectOverdue } from "./aging.ts";
import { afterAwards, award } from "./award.ts";
import { bookAhead, reviseBookings } from "./backfill.ts";
import { wantedBy } from "./bids.ts";
import { refreshLines } from "./line.ts";
import { awaitedTraits } from "./placement.ts";
import { block, unblock } from "./pools.ts";
import { hasUndisturbedRoom, isNewGround, isPlain, nextTurn, startSearch } from "./search.ts";

/** The clock stands still inside a Worker, so a pass is bounded by a count. The rest follows on an alarm. */
const STEPS_PER_PASS = 5000;

export function needsPass({ staleNodes, staleBids, staleApps, owesPass, hasUnfinishedPass }: Cluster): boolean {
  return owesPass || hasUnfinishedPass || staleNodes.size + staleBids.size + staleApps.size > 0;
}

/** Opportunistic work gets what guaranteed work leaves. */
export function runPass(cluster: Cluster): void {
  cluster.owesPass = false;
  cluster.hasUnfinishedPass = !EXECUTIONS.every((execution) => serveLine(cluster, execution));
}

/** False if it ran out of steps. */
function serveLine(cluster: Cluster, execution: Execution): boolean {
  let search = startSearch(cluster, execution);
  for (let steps = 0; steps < STEPS_PER_PASS; ) {
    refreshLines(cluster);
    if (execution === "guaranteed") reviseBookings(cluster);
    if (cluster.isRoundOver) search = startSearch(cluster, execution);
    const turn = nextTurn(search);
    if (turn === undefined) {
      cluster.opened[execution].clear();
      return true;
    }
    const { bid, nodes, isLimited } = turn;
    steps += nodes?.length ?? 1;
    if (nodes !== undefined) {
      // Before it takes room, one that is ahead of it and does not fit gets to book what it needs.
      const node = present(nodes[0]);
      const mayPassOthers = execution === "guaranteed" && isNewGround(search, bid, node);
      if (mayPassOthers && (bookAhead(cluster, bid, node) || protectOverdue(cluster, bid, node))) continue;
      // A demotion frees guaranteed room, and a new opportunistic container may be promoted.
      cluster.owesPass ||= execution === "opportunistic";
      steps += serve(cluster, bid, nodes);
    } else if (isLimited) {
      // While a limit keeps it back it misses the room that opens, so it cannot go on counting as blocked.
      unblock(cluster, bid);
      cluster.isRoundOver = false;
    } else {
      block(cluster, bid, awaitedTraits(cluster, bid));
    }
  }
  return false;
}

/** With nobody else in line, the best fit only gets tighter as it fills, so it is filled without another search. */
function serve(cluster: Cluster, bid: Bid, nodes: readonly Node[]): number {
  const { ask, execution } = bid;
  const { app } = ask;
  const node = present(nodes[0]);
  const isAlone =
    isPlain(cluster, bid) &&
    app.lines[execution].size === 1 &&
    app.queue.lineage.every(({ lines }) => lines[execution].size === 1);
  const takesAnother = (): boolean =>
    wantedBy(bid) > 0 && hasUndisturbedRoom(cluster, node, bid) && !limitOn(cluster, bid);
  let awarded = 0;
  do {
    if (bid.holds?.size) {
      // This room takes the place of some that was being cleared for it. If it deserves both, it claims again.
      keepHolds(cluster, bid, Math.max(bid.holds.size - nodes.length, 0));
      wakeClaimant(cluster, bid);
      cluster.isRoundOver = true;
    }
    award(cluster, bid, nodes);
    awarded += 1;
  } while (isAlone && takesAnother());
  if (cluster.holds.size > 0 && app.queue.lineage.some(({ held, parent }) => parent && held !== NOTHING))
    cluster.reviewsAll = true;
  afterAwards(cluster, bid);
  return awarded - 1;
}

/**
 * The core's cycle. Whoever drives it, be it the coordinator, a test or a simulation, does the same:
 *
 *     advance(cluster, now);        // the time, and the deadlines that have come
 *     submit(cluster, …);           // or any other operation
 *     settle(cluster);              // consequences, then a scheduling pass
 *     store(takeChanges(cluster));  // and only then reply and deliver
 */
import { MASTER_ASK } from "../../protocol/ids.ts";
import { settleApp, stopJobOnFailure } from "./apps/apps.ts";
import { onMasterFinished } from "./apps/attempts.ts";
import { expireAsks } from "./apps/timeouts.ts";
import { Changes } from "./changes.ts";
import { tendLeases } from "./leases/leases.ts";
import { meetDeadline } from "./nodes/shrink.ts";
import { noticeAbsence } from "./nodes/silence.ts";
import { watchAudit } from "./nodes/wanted.ts";
import { watchSpell } from "./preemption/claimants.ts";
import { makeWay } from "./preemption/displacement.ts";
import { announceNotices, carryOutNotices } from "./preemption/notices.ts";
import { reclaim } from "./preemption/reclaim.ts";
import { reviewHolds, takeReviews } from "./preemption/review.ts";
import { spareNeedless } from "./preemption/sparing.ts";
import { bringDownGang } from "./scheduling/gangs.ts";
import { needsPass, runPass } from "./scheduling/pass.ts";
import { appOf, type Cluster, type Node } from "./state.ts";
import { expireUpdates } from "./updates/updates.ts";

const TIMERS_PER_STEP = 1000;
const TURNS_PER_STEP = 100;

export function advance(cluster: Cluster, now: number): void {
  cluster.now = Math.max(cluster.now, now);
  noticeAbsence(cluster);
  cluster.steppedAt = cluster.now;
  for (let fired = 0; fired < TIMERS_PER_STEP && cluster.timers.fireNext(cluster.now); fired++) {
    tendLeases(cluster);
    followUp(cluster);
  }
}

/** Each stage can give an earlier one more to do, so they are gone through until none has. */
export function settle(cluster: Cluster): void {
  followUp(cluster);
  const reviewed = new Set<Node>();
  let mayReclaim = true;
  for (let turns = 1; hasWork(cluster) || (mayReclaim && hasClaims(cluster)) || reviewed.size > 0; turns++) {
    const nodes = takeReviews(cluster);
    for (const node of nodes) reviewed.add(node);
    reviewHolds(cluster, nodes);
    for (const node of nodes) {
      makeWay(cluster, node);
      meetDeadline(cluster, node);
    }
    runPass(cluster);
    cluster.hasUnfinishedPass ||= turns === TURNS_PER_STEP;
    if (cluster.hasUnfinishedPass) break;
    // After the pass, so that an update which is for now or never has had its turn.
    expireUpdates(cluster);
    expireAsks(cluster);
    if (hasReviews(cluster) || needsPass(cluster)) continue;
    // Before anyone is spared: a hold that was dropped may be placed again on the room that they are to free.
    if (mayReclaim) reclaim(cluster);
    mayReclaim = cluster.unfinishedClaim === undefined;
    if (hasReviews(cluster)) continue;
    spareNeedless(cluster, reviewed);
    reviewed.clear();
    announceNotices(cluster);
    carryOutNotices(cluster);
    followUp(cluster);
  }
  for (const node of reviewed) cluster.reviews.add(node);
  announceNotices(cluster);
  followUp(cluster);
  watchSpell(cluster);
  watchAudit(cluster);
}

function hasReviews({ reviews, reviewsAll }: Cluster): boolean {
  return reviews.size > 0 || reviewsAll;
}

function hasClaims({ claimants, unfinishedClaim }: Cluster): boolean {
  return claimants.size > 0 || unfinishedClaim !== undefined;
}

function hasWork(cluster: Cluster): boolean {
  return (
    needsPass(cluster) ||
    hasReviews(cluster) ||
    cluster.dueNotices.size + cluster.dueUpdates.size + cluster.dueAsks.size > 0
  );
}

/** What must be stored before anything is announced, if anything. */
export function takeChanges(cluster: Cluster): Changes | undefined {
  const { changes } = cluster;
  if (!changes.needsCommit) return undefined;
  cluster.changes = new Changes();
  cluster.serials.generation += 1;
  return changes;
}

/** When the cluster next needs a step even if nothing arrives. Infinity if it never does. */
export function nextStepAt(cluster: Cluster): number {
  return cluster.hasUnfinishedPass || hasClaims(cluster) ? cluster.now : cluster.timers.nextAt;
}

/** A container's end can end its application, which ends other containers. Queues keep that from recursing. */
function followUp(cluster: Cluster): void {
  const { justFinished, unsettled } = cluster;
  while (justFinished.length > 0 || unsettled.size > 0) {
    for (const container of justFinished) {
      const app = appOf(cluster, container);
      if (container.ask === MASTER_ASK) onMasterFinished(cluster, app, container);
      else stopJobOnFailure(cluster, app, container);
      bringDownGang(cluster, container);
    }
    justFinished.length = 0;
    for (const app of unsettled) {
      unsettled.delete(app);
      settleApp(cluster, app);
    }
  }
}

/** A victim is warned first. It is spared if its room turns out not to be needed, and evicted if its time runs out. */
import { add, NOTHING, type Resources, subtract } from "../../../protocol/resources.ts";
import type { Execution } from "../../../protocol/schemas/common.ts";
import { amend, annotate, stop } from "../apps/containers.ts";
import { chargeOf, isUnderWay, reliefOf } from "../ledger/account.ts";
import type { Container, Ground, Notice } from "../records.ts";
import { appOf, askOf, type Cluster, containersOf, gangOf, type Node, nodeOf, present } from "../state.ts";
import { imposeUpdate } from "../updates/updates.ts";
import { noteLoss } from "./feuds.ts";
import { mustYield, queuesAgainst, smallestFirst, standingOf } from "./grounds.ts";
import { affectedBy, GangFindings, type Priced, possibleActions, takesGang } from "./victims.ts";

const DEFAULT_STOP_GRACE_MS = 10_000;
/** SIGKILL comes this long before the deadline, so that the exit has been reported by then. */
const REPORTING_MS = 500;

const SPARED = { type: "container.spared" } as const;

/** Why a container has to go, and by when. */
type Warning = Pick<Notice, "reason" | "message" | "deadlineAt" | "ground">;

export function reclaimedFor(cluster: Cluster, container: Container, ground: Ground): Warning {
  const message = `its room was taken back for a queue under its ${ground.basis === "min" ? "min" : "fair share"}`;
  return {
    reason: "preempted",
    message,
    deadlineAt: cluster.now + appOf(cluster, container).queue.preemptionGraceMs,
    ground,
  };
}

export function displacedFor({ now, config }: Cluster): Warning {
  return {
    reason: "preempted",
    message: "the room that it had borrowed was needed for guaranteed work",
    deadlineAt: now + config.policy.opportunisticGrace,
  };
}

/** The rest of its gang is warned too, if it goes with it. Among those, a like notice with an earlier deadline stands. */
export function giveNotice(
  cluster: Cluster,
  victim: Pick<Priced, "container" | "action">,
  shortfall: Resources,
  warning: Warning,
): void {
  const { action } = victim;
  const { reason, deadlineAt } = warning;
  const { now } = cluster;
  const named = present(cluster.containers.get(victim.container.id));
  for (const container of affectedBy(cluster, named, action)) {
    if (container.id !== named.id && container.notice?.action === action && container.notice.deadlineAt <= deadlineAt)
      continue;
    const killAt = Math.max(deadlineAt - Math.min(REPORTING_MS, Math.floor((deadlineAt - now) / 10)), now);
    // SIGTERM ends the chance of being spared, so the stop's grace gets at most half of the notice.
    const graceMs =
      action === "wait" ? 0 : Math.min(container.stopGraceMs ?? DEFAULT_STOP_GRACE_MS, Math.floor((killAt - now) / 2));
    watchNotice(
      cluster,
      amend(cluster, container, { notice: { ...warning, stopAt: killAt - graceMs, killAt, action } }),
    );
    if (action !== "wait")
      cluster.freshNotices.set(container.id, { type: "container.preempting", reason, action, deadlineAt, shortfall });
    cluster.reviews.add(nodeOf(cluster, container));
  }
}

export function watchNotice(cluster: Cluster, container: Container): void {
  const { id, notice } = container;
  if (notice === undefined || isUnderWay(container)) return;
  if (notice.stopAt <= cluster.now) cluster.dueNotices.add(id);
  else cluster.timers.set(`notice ${id}`, notice.stopAt, () => cluster.dueNotices.add(id));
}

/** Only now is it certain which of this step's notices stand. */
export function announceNotices(cluster: Cluster): void {
  for (const [id, event] of cluster.freshNotices) {
    const container = cluster.containers.get(id);
    if (container === undefined) continue;
    amend(cluster, container, {}, event);
    if (container.waiting !== undefined) cluster.dueUpdates.add(id);
  }
  cluster.freshNotices.clear();
}

/** Evicts those whose time has run out, if their queue is still over its due. */
export function carryOutNotices(cluster: Cluster): void {
  const due = [...cluster.dueNotices].flatMap((id) => cluster.containers.get(id) ?? []);
  cluster.dueNotices.clear();
  for (const { id } of due.sort((a, b) => smallestFirst(a.resources, b.resources))) {
    const container = cluster.containers.get(id);
    if (container?.notice === undefined || isUnderWay(container) || container.notice.stopAt > cluster.now) continue;
    if (isStillOverDue(cluster, container)) evict(cluster, container, container.notice);
    else spare(cluster, container);
  }
}

function evict(cluster: Cluster, container: Container, notice: Notice): void {
  const { action, reason, message, ground } = notice;
  if (ground !== undefined) noteLoss(cluster, askOf(cluster, container));
  const isGentle = action === "pause" || action === "demote";
  if (isGentle && possibleActions(cluster, container, NOTHING, 0, new GangFindings()).includes(action)) {
    for (const member of affectedBy(cluster, container, action))
      imposeUpdate(cluster, member, action === "pause" ? "pause" : "eviction");
    return;
  }
  for (const member of companyOf(cluster, container)) {
    // A stop may free more than was planned, so others may be spared.
    cluster.reviews.add(nodeOf(cluster, member));
    stop(cluster, annotate(cluster, member, { notice: { ...notice, ...member.notice, action: "stop" } }), {
      reason,
      message,
    });
  }
}

function isStillOverDue(cluster: Cluster, container: Container): boolean {
  const { ground } = present(container.notice);
  if (ground === undefined) return true;
  const { guaranteed = NOTHING } = chargeOf(container);
  const ask = askOf(cluster, container);
  const standing = standingOf(cluster, ground);
  const queues = standing && queuesAgainst(standing, ask.app.queue);
  if (standing === undefined || queues === undefined) return false;
  return queues.every((queue) =>
    mustYield(cluster, standing, queue, subtract(queue.guaranteed, queue.evicted), ask, guaranteed),
  );
}

/** Those that are evicted or spared together with the container: itself, and any of its gang that were warned with it. */
export function companyOf(cluster: Cluster, container: Container): Container[] {
  const action = container.notice?.action;
  if (!takesGang(action)) return [container];
  return gangOf(cluster, container).filter((member) => member.notice?.action === action && !isUnderWay(member));
}

/** Those that have been told to go for the sake of the node itself, and not for a queue's. */
export function displacedOn(cluster: Cluster, node: Node): Container[] {
  return containersOf(cluster, node).filter(({ notice }) => notice !== undefined && notice.ground === undefined);
}

export function spare(cluster: Cluster, container: Container): void {
  const { record } = nodeOf(cluster, container);
  record.sparedUntil = Math.max(record.sparedUntil ?? 0, container.notice?.killAt ?? 0);
  cluster.changes.put("node", record.id, record);
  for (const member of companyOf(cluster, container)) {
    const wasAnnounced = !cluster.freshNotices.delete(member.id) && member.notice?.action !== "wait";
    amend(cluster, member, { notice: undefined }, wasAnnounced ? SPARED : undefined);
    cluster.timers.delete(`notice ${member.id}`);
    // A hold or a deadline that counted on its room has to be looked at again.
    cluster.reviews.add(nodeOf(cluster, member));
  }
  if (appOf(cluster, container).queue.lineage.some(({ max }) => max.guaranteed.length > 0)) cluster.reviewsAll = true;
}

/** What containers that have a notice give up, once it has been carried out. */
export function reliefBy(members: Container[], execution: Execution): Resources {
  return members.reduce((sum, member) => add(sum, reliefOf(member, present(member.notice).action, execution)), NOTHING);
}

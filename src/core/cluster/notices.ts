/** A victim is warned first. It is spared if its room turns out not to be needed, and stopped if its time runs out. */
import { dimensionsOf } from "../../protocol/dimensions.ts";
import { add, NOTHING, type Resources, subtract } from "../../protocol/resources.ts";
import { dearestFirst } from "../eviction/planner.ts";
import { chargeOf, isUnderWay, reliefOf } from "./account.ts";
import { amend, annotate, stop } from "./containers.ts";
import { noteLoss } from "./feuds.ts";
import { mustYield, queuesAgainst, smallestFirst, standingOf } from "./grounds.ts";
import { roomToCome, useToCome } from "./holds.ts";
import type { Container, Ground, Notice } from "./records.ts";
import { overflowOn } from "./room.ts";
import { appOf, askOf, type Cluster, containersOf, type Node, nodeOf, present } from "./state.ts";
import { imposeUpdate } from "./updates.ts";
import { type Priced, possibleActions, price } from "./victims.ts";

const DEFAULT_STOP_GRACE_MS = 10_000;
/** SIGKILL comes this long before the deadline, so that the exit has been reported by then. */
const REPORTING_MS = 500;

const MESSAGES = {
  min: "its room was taken back for a queue under its min",
  share: "its room was taken back for a queue under its fair share",
  displaced: "the room that it had borrowed was needed for guaranteed work",
};

const SPARED = { type: "container.spared" } as const;

/** Without a ground, it is opportunistic work that has to make way. */
export function giveNotice(
  cluster: Cluster,
  { container, action }: Priced,
  shortfall: Resources,
  ground?: Ground,
): void {
  const graceMs =
    ground === undefined ? cluster.config.policy.opportunisticGrace : appOf(cluster, container).queue.preemptionGraceMs;
  const deadlineAt = cluster.now + graceMs;
  const killAt = deadlineAt - Math.min(REPORTING_MS, Math.floor(graceMs / 10));
  // SIGTERM ends the chance of being spared, so the stop's grace gets at most half of the notice.
  const stopAt =
    killAt - Math.min(container.stopGraceMs ?? DEFAULT_STOP_GRACE_MS, Math.floor((killAt - cluster.now) / 2));
  const message = MESSAGES[ground?.basis ?? "displaced"];
  const notice = { reason: "preempted", message, stopAt, killAt, deadlineAt, ground, action } as const;
  watchNotice(cluster, amend(cluster, container, { notice }));
  cluster.freshNotices.set(container.id, {
    type: "container.preempting",
    reason: notice.reason,
    action,
    deadlineAt,
    shortfall,
  });
  cluster.reviews.add(nodeOf(cluster, container));
}

export function watchNotice(cluster: Cluster, container: Container): void {
  const { id, notice } = container;
  if (notice !== undefined && !isUnderWay(container))
    cluster.timers.set(`notice ${id}`, notice.stopAt, () => cluster.dueNotices.add(id));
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
    if (container?.notice === undefined || isUnderWay(container)) continue;
    if (isStillOverDue(cluster, container)) evict(cluster, container, container.notice);
    else spare(cluster, container);
  }
}

function evict(cluster: Cluster, container: Container, notice: Notice): void {
  const { action, reason, message } = notice;
  if (notice.ground !== undefined) noteLoss(cluster, askOf(cluster, container));
  if (action !== "stop" && possibleActions(cluster, container, NOTHING).includes(action)) {
    imposeUpdate(cluster, container, action);
    return;
  }
  // A stop frees more than was planned, so others may be spared.
  cluster.reviews.add(nodeOf(cluster, container));
  stop(cluster, annotate(cluster, container, { notice: { ...notice, action: "stop" } }), { reason, message });
}

function isStillOverDue(cluster: Cluster, container: Container): boolean {
  const { ground } = present(container.notice);
  if (ground === undefined) return true;
  const { guaranteed = NOTHING } = chargeOf(container);
  const standing = standingOf(cluster, ground);
  const queues = standing && queuesAgainst(standing, appOf(cluster, container).queue);
  if (standing === undefined || queues === undefined) return false;
  return queues.every((queue) =>
    mustYield(
      cluster,
      standing,
      queue,
      subtract(queue.guaranteed, queue.evicted),
      askOf(cluster, container),
      guaranteed,
    ),
  );
}

/** Spares, dearest first, those on these nodes without whom every hold and every grant can still be honoured. */
export function spareNeedless(cluster: Cluster, nodes: Iterable<Node>): void {
  if (cluster.noticed.size === 0) return;
  const warned = Iterator.from(nodes)
    .flatMap((node) => containersOf(cluster, node))
    .filter((container) => container.notice !== undefined && !isUnderWay(container))
    .toArray();
  for (const { container } of price(cluster, warned, ({ notice }) => [present(notice).action]).sort(dearestFirst))
    if (!isNeeded(cluster, container)) spare(cluster, container);
}

export function isNeeded(cluster: Cluster, container: Container): boolean {
  const { ground, action } = present(container.notice);
  const resources = reliefOf(container, action, ground === undefined ? "opportunistic" : "guaranteed");
  const node = nodeOf(cluster, container);
  if (ground === undefined) {
    const missing = overflowOn(
      node,
      NOTHING,
      displacedOn(cluster, node).filter(({ id }) => id !== container.id),
    );
    return dimensionsOf(node.withheld).some(({ of, amount }) => amount > 0 && of(resources) > 0 && of(missing) > 0);
  }
  const room = subtract(roomToCome(node), resources);
  if (dimensionsOf(node.held).some(({ of, amount }) => amount > 0 && of(resources) > 0 && of(room) < 0)) return true;
  return appOf(cluster, container).queue.lineage.some((queue) =>
    queue.max.guaranteed.some(
      ({ of, amount }) => of(queue.held) > 0 && of(resources) > 0 && of(add(useToCome(queue), resources)) > amount,
    ),
  );
}

export function displacedOn(cluster: Cluster, node: Node): Container[] {
  return containersOf(cluster, node).filter(({ notice }) => notice !== undefined && notice.ground === undefined);
}

function spare(cluster: Cluster, container: Container): void {
  const wasAnnounced = !cluster.freshNotices.delete(container.id);
  amend(cluster, container, { notice: undefined }, wasAnnounced ? SPARED : undefined);
  cluster.timers.delete(`notice ${container.id}`);
  // A hold that counted on its room has to be looked at again.
  cluster.reviews.add(nodeOf(cluster, container));
  if (appOf(cluster, container).queue.lineage.some(({ max }) => max.guaranteed.length > 0)) cluster.reviewsAll = true;
}

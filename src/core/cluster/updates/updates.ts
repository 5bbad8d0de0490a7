/**
 * Changing a live container. An update waits in line for whatever it needs on top, is then sent to the node, and ends
 * in exactly one of `container.updated`, `update.denied` and `update.cancelled`.
 */
import { containerId } from "../../../protocol/ids.ts";
import { LIMITS } from "../../../protocol/limits.ts";
import { LEASE_EXPIRED } from "../../../protocol/outcomes.ts";
import { add, equal, isNothing } from "../../../protocol/resources.ts";
import type { ContainerStatus } from "../../../protocol/schemas/agent.ts";
import type { Update, UpdateCause, UpdateRequest } from "../../../protocol/schemas/updates.ts";
import { amend, annotate, cancelWaiting, endWaiting, stop } from "../apps/containers.ts";
import { renew } from "../leases/renewals.ts";
import { leaseOnPromotion, termOf } from "../leases/terms.ts";
import { displaces } from "../ledger/room.ts";
import type { Cause, Container, Happening, Rejection } from "../records.ts";
import { placeUpdateBid } from "../scheduling/bids.ts";
import { appOf, askOf, type Cluster, isDelivered, nodeOf, present } from "../state.ts";
import { promotionOf } from "./promotable.ts";
import { type Denial, denialOf, growthOf, isShown, needsOf, targetOf } from "./targets.ts";

const REFS_KEPT = 4;

export function requestUpdate(
  cluster: Cluster,
  container: Container,
  request: UpdateRequest,
  cause: UpdateCause,
): Rejection | undefined {
  const { version = container.version, resources, execution, lease, timeoutMs, ref } = request;
  if (ref !== undefined && container.refs?.includes(ref)) return undefined;
  const refs = ref === undefined ? container.refs : [...(container.refs ?? []), ref].slice(-REFS_KEPT);
  const id = containerId(container.id);
  if (container.state === "stopping") return { code: "container-stopping", message: `${id} is being stopped` };
  if (version !== container.version)
    return { code: "stale-version", message: `${id} is at version ${container.version}, not ${version}` };

  const expiresAt = timeoutMs === undefined ? undefined : cluster.now + timeoutMs;
  const waiting = { id: ++cluster.serials.update, ref, cause, resources, execution, lease, expiresAt };
  const target = targetOf(container, waiting);
  if (resources === undefined && execution === undefined) {
    renew(cluster, annotate(cluster, container, { refs }), target, cause);
    return undefined;
  }
  const denial =
    pauseDenial(container) ?? denialOf(cluster, container, target) ?? limitDenial(cluster, container, target);
  // One that is denied at once leaves the container as it was, with whatever update it had.
  if (denial !== undefined) annotate(cluster, container, { refs }, denied(target, denial));
  else proceed(cluster, annotate(cluster, cancelWaiting(cluster, container, "replaced"), { waiting, refs }));
  return undefined;
}

export function cancelUpdateOf(cluster: Cluster, container: Container): Rejection | undefined {
  const id = containerId(container.id);
  const { waiting, sent } = container;
  if (waiting !== undefined && isShown(waiting)) return void cancelWaiting(cluster, container, "cancelled");
  if (sent === undefined || sent.isDropped || !isShown(sent))
    return { code: "no-update", message: `${id} has no pending update` };
  return { code: "already-sent", message: `the update of ${id} has been sent to its node, and runs to its end` };
}

/** The container's waiting update has its room, or needs none. */
export function admitUpdate(cluster: Cluster, container: Container): Container {
  const waiting = present(container.waiting);
  const target = targetOf(container, waiting);
  // It may have been started, or given notice, while it waited.
  const denial = isShown(waiting) ? denialOf(cluster, container, target) : undefined;
  if (denial !== undefined) return endWaiting(cluster, container, {}, denied(target, denial));

  const node = nodeOf(cluster, container);
  const growth = growthOf(container, target);
  const mustWait = target.execution === "guaranteed" && displaces(node, growth);
  const implied =
    target.execution === "guaranteed" ? leaseOnPromotion(askOf(cluster, container), container) : undefined;
  const term = termOf(cluster, target.lease ?? implied, container.lease);
  const admitted = endWaiting(cluster, container, {});
  if (mustWait) cluster.reviews.add(node);
  if (isDelivered(container) && !isAlready(container, target)) {
    return amend(cluster, admitted, {
      sent: { ...target, cause: waiting.cause, term },
      withheld: mustWait ? growth : undefined,
    });
  }
  // No machine knows of it yet, or nothing changes, so there is nobody to ask.
  const withheld = mustWait || container.withheld !== undefined ? target.resources : undefined;
  return putInForce(cluster, admitted, target, waiting.cause, { withheld, lease: term ?? container.lease });
}

/** The agent's answer. One to an update that has already ended is a repeat, and changes nothing. */
export function onUpdateAnswer(cluster: Cluster, container: Container, answer: ContainerStatus["update"]): Container {
  const { sent, withheld } = container;
  if (sent === undefined || sent.id !== answer?.id || sent.isDropped || withheld !== undefined) return container;
  const target = targetOf(container, sent);
  if (answer.denied === undefined) {
    const lease = sent.term !== undefined && sent.id > (container.renewal?.id ?? 0) ? sent.term : container.lease;
    return proceed(cluster, putInForce(cluster, container, target, sent.cause, { sent: undefined, lease }));
  }
  const refused = amend(
    cluster,
    container,
    { sent: undefined },
    isShown(sent) ? denied(target, answer.denied) : undefined,
  );
  if (sent.cause === "master" || sent.cause === "operator") return proceed(cluster, refused);
  // A promotion that the machine refuses would only be refused again.
  if (sent.cause === "promotion") return proceed(cluster, annotate(cluster, refused, { promote: undefined }));
  // It can neither make way gently nor go on.
  const failure =
    sent.cause === "lease" ? LEASE_EXPIRED : ({ reason: "preempted", message: "it could not be resumed" } as const);
  const { reason, message } = refused.notice ?? failure;
  stop(cluster, annotate(cluster, refused, { notice: refused.notice && { ...refused.notice, action: "stop" } }), {
    reason,
    message,
  });
  return present(cluster.containers.get(container.id));
}

/** Ends those that have run out of time, or that a start or a new configuration has made impossible. */
export function expireUpdates(cluster: Cluster): void {
  for (const id of cluster.dueUpdates) {
    const container = cluster.containers.get(id);
    if (container?.waiting === undefined || !isShown(container.waiting)) continue;
    const target = targetOf(container, container.waiting);
    const message =
      container.sent === undefined
        ? "there was no room for it in time"
        : "the update before it was not answered in time";
    const isLate = (container.waiting.expiresAt ?? Infinity) <= cluster.now;
    const denial =
      denialOf(cluster, container, target) ?? (isLate ? ({ code: "timeout", message } as const) : undefined);
    if (denial !== undefined) endWaiting(cluster, container, {}, denied(target, denial));
  }
  cluster.dueUpdates.clear();
}

/** Gives a waiting update its deadline and, unless it is behind one that was sent, its place in line. */
export function trackUpdate(cluster: Cluster, container: Container): void {
  const { id, waiting, sent } = container;
  if (waiting === undefined) return;
  const { expiresAt = Infinity } = waiting;
  if (expiresAt <= cluster.now) cluster.dueUpdates.add(id);
  else if (expiresAt < Infinity) cluster.timers.set(`update ${id}`, expiresAt, () => cluster.dueUpdates.add(id));
  if (sent !== undefined) return;
  const target = targetOf(container, waiting);
  const { need, quota } = needsOf(container, target);
  placeUpdateBid(cluster, askOf(cluster, container), target.execution, need, quota, {
    id: waiting.id,
    container: id,
    node: nodeOf(cluster, container),
  });
}

function proceed(cluster: Cluster, container: Container): Container {
  const { waiting, sent } = container;
  if (waiting !== undefined && sent === undefined) {
    const target = targetOf(container, waiting);
    if (needsNothing(container, target) || (isShown(waiting) && denialOf(cluster, container, target) !== undefined))
      return admitUpdate(cluster, container);
  }
  trackUpdate(cluster, container);
  return container;
}

/** Pauses or demotes a container whose notice or lease has run out. It needs no room, so it does not stand in line. */
export function imposeUpdate(cluster: Cluster, live: Container, cause: "pause" | "eviction" | "lease"): void {
  const container = cancelWaiting(cluster, live, "replaced");
  const target = {
    id: ++cluster.serials.update,
    resources: container.resources,
    execution: cause === "pause" ? container.execution : "opportunistic",
  } as const;
  if (isDelivered(container)) amend(cluster, container, { sent: { ...target, cause } });
  else putInForce(cluster, container, target, cause, {});
}

function putInForce(
  cluster: Cluster,
  container: Container,
  target: Update,
  cause: Cause,
  rest: Partial<Container>,
): Container {
  if (cause === "resume") return amend(cluster, container, { isPaused: false, ...rest }, { type: "container.resumed" });
  if (cause === "pause") {
    const waiting = { id: ++cluster.serials.update, cause: "resume" } as const;
    return amend(
      cluster,
      container,
      { isPaused: true, notice: undefined, waiting, ...rest },
      { type: "container.paused" },
    );
  }
  const { resources, execution } = target;
  const change = isAlready(container, target) ? {} : { resources, execution, version: container.version + 1 };
  // One that its own master demoted stays so. One that was demoted to make way comes back when it can.
  const promote = execution === container.execution ? container.promote : undefined;
  const eviction = cause === "eviction" && {
    notice: undefined,
    promote: promotionOf(askOf(cluster, container), "in-place"),
  };
  const { lease } = { ...container, ...rest };
  const isPromotedAgain = lease === "outlasted" && execution === "guaranteed";
  const term = cause === "lease" ? "outlasted" : isPromotedAgain ? "lapsed" : lease;
  return amend(
    cluster,
    container,
    { ...change, promote, ...eviction, ...rest, lease: term },
    { type: "container.updated", update: target, cause },
  );
}

function isAlready({ resources, execution, isPaused }: Container, target: Update): boolean {
  return (
    execution === target.execution && equal(resources, target.resources) && !isPaused && target.lease === undefined
  );
}

function needsNothing(container: Container, target: Update): boolean {
  const { need, quota } = needsOf(container, target);
  return isNothing(add(need, quota));
}

function pauseDenial({ isPaused, sent }: Container): Denial | undefined {
  return isPaused || sent?.cause === "pause"
    ? { code: "paused", message: "it is paused, and can be changed once it has resumed" }
    : undefined;
}

function limitDenial(cluster: Cluster, container: Container, target: Update): Denial | undefined {
  const isFull =
    (cluster.updateBidCounts.get(appOf(cluster, container).record.tenant) ?? 0) >= LIMITS.waitingUpdates &&
    !cluster.updateBids.has(container.id);
  if (!isFull || needsNothing(container, target)) return undefined;
  return { code: "limit-reached", message: `${LIMITS.waitingUpdates} of this tenant's updates are waiting already` };
}

function denied(update: Update, denial: Denial): Happening {
  return { type: "update.denied", update, ...denial };
}

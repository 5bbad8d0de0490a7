/**
 * Changing a live container. An update waits in line for whatever it needs on top, is then sent to the node, and ends
 * in exactly one of `container.updated`, `update.denied` and `update.cancelled`.
 */
import { containerId } from "../../protocol/ids.ts";
import { LIMITS } from "../../protocol/limits.ts";
import { add, equal, isNothing } from "../../protocol/resources.ts";
import type { ContainerStatus } from "../../protocol/schemas/agent.ts";
import type { Update, UpdateCause, UpdateRequest } from "../../protocol/schemas/updates.ts";
import { placeUpdateBid } from "./bids.ts";
import { amend, annotate, cancelWaiting, endWaiting } from "./containers.ts";
import type { Container, Happening, Rejection } from "./records.ts";
import { displaces } from "./room.ts";
import { askOf, type Cluster, isDelivered, nodeOf, present } from "./state.ts";
import { type Denial, denialOf, growthOf, needsOf, targetOf } from "./targets.ts";

export function requestUpdate(
  cluster: Cluster,
  container: Container,
  request: UpdateRequest,
  cause: UpdateCause,
): Rejection | undefined {
  const { version = container.version, resources, execution, timeoutMs, ref } = request;
  if (ref !== undefined && ref === container.ref) return undefined;
  const id = containerId(container.id);
  if (container.state === "stopping") return { code: "container-stopping", message: `${id} is being stopped` };
  if (version !== container.version)
    return { code: "stale-version", message: `${id} is at version ${container.version}, not ${version}` };

  const expiresAt = timeoutMs === undefined ? undefined : cluster.now + timeoutMs;
  const waiting = { id: ++cluster.serials.update, ref, cause, resources, execution, expiresAt };
  const target = targetOf(container, waiting);
  const denial = denialOf(cluster, container, target) ?? limitDenial(cluster, container, target);
  // One that is denied at once leaves the container as it was, with whatever update it had.
  if (denial !== undefined) annotate(cluster, container, { ref }, denied(target, denial));
  else proceed(cluster, annotate(cluster, cancelWaiting(cluster, container, "replaced"), { waiting, ref }));
  return undefined;
}

export function cancelUpdateOf(cluster: Cluster, container: Container): Rejection | undefined {
  const id = containerId(container.id);
  if (container.waiting !== undefined) return void cancelWaiting(cluster, container, "cancelled");
  if (container.sent === undefined || container.sent.isDropped)
    return { code: "no-update", message: `${id} has no pending update` };
  return { code: "already-sent", message: `the update of ${id} has been sent to its node, and runs to its end` };
}

/** The container's waiting update has its room, or needs none. */
export function admitUpdate(cluster: Cluster, container: Container): Container {
  const waiting = present(container.waiting);
  const target = targetOf(container, waiting);
  // It may have been started, or given notice, while it waited.
  const denial = denialOf(cluster, container, target);
  if (denial !== undefined) return endWaiting(cluster, container, {}, denied(target, denial));

  const node = nodeOf(cluster, container);
  const growth = growthOf(container, target);
  const mustWait = target.execution === "guaranteed" && displaces(node, growth);
  const admitted = endWaiting(cluster, container, {});
  if (mustWait) cluster.reviews.add(node);
  if (isDelivered(container) && !isAlready(container, target)) {
    return amend(cluster, admitted, {
      sent: { ...target, cause: waiting.cause },
      withheld: mustWait ? growth : undefined,
    });
  }
  // No machine knows of it yet, or nothing changes, so there is nobody to ask.
  const withheld = mustWait || container.withheld !== undefined ? target.resources : undefined;
  return putInForce(cluster, admitted, target, waiting.cause, { withheld });
}

/** The agent's answer. One to an update that has already ended is a repeat, and changes nothing. */
export function onUpdateAnswer(cluster: Cluster, container: Container, answer: ContainerStatus["update"]): Container {
  const { sent, withheld } = container;
  if (sent === undefined || sent.id !== answer?.id || sent.isDropped || withheld !== undefined) return container;
  const target = targetOf(container, sent);
  const answered =
    answer.denied === undefined
      ? putInForce(cluster, container, target, sent.cause, { sent: undefined })
      : amend(cluster, container, { sent: undefined }, denied(target, answer.denied));
  return proceed(cluster, answered);
}

export function expireUpdates(cluster: Cluster): void {
  for (const id of cluster.dueUpdates) {
    const container = cluster.containers.get(id);
    if (container?.waiting?.expiresAt === undefined || container.waiting.expiresAt > cluster.now) continue;
    const message =
      container.sent === undefined
        ? "there was no room for it in time"
        : "the update before it was not answered in time";
    endWaiting(cluster, container, {}, denied(targetOf(container, container.waiting), { code: "timeout", message }));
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
    if (needsNothing(container, target) || denialOf(cluster, container, target) !== undefined)
      return admitUpdate(cluster, container);
  }
  trackUpdate(cluster, container);
  return container;
}

function putInForce(
  cluster: Cluster,
  container: Container,
  target: Update,
  cause: UpdateCause,
  rest: Partial<Container>,
): Container {
  const { resources, execution } = target;
  const change = isAlready(container, target) ? {} : { resources, execution, version: container.version + 1 };
  return amend(cluster, container, { ...change, ...rest }, { type: "container.updated", update: target, cause });
}

function isAlready({ resources, execution }: Container, target: Update): boolean {
  return execution === target.execution && equal(resources, target.resources);
}

function needsNothing(container: Container, target: Update): boolean {
  const { need, quota } = needsOf(container, target);
  return isNothing(add(need, quota));
}

function limitDenial(cluster: Cluster, container: Container, target: Update): Denial | undefined {
  const isFull = cluster.updateBids.size >= LIMITS.waitingUpdates && !cluster.updateBids.has(container.id);
  if (!isFull || needsNothing(container, target)) return undefined;
  return { code: "limit-reached", message: `${LIMITS.waitingUpdates} updates are waiting in the cluster already` };
}

function denied(update: Update, denial: Denial): Happening {
  return { type: "update.denied", update, ...denial };
}

/** Records as the API shows them. */

import { dominantShare, fromDimensions, mapDimensions } from "../../protocol/dimensions.ts";
import { appId, containerId, MASTER_ASK } from "../../protocol/ids.ts";
import { add, atLeastNothing, NOTHING, type Resources } from "../../protocol/resources.ts";
import type { App as AppView } from "../../protocol/schemas/apps.ts";
import type { Ask as AskView } from "../../protocol/schemas/asks.ts";
import type { Container as ContainerView } from "../../protocol/schemas/containers.ts";
import type { Event } from "../../protocol/schemas/events.ts";
import type { Node as NodeView } from "../../protocol/schemas/nodes.ts";
import type { Queue as QueueView } from "../../protocol/schemas/queues.ts";
import type { PendingUpdate } from "../../protocol/schemas/updates.ts";
import { deadlineOf, isReady, nodeStateOf, predictedUse, roomOn } from "./ledger/room.ts";
import type { Container, EventRecord } from "./records.ts";
import { waiting } from "./scheduling/bids.ts";
import { fairShare } from "./scheduling/shares.ts";
import { type App, type Ask, type Cluster, type Node, present, type Queue } from "./state.ts";
import { isShown, targetOf } from "./updates/targets.ts";

export function stateOf({ state, isPaused }: Container): ContainerView["state"] {
  return state === "running" && isPaused ? "paused" : state;
}

export function containerView(container: Container): ContainerView {
  const sent: PendingUpdate | undefined =
    container.sent === undefined || container.sent.isDropped || !isShown(container.sent)
      ? undefined
      : { ...targetOf(container, container.sent), state: "sent" };
  const waitingUpdate: PendingUpdate | undefined =
    container.waiting === undefined || !isShown(container.waiting)
      ? undefined
      : { ...targetOf(container, container.waiting), state: "waiting", expiresAt: container.waiting.expiresAt };
  return {
    id: containerId(container.id),
    app: appId(container.app),
    ask: container.ask,
    index: container.index,
    failures: container.failures || undefined,
    node: container.host.name,
    address: container.host.address,
    ports: container.ports,
    state: stateOf(container),
    execution: container.execution,
    resources: container.resources,
    version: container.version,
    pendingUpdate: sent ?? waitingUpdate,
    nextUpdate: sent && waitingUpdate,
    replaces: container.replaces === undefined ? undefined : containerId(container.replaces),
    allocatedAt: container.allocatedAt,
    startedAt: container.startedAt,
    finishedAt: container.finishedAt,
    leaseEndsAt: typeof container.lease === "object" ? container.lease.endsAt : undefined,
    forever: container.lease === "forever" || undefined,
    pendingRenewal: container.renewal && { ...targetOf(container, container.renewal), state: "sent" },
    deadlineAt: container.outcome || container.notice?.action === "wait" ? undefined : container.notice?.deadlineAt,
    outcome: container.outcome,
  };
}

export function eventView({ at, what, container }: EventRecord, cursor: number): Event {
  return { ...what, cursor, at, container: container && containerView(container) } as Event;
}

function askView(ask: Ask): AskView {
  const { name, count, resources, terms, command, nextIndex, succeeded, failed, expired } = ask.record;
  const granted = nextIndex - Object.values(ask.reruns ?? {}).reduce((sum, { size }) => sum + size, 0);
  return {
    name,
    count,
    resources,
    ...terms,
    command,
    granted,
    live: ask.live,
    waiting: waiting(ask),
    succeeded,
    failed,
    expired,
  };
}

export function askViews({ asks }: App): AskView[] {
  return [...asks.values()].filter(({ record }) => record.name !== MASTER_ASK).map(askView);
}

export function appView(app: App): AppView {
  const { id, name, tenant, queue, priority, kind, state, message, submittedAt, attempt, master, cursor } = app.record;
  return {
    id: appId(id),
    name,
    tenant,
    queue,
    priority,
    kind,
    state,
    message,
    submittedAt,
    attempt: attempt.number,
    masterContainer: master?.container === undefined ? undefined : containerId(master.container),
    cursor,
    resources: add(app.guaranteed, app.opportunistic),
    asks: askViews(app),
  };
}

export function nodeView(node: Node): NodeView {
  const { record, guaranteed, opportunistic, containers } = node;
  const { id, name, address, labels, tenants, transient, enrolledAt, endsAt, capacity } = record;
  return {
    id,
    name,
    address,
    state: nodeStateOf(node),
    fault: record.fault,
    endsAt,
    deadlineAt: deadlineOf(node),
    labels,
    tenants,
    transient,
    enrolledAt,
    capacity,
    guaranteed,
    opportunistic,
    predicted: predictedUse(node),
    lendable: isReady(node) && !record.isDraining ? atLeastNothing(roomOn(node, "opportunistic")) : NOTHING,
    containers: containers.size,
  };
}

/** The queue and all below it, each before its children. */
export function queueViews(cluster: Cluster, queue: Queue): QueueView[] {
  const { path, name, parent, children, weight, order, guaranteed, held } = queue;
  const below = [...children.values()].map((child) => queueViews(cluster, child));
  const asks = [...queue.apps].flatMap(({ openAsks }) => [...openAsks]);
  const parts = [
    ...below.map(([child]) => present(child)),
    ...asks.map((ask) => ({
      demand: add(NOTHING, ask.record.resources, waiting(ask)),
      waiting: waiting(ask),
      containers: ask.live,
      apps: 0,
    })),
  ];
  const count = (field: "apps" | "containers" | "waiting"): number => parts.reduce((sum, part) => sum + part[field], 0);
  const demand = parts.reduce<Resources>((sum, part) => add(sum, part.demand), NOTHING);
  const view: QueueView = {
    path,
    name,
    tenant: present(queue.lineage.at(-2)).name,
    parent: parent?.path || undefined,
    leaf: children.size === 0,
    weight,
    order,
    min: fromDimensions(queue.min),
    max: fromDimensions(queue.max.guaranteed),
    opportunisticMax: fromDimensions(queue.max.opportunistic),
    guaranteed,
    opportunistic: queue.opportunistic,
    demand: mapDimensions(demand, ({ amount }) => Math.min(amount, Number.MAX_SAFE_INTEGER)),
    held,
    share: dominantShare(guaranteed, cluster.capacity),
    fairShare: queue.isActive ? fairShare(queue) : 0,
    apps: queue.apps.size + count("apps"),
    containers: count("containers"),
    waiting: count("waiting"),
  };
  return [view, ...below.flat()];
}

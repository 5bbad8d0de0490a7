/** Records as the API shows them. */
import { appId, containerId, MASTER_ASK } from "../../protocol/ids.ts";
import { NOTHING } from "../../protocol/resources.ts";
import type { App as AppView } from "../../protocol/schemas/apps.ts";
import type { Ask as AskView } from "../../protocol/schemas/asks.ts";
import type { Container as ContainerView } from "../../protocol/schemas/containers.ts";
import type { Event } from "../../protocol/schemas/events.ts";
import type { Node as NodeView } from "../../protocol/schemas/nodes.ts";
import { waiting } from "./line.ts";
import type { Container, EventRecord } from "./records.ts";
import type { App, Ask, Node } from "./state.ts";

export function containerView(container: Container): ContainerView {
  return {
    id: containerId(container.id),
    app: appId(container.app),
    ask: container.ask,
    index: container.index,
    node: container.host.name,
    address: container.host.address,
    ports: container.ports,
    state: container.state,
    execution: "guaranteed",
    resources: container.resources,
    version: container.version,
    allocatedAt: container.allocatedAt,
    startedAt: container.startedAt,
    finishedAt: container.finishedAt,
    outcome: container.outcome,
  };
}

export function eventView({ at, what, container }: EventRecord, cursor: number): Event {
  return { cursor, at, ...what, container: container && containerView(container) } as Event;
}

function askView(ask: Ask): AskView {
  const { name, count, resources, terms, command, nextIndex, succeeded, failed } = ask.record;
  const granted = nextIndex - ask.due.size - ask.delayed.size;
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
  };
}

export function askViews({ asks }: App): AskView[] {
  return [...asks.values()].filter(({ record }) => record.name !== MASTER_ASK).map(askView);
}

export function appView(app: App): AppView {
  const { id, name, tenant, kind, state, message, submittedAt, attempt, master, cursor } = app.record;
  return {
    id: appId(id),
    name,
    tenant,
    kind,
    state,
    message,
    submittedAt,
    attempt: attempt.number,
    masterContainer: master?.container === undefined ? undefined : containerId(master.container),
    cursor,
    resources: app.guaranteed,
    asks: askViews(app),
  };
}

export function nodeView({ record, guaranteed, containers }: Node): NodeView {
  const { id, name, address, state, labels, tenants, transient, enrolledAt, capacity } = record;
  return {
    id,
    name,
    address,
    state,
    labels,
    tenants,
    transient,
    enrolledAt,
    capacity,
    guaranteed,
    opportunistic: NOTHING,
    containers: containers.size,
  };
}

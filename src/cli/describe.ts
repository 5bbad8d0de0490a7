/** The API's objects in words. */
import type { App, Container, Event, Lease, Outcome, Resources, Update } from "../client/index.ts";
import { dimensionsOf, formatDimension } from "../protocol/dimensions.ts";
import { isNothing } from "../protocol/resources.ts";
import { formatCpu, formatDuration, formatMemory, formatResources } from "../protocol/units.ts";
import { historyFields } from "./sparkline.ts";
import { ago, counted, due, fields, table, timeLeft } from "./terminal.ts";

export function describeOutcome({ reason, message }: Outcome): string {
  return reason === "exited" ? message : `${reason}: ${message}`;
}

export function describeUsage(usage: Container["usage"]): string | undefined {
  return usage && `${formatCpu(usage.cpuMillis)} CPU, ${formatMemory(usage.memoryMiB)}`;
}

/** A queue's `min`, `max` or headroom, in which a zero says something. Nothing if it names no resource. */
export function describeBounds(bounds: Partial<Resources>): string | undefined {
  const parts = dimensionsOf(bounds).map(({ name, amount }) =>
    name === "memory" ? formatMemory(amount) : formatDimension(name, amount),
  );
  return parts.join(", ") || undefined;
}

export function describeIfAny(resources: Resources): string | undefined {
  return isNothing(resources) ? undefined : formatResources(resources);
}

/** Such as `guaranteed, with 2 CPU, 4Gi`. */
export function describeTerms({ execution, resources }: Pick<Update, "execution" | "resources">): string {
  return `${execution}, with ${formatResources(resources)}`;
}

/** Nothing if none is pending. */
export function describeUpdates({ pendingUpdate, nextUpdate }: Container): string | undefined {
  const updates = [pendingUpdate, nextUpdate].filter((update) => update !== undefined);
  const parts = updates.map((update) => {
    if (update.state === "sent") return `becoming ${describeTerms(update)}`;
    const limit = update.expiresAt === undefined ? "" : ` up to ${timeLeft(update.expiresAt)}`;
    return `waiting${limit} to become ${describeTerms(update)}`;
  });
  return parts.join("; ") || undefined;
}

function describeLease(lease: Lease): string {
  if (lease === "forever") return lease;
  return `${formatDuration(lease.durationMs)}${lease.onExpiry === "demote" ? ", then demoted" : ""}`;
}

/** Such as `ends in 5m`. Nothing if it has no lease and awaits none, or has finished. */
export function describeLeaseLeft({ state, forever, leaseEndsAt, pendingRenewal }: Container): string | undefined {
  if (state === "finished") return undefined;
  const parts = [
    forever ? "forever" : leaseEndsAt && `ends ${due(leaseEndsAt)}`,
    pendingRenewal?.lease && `renewal (${describeLease(pendingRenewal.lease)}) awaits its node`,
  ];
  return parts.filter(Boolean).join("; ") || undefined;
}

/** What an update has made of its container. */
export function describeResult({
  container,
  update: { lease },
}: Extract<Event, { type: "container.updated" }>): string {
  return `${describeTerms(container)}${lease === undefined ? "" : `, its lease renewed (${describeLease(lease)})`}`;
}

export const ACTIONS_DONE = { stop: "stopped", pause: "paused", demote: "demoted" } as const;

/** Such as `c-7 (maps[3])`. */
export function nameContainer({ id, ask, index }: Container): string {
  return `${id} (${ask}[${index}])`;
}

export function describeEnd({ id, state, message }: Pick<App, "id" | "state" | "message">): string {
  return `${id} ${state}${message ? `: ${message}` : ""}`;
}

export function describeEvent(event: Event): string {
  switch (event.type) {
    case "container.allocated": {
      const { node, leaseEndsAt, allocatedAt, forever } = event.container;
      const length = forever ? "forever" : leaseEndsAt && `for ${formatDuration(leaseEndsAt - allocatedAt)}`;
      return `${nameContainer(event.container)} on ${node}${length ? `, ${length}` : ""}`;
    }
    case "container.started":
    case "container.paused":
    case "container.resumed":
    case "container.spared":
      return `${nameContainer(event.container)} on ${event.container.node}`;
    case "container.expiring":
      return `${nameContainer(event.container)} has ${formatDuration(Math.max((event.container.leaseEndsAt ?? 0) - event.at, 0))} left of its lease`;
    case "ask.expired":
      return `${event.ask} gave up on ${counted(event.waiting, "container")}: ${event.message}`;
    case "container.finished":
      return `${nameContainer(event.container)} ${event.container.outcome && describeOutcome(event.container.outcome)}`;
    case "container.preempting":
      return `${nameContainer(event.container)} is to be ${ACTIONS_DONE[event.action]} within ${formatDuration(event.deadlineAt - event.at)}: ${event.reason}`;
    case "container.updated":
      return `${nameContainer(event.container)} is ${describeResult(event)} (${event.cause})`;
    case "update.denied":
      return `${nameContainer(event.container)} ${event.code}: ${event.message}`;
    case "update.cancelled":
      return `${nameContainer(event.container)} ${event.code}`;
    case "request.rejected":
      return `${event.item} ${event.code}: ${event.message}`;
    case "node.changed":
      return `${event.node} is ${event.state}`;
    case "app.finished":
      return event.message ? `${event.state}: ${event.message}` : event.state;
  }
}

export function appTable(apps: App[]): string[] {
  const sum = (app: App, field: "succeeded" | "count" | "live"): number =>
    app.asks.reduce((total, ask) => total + ask[field], 0);
  return table(apps, {
    ID: (app) => app.id,
    TENANT: (app) => app.tenant,
    QUEUE: (app) => app.queue,
    KIND: (app) => app.kind,
    STATE: (app) => app.state,
    LIVE: (app) => sum(app, "live"),
    SUCCEEDED: (app) => `${sum(app, "succeeded")}/${sum(app, "count")}`,
    SUBMITTED: (app) => ago(app.submittedAt),
    NAME: (app) => app.name,
  });
}

export function describeApp(app: App): string[] {
  const summary = fields({
    Id: app.id,
    Name: app.name,
    Tenant: app.tenant,
    Queue: app.queue,
    Priority: app.priority || undefined,
    Kind: app.kind,
    State: app.state,
    Message: app.message,
    Attempt: app.attempt || undefined,
    Master: app.masterContainer,
    Holds: formatResources(app.resources),
    Submitted: ago(app.submittedAt),
    Finished: ago(app.finishedAt),
  });
  const asks = table(app.asks, {
    ASK: (ask) => ask.name,
    COUNT: (ask) => ask.count,
    WAITING: (ask) => ask.waiting,
    LIVE: (ask) => ask.live,
    SUCCEEDED: (ask) => ask.succeeded,
    FAILED: (ask) => ask.failed,
    ...(app.asks.some(({ expired }) => expired) && { EXPIRED: (ask) => ask.expired ?? 0 }),
    EACH: (ask) => formatResources(ask.resources),
    TYPE: (ask) => `${ask.execution ?? "guaranteed"}${ask.gang ? " gang" : ""}`,
    ...(app.asks.some(({ lease }) => lease) && { LEASE: ({ lease }) => lease && describeLease(lease) }),
    COMMAND: (ask) => ask.command?.join(" "),
  });
  return app.asks.length === 0 ? summary : [...summary, "", ...asks];
}

function describeState({ state, deadlineAt, replaces }: Container): string {
  if (replaces !== undefined && state === "allocated") return `allocated, to replace ${replaces}`;
  if (deadlineAt === undefined) return state;
  return `${state}, evicted within ${timeLeft(deadlineAt)}`;
}

export function containerTable(containers: Container[]): string[] {
  return table(containers, {
    CONTAINER: (container) => container.id,
    ASK: (container) => container.ask,
    INDEX: (container) => container.index,
    NODE: (container) => container.node,
    STATE: describeState,
    TYPE: (container) => container.execution,
    SIZE: (container) => formatResources(container.resources),
    ...(containers.some(describeLeaseLeft) && { LEASE: describeLeaseLeft }),
    ...(containers.some(({ pendingUpdate }) => pendingUpdate !== undefined) && { UPDATE: describeUpdates }),
    OUTCOME: ({ outcome }) => outcome && describeOutcome(outcome),
  });
}

export function describeContainer(container: Container): string[] {
  const { outcome, address, ports = {} } = container;
  return fields({
    Id: container.id,
    Application: container.app,
    Ask: container.ask,
    Index: container.index,
    Node: container.node,
    Ports: Object.entries(ports)
      .map(([name, port]) => `${name}=${address}:${port}`)
      .join(" "),
    State: describeState(container),
    Outcome: outcome && describeOutcome(outcome),
    Type: container.execution,
    Resources: formatResources(container.resources),
    Lease: describeLeaseLeft(container),
    Version: container.version || undefined,
    Update: describeUpdates(container),
    Usage: describeUsage(container.usage),
    ...historyFields(container.history),
    "Peak memory": outcome?.peakMemoryMiB === undefined ? undefined : formatMemory(outcome.peakMemoryMiB),
    Started: ago(container.startedAt),
    Finished: ago(container.finishedAt),
  });
}

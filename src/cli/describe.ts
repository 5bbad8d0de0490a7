/** Applications and containers as tables and fields. */
import type { App, Container } from "../client/index.ts";
import {
  ago,
  describeLease,
  describeLeaseLeft,
  describeOutcome,
  describeState,
  describeUpdates,
  describeUsage,
  totalOf,
} from "../client/wording/index.ts";
import { formatMemory, formatResources } from "../protocol/units.ts";
import { historyFields } from "./sparkline.ts";
import { fields, table } from "./terminal.ts";

export function appTable(apps: App[]): string[] {
  return table(apps, {
    ID: (app) => app.id,
    TENANT: (app) => app.tenant,
    QUEUE: (app) => app.queue,
    KIND: (app) => app.kind,
    STATE: (app) => app.state,
    LIVE: (app) => totalOf(app, "live"),
    SUCCEEDED: (app) => `${totalOf(app, "succeeded")}/${totalOf(app, "count")}`,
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

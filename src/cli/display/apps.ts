/** Applications and containers as tables and fields. */
import type { App, Container } from "../../client/index.ts";
import {
  ago,
  counted,
  describeCommand,
  describeIfAny,
  describeLease,
  describeLeaseLeft,
  describeOutcome,
  describeState,
  describeUpdates,
  describeUsage,
  totalOf,
} from "../../client/wording/index.ts";
import { formatMemory, formatResources } from "../../protocol/units.ts";
import { asRanges, type FailedIndexes } from "../failed-indexes.ts";
import { historyFields } from "./sparkline.ts";
import { fields, stateCell, table } from "./table.ts";
import { type Block, type Layout, paragraphs } from "./text.ts";

export function appTable(apps: App[]): Layout {
  return table(
    apps,
    {
      ID: (app) => app.id,
      TENANT: (app) => app.tenant,
      QUEUE: (app) => app.queue,
      KIND: (app) => app.kind,
      STATE: (app) => stateCell(app.state),
      LIVE: (app) => totalOf(app, "live"),
      SUCCEEDED: (app) => `${totalOf(app, "succeeded")}/${totalOf(app, "count")}`,
      SUBMITTED: (app) => ago(app.submittedAt),
      NAME: (app) => app.name,
    },
    {
      amounts: ["SUCCEEDED", "SUBMITTED"],
      loose: ["NAME"],
      optional: ["KIND", "QUEUE", "LIVE", "TENANT", "SUBMITTED"],
    },
  );
}

export function describeApp(app: App): Block[] {
  const summary = fields({
    Id: app.id,
    Name: app.name,
    Tenant: app.tenant,
    Queue: app.queue,
    Priority: app.priority || undefined,
    Kind: app.kind,
    State: stateCell(app.state),
    Message: app.message,
    Attempt: app.attempt || undefined,
    Master: app.masterContainer,
    Holds: describeIfAny(app.resources),
    Submitted: ago(app.submittedAt),
    Finished: ago(app.finishedAt),
  });
  const asks = table(
    app.asks,
    {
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
      COMMAND: (ask) => ask.command && describeCommand(ask.command),
    },
    { loose: ["COMMAND"], optional: ["COMMAND", "TYPE", "LEASE", "EACH"] },
  );
  return paragraphs([summary], app.asks.length === 0 ? [] : [asks]);
}

/** Nothing if no index has failed for good. With `isWhole`, even a narrow terminal gets every index. */
export function describeFailures(app: App, groups: FailedIndexes[], isWhole: boolean): Block[] {
  const rest = groups.reduce((left, { indexes }) => left - indexes.length, totalOf(app, "failed"));
  const unlisted =
    rest > 0 ? [`${counted(rest, "failure")} not listed.${isWhole ? "" : " Add --all to look further."}`] : [];
  const [first] = groups;
  if (first === undefined) return unlisted;
  const hasOneAsk = app.kind === "job" && app.asks.length === 1;
  const choice = hasOneAsk ? "" : ` --ask ${first.ask}`;
  const rows = table(
    groups,
    {
      FAILED: ({ indexes }) => indexes.length,
      ...(!hasOneAsk && { ASK: ({ ask }) => ask }),
      REASON: ({ outcome }) => describeOutcome(outcome),
      INDEXES: ({ indexes }) => asRanges(indexes),
    },
    { loose: isWhole ? [] : ["REASON", "INDEXES"] },
  );
  return [rows, ...unlisted, `See why with \`heddle logs ${app.id}${choice} --index ${first.indexes[0]}\`.`];
}

export function containerTable(containers: Container[]): Layout {
  return table(
    containers,
    {
      CONTAINER: (container) => container.id,
      ASK: (container) => container.ask,
      INDEX: (container) => container.index,
      NODE: (container) => container.node,
      STATE: describeState,
      TYPE: (container) => container.execution,
      SIZE: (container) => formatResources(container.resources),
      ...(containers.some(describeLeaseLeft) && { LEASE: describeLeaseLeft }),
      ...(containers.some(({ pendingUpdate }) => pendingUpdate !== undefined) && { UPDATE: describeUpdates }),
      ...(containers.some(({ outcome }) => outcome) && {
        OUTCOME: ({ outcome }) => outcome && describeOutcome(outcome),
      }),
    },
    { loose: ["UPDATE", "OUTCOME"], optional: ["ASK", "TYPE", "SIZE", "LEASE"] },
  );
}

export function describeContainer(container: Container): Layout {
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

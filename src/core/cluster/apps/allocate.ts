/** The master's one call. An item that cannot be done becomes a `request.rejected` event, and the rest go ahead. */
import { containerId, containerSerial, MASTER_ASK } from "../../../protocol/ids.ts";
import { type Refusal, refuse } from "../../../protocol/problems.ts";
import type { AllocateRequest } from "../../../protocol/schemas/apps.ts";
import type { AskRequest, Launch } from "../../../protocol/schemas/asks.ts";
import type { UpdateCause, UpdateRequest } from "../../../protocol/schemas/updates.ts";
import { emit } from "../events.ts";
import type { Container, Rejection } from "../records.ts";
import { runPass } from "../scheduling/pass.ts";
import { type App, type Cluster, isConcluded } from "../state.ts";
import { cancelUpdateOf, requestUpdate } from "../updates/updates.ts";
import { saveApp } from "./apps.ts";
import { askLimitPassed, draftOf, flawIn, putAsk } from "./asks.ts";
import { hearMaster } from "./attempts.ts";
import { launch, stop } from "./containers.ts";
import { storeLaunch } from "./launches.ts";

const RELEASED = { reason: "released", message: "released by its application" } as const;

export function changesSomething({ asks, start, update, cancelUpdate, release }: AllocateRequest): boolean {
  return [asks, start, update, cancelUpdate, release].some((items) => items !== undefined && items.length > 0);
}

/** A call with the current attempt's token. */
export function allocateAsMaster(cluster: Cluster, app: App, request: AllocateRequest): Refusal | undefined {
  const { record } = app;
  const { seq, after = 0 } = request;
  const expected = record.attempt.appliedSeq + 1;
  if (seq === undefined && changesSomething(request)) {
    return refuse(
      "invalid-request",
      `seq: a master's call that changes something needs one; the next is ${expected}`,
      "seq",
    );
  }
  if (seq !== undefined && seq > expected)
    return refuse("sequence-gap", `seq is ${seq}, but the next is ${expected}`, "seq");
  hearMaster(cluster, app);
  if (after > record.acknowledged) {
    record.acknowledged = after;
    cluster.changes.putLater("app", record.id, record);
  }
  if (seq !== expected) return undefined;
  record.attempt.appliedSeq = seq;
  saveApp(cluster, app);
  apply(cluster, app, request, "master");
  return undefined;
}

/** A call with a tenant's or an admin's token. It stands in for an outside master while none is registered. */
export function allocateAsOperator(cluster: Cluster, app: App, request: AllocateRequest): Refusal | undefined {
  if (request.seq !== undefined) {
    return refuse("invalid-request", "seq: only an attempt's token sends this; register first, or leave it out", "seq");
  }
  if (standsInForMaster(app)) hearMaster(cluster, app);
  apply(cluster, app, request, "operator");
  return undefined;
}

export function standsInForMaster({ record }: App): boolean {
  return record.kind === "outside" && record.attempt.phase === "ended";
}

function apply(cluster: Cluster, app: App, request: AllocateRequest, cause: UpdateCause): void {
  const { asks = [], start = [], update = [], cancelUpdate = [], release = [] } = request;
  const names = new Set(asks.map(({ name }) => name));
  for (const [i, ask] of asks.entries()) {
    const rejection = tryAsk(cluster, app, ask, names);
    if (rejection !== undefined)
      emit(cluster, app, { type: "request.rejected", field: `asks[${i}]`, item: ask.name, ...rejection });
  }
  const onContainer = (
    field: string,
    item: string,
    act: (container: Container) => Rejection | undefined,
    change?: UpdateRequest,
  ): void => {
    const container = ownContainer(cluster, app, item, change);
    const rejection = container === undefined ? unknownContainer(item) : act(container);
    if (rejection !== undefined)
      emit(cluster, app, { type: "request.rejected", field, item, ref: change?.ref, ...rejection }, container);
  };
  for (const [i, id] of cancelUpdate.entries())
    onContainer(`cancelUpdate[${i}]`, id, (container) => cancelUpdateOf(cluster, container));
  // Before the starts, so that a container which is changed and started in one call starts at its new size if it can.
  for (const [i, change] of update.entries()) {
    onContainer(
      `update[${i}]`,
      change.container,
      (container) => requestUpdate(cluster, container, change, cause),
      change,
    );
  }
  if (update.length > 0 && start.length > 0) runPass(cluster);
  // Masters often start many containers with one launch, which is then stored and delivered once.
  const stored = new Map<string, number>();
  for (const [i, { container: id, launch: body }] of start.entries()) {
    onContainer(`start[${i}]`, id, (container) => tryStart(cluster, container, body, stored));
  }
  for (const [i, id] of release.entries())
    onContainer(`release[${i}]`, id, (container) => void stop(cluster, container, RELEASED));
}

function tryStart(
  cluster: Cluster,
  container: Container,
  body: Launch,
  stored: Map<string, number>,
): Rejection | undefined {
  if (container.launch !== undefined)
    return { code: "already-started", message: `${containerId(container.id)} already has a launch` };
  const text = JSON.stringify(body);
  const id = stored.get(text) ?? storeLaunch(cluster, text);
  stored.set(text, id);
  launch(cluster, container, id, body.stopGraceMs);
  return undefined;
}

function tryAsk(cluster: Cluster, app: App, request: AskRequest, names: ReadonlySet<string>): Rejection | undefined {
  if (isConcluded(app)) return { code: "app-finished", message: `the application has finished as ${app.record.state}` };
  if (!app.asks.has(request.name) && app.record.kind === "job" && request.launch === undefined) {
    return { code: "launch-required", message: "a job has no master to start containers, so a new ask needs a launch" };
  }
  const draft = draftOf(request);
  const message = askLimitPassed(cluster, app.record.tenant, app.asks, [draft]);
  if (message !== undefined) return { code: "limit-reached", message };
  const flaw = flawIn(app, request, names);
  if (flaw !== undefined) return { code: flaw.code, message: `${flaw.field}: ${flaw.message}` };
  putAsk(cluster, app, draft);
  return undefined;
}

/** All that can be done to a managed master's own container is to renew its lease. */
function ownContainer(cluster: Cluster, app: App, id: string, change?: UpdateRequest): Container | undefined {
  const container = cluster.containers.get(containerSerial(id));
  const isRenewal = change !== undefined && (change.resources ?? change.execution) === undefined;
  return container?.app === app.record.id && (container.ask !== MASTER_ASK || isRenewal) ? container : undefined;
}

/** A finished container and another application's get the same answer, so that neither can be told from the other. */
function unknownContainer(id: string): Rejection {
  return { code: "unknown-container", message: `${id} is not a live container that this application asked for` };
}

/** How an application ends: its state becomes final, what is left is stopped, and then it leaves memory. */
import { MASTER_ASK } from "../../../protocol/ids.ts";
import type { FinalState } from "../../../protocol/schemas/events.ts";
import { FitTree } from "../../structures/fit-tree.ts";
import { emit } from "../events.ts";
import { EMPTY_ACCOUNT } from "../ledger/account.ts";
import { joinQueue } from "../ledger/ledger.ts";
import type { AppRecord, Container, Stop } from "../records.ts";
import { refile } from "../scheduling/bids.ts";
import { type App, askOf, type Cluster, eachContainerOf, isConcluded, present, type Queue } from "../state.ts";
import { appView } from "../views.ts";
import { forgetAsk } from "./asks.ts";
import { stop } from "./containers.ts";

/** How long a managed master that has called `finish` may take to exit by itself. */
const LINGER_MS = 10_000;

export function trackApp(cluster: Cluster, record: AppRecord, queue: Queue, heardAt: number): App {
  const app: App = {
    ...EMPTY_ACCOUNT,
    record,
    queue,
    asks: new Map(),
    containers: new Set(),
    openAsks: new Set(),
    lines: { guaranteed: new FitTree(), opportunistic: new FitTree() },
    referrers: undefined,
    heardAt,
    polls: 0,
  };
  cluster.apps.set(record.id, app);
  if (record.kind === "managed") cluster.managedCount += 1;
  joinQueue(app, queue);
  return app;
}

export function saveApp(cluster: Cluster, { record }: App): void {
  cluster.changes.put("app", record.id, record);
}

export function markRunning(cluster: Cluster, app: App): void {
  if (app.record.state !== "pending") return;
  app.record.state = "running";
  saveApp(cluster, app);
}

/** The first final state stands. With `spareMaster`, a managed master gets a moment to exit by itself. */
export function conclude(cluster: Cluster, app: App, state: FinalState, message?: string, spareMaster = false): void {
  if (isConcluded(app)) return;
  Object.assign(app.record, { state, message, concludedAt: cluster.now });
  saveApp(cluster, app);
  for (const ask of app.asks.values()) refile(cluster, ask);
  for (const container of eachContainerOf(cluster, app)) {
    if (!spareMaster || container.ask !== MASTER_ASK) stop(cluster, container, stopOrder(app));
  }
  watchLinger(cluster, app);
  cluster.unsettled.add(app);
}

/** It takes over the timer that watched the master's silence. */
export function watchLinger(cluster: Cluster, app: App): void {
  const master = cluster.containers.get(app.record.master?.container ?? 0);
  cluster.timers.delete(`app ${app.record.id}`);
  if (master === undefined || master.state === "stopping") return;
  cluster.timers.set(`app ${app.record.id}`, present(app.record.concludedAt) + LINGER_MS, () => {
    for (const container of eachContainerOf(cluster, app)) stop(cluster, container, stopOrder(app));
  });
}

export function stopJobOnFailure(cluster: Cluster, app: App, container: Container): void {
  if (!app.record.stopsOnFailure || askOf(cluster, container).record.failed === 0) return;
  conclude(cluster, app, "failed", `stopped because "${container.ask}" failed at index ${container.index}`);
}

export function settleApp(cluster: Cluster, app: App): void {
  if (app.record.kind === "job" && app.openAsks.size === 0 && !isConcluded(app)) concludeJob(cluster, app);
  if (isConcluded(app) && app.containers.size === 0 && cluster.apps.has(app.record.id)) retire(cluster, app);
}

function concludeJob(cluster: Cluster, app: App): void {
  const records = Array.from(app.asks.values(), ({ record }) => record);
  const failed = records.reduce((sum, ask) => sum + ask.failed, 0);
  const ran = records.reduce((sum, ask) => sum + ask.nextIndex, 0);
  const expired = records.reduce((sum, ask) => sum + (ask.expired ?? 0), 0);
  if (expired > 0)
    conclude(
      cluster,
      app,
      "failed",
      `${expired} timed out waiting for room${failed > 0 ? `, and ${failed} failed` : ""}`,
    );
  else if (failed === 0) conclude(cluster, app, "succeeded");
  else conclude(cluster, app, "failed", `${failed} of ${ran} failed`);
}

function retire(cluster: Cluster, app: App): void {
  const { id, state, message } = app.record;
  emit(cluster, app, { type: "app.finished", state: state as FinalState, message });
  cluster.changes.finishedApps.push({ ...appView(app), finishedAt: cluster.now });
  for (const ask of app.asks.values()) forgetAsk(cluster, ask);
  cluster.timers.delete(`app ${id}`);
  cluster.apps.delete(id);
  if (app.record.kind === "managed") cluster.managedCount -= 1;
  app.queue.apps.delete(app);
  cluster.changes.put("app", id, null);
}

function stopOrder({ record }: App): Stop {
  return {
    reason: "cancelled",
    message: record.state === "cancelled" ? "its application was cancelled" : "its application finished",
  };
}

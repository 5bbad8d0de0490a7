/** A change of configuration applies at once and whole, or not at all. It kills nothing by itself. */
import { appId } from "../../protocol/ids.ts";
import { type Refusal, refuse } from "../../protocol/problems.ts";
import { Config, type ConfigDocument } from "../../protocol/schemas/config.ts";
import { saveApp } from "./apps/apps.ts";
import { watchApp } from "./apps/attempts.ts";
import { watchUnstarted } from "./apps/containers.ts";
import { joinQueue } from "./ledger/ledger.ts";
import { adoptPolicy } from "./ledger/lending.ts";
import { watchNode } from "./nodes/nodes.ts";
import { beginSpell, wakeClaimant } from "./preemption/claimants.ts";
import { endStarvation } from "./preemption/grounds.ts";
import type { AppRecord } from "./records.ts";
import { refile } from "./scheduling/bids.ts";
import { refreshLines } from "./scheduling/line.ts";
import { unblock } from "./scheduling/pools.ts";
import { buildQueues, leafNamed, nameInTenant, queueAt } from "./scheduling/queue-tree.ts";
import { type Cluster, present, type Queue } from "./state.ts";

/** `document` must have passed the schema. */
export function configure(cluster: Cluster, document: ConfigDocument, dryRun = false): Refusal | undefined {
  const config = Config.parse(document);
  const root = buildQueues(config);
  for (const { record } of cluster.apps.values())
    if (leafOf(root, record) === undefined) return stillInUse(root, record);
  if (dryRun) return undefined;
  if (config.policy.unreachableAfter !== cluster.config.policy.unreachableAfter) {
    for (const id of cluster.nodes.keys()) cluster.undelivered.add(id);
  }
  cluster.config = config;
  cluster.settings.config = document;
  cluster.settings.configVersion += 1;
  cluster.settings.configuredAfter = cluster.serials.container;
  cluster.changes.put("settings", "", cluster.settings);
  moveInto(cluster, root);
  for (const node of cluster.nodes.values()) adoptPolicy(cluster, node);
  watchAll(cluster);
  return undefined;
}

export function leafOf(root: Queue, { tenant, queue }: AppRecord): Queue | undefined {
  const tenantQueue = root.children.get(tenant);
  return tenantQueue && leafNamed(tenantQueue, queue);
}

function stillInUse(root: Queue, { id, tenant, queue }: AppRecord): Refusal {
  const isTenantGone = !root.children.has(tenant);
  const field = isTenantGone ? `tenants.${tenant}` : `tenants.${tenant}.queues.${queue.replaceAll("/", ".queues.")}`;
  const what = isTenantGone ? `tenant "${tenant}"` : `queue "${queue}" of tenant "${tenant}"`;
  return refuse(
    "still-in-use",
    `${field}: ${what} has live work, such as ${appId(id)}; keep it until that has finished, or cancel the work`,
    field,
  );
}

function moveInto(cluster: Cluster, root: Queue): void {
  refreshLines(cluster);
  cluster.root = root;
  cluster.claimants.clear();
  cluster.laterClaimants.clear();
  cluster.unfinishedClaim = undefined;
  beginSpell(cluster);
  for (const id of cluster.updateBids.keys()) cluster.dueUpdates.add(id);
  cluster.reviewsAll = true;
  for (const path of cluster.starvedSince.keys()) {
    if (cluster.config.policy.fairShareAfter === undefined || queueAt(root, path) === undefined)
      endStarvation(cluster, path);
  }
  for (const app of cluster.apps.values()) {
    joinQueue(app, present(leafOf(root, app.record)));
    if (app.record.queue !== nameInTenant(app.queue)) {
      app.record.queue = nameInTenant(app.queue);
      saveApp(cluster, app);
    }
    cluster.staleApps.add(app);
    for (const bid of app.lines.opportunistic.items()) unblock(cluster, bid);
    for (const bid of app.lines.guaranteed.items()) {
      bid.isCounted = false;
      // Rules such as `maxLease` bear on where it may go.
      unblock(cluster, bid);
      cluster.staleBids.add(bid);
      wakeClaimant(cluster, bid);
    }
  }
}

/** Sets every timer that depends on the policy. */
export function watchAll(cluster: Cluster): void {
  watchUnstarted(cluster);
  for (const app of cluster.apps.values()) {
    watchApp(cluster, app);
    for (const ask of app.asks.values()) refile(cluster, ask);
  }
  for (const node of cluster.nodes.values()) watchNode(cluster, node);
}

/** The cluster's figures at one moment: its totals, and all that the metrics are made from. */
import { nodeStateOf } from "../../core/cluster/ledger/room.ts";
import { queueViews } from "../../core/cluster/views.ts";
import type { ClusterTotals } from "../../protocol/schemas/cluster.ts";
import type { Execution } from "../../protocol/schemas/common.ts";
import type { NodeState } from "../../protocol/schemas/nodes.ts";
import type { Queue } from "../../protocol/schemas/queues.ts";
import type { EventCounts } from "../storage/event-counts.ts";
import type { Context } from "./operation.ts";

export interface Vitals {
  readonly totals: ClusterTotals;
  readonly nodes: Record<NodeState, number>;
  readonly faultyNodes: number;
  readonly apps: Record<"pending" | "running" | "ending", number>;
  readonly containers: Record<Execution, number>;
  readonly queues: (Queue & { readonly longestPendingMs: number })[];
  readonly submittedApps: number;
  readonly events: EventCounts;
}

export function totalsOf({ store: { cluster, survey }, env }: Context): ClusterTotals {
  const { nodeCounts, drainingCount } = cluster;
  return {
    name: cluster.settings.name,
    local: env.HEDDLE_LOCAL === "true",
    capacity: cluster.capacity,
    guaranteed: cluster.root.guaranteed,
    opportunistic: cluster.root.opportunistic,
    used: survey.used,
    nodes: { ...nodeCounts, ready: nodeCounts.ready - drainingCount, draining: drainingCount },
    apps: cluster.apps.size,
    containers: cluster.containers.size,
  };
}

export function vitalsOf(context: Context): Vitals {
  const { cluster, eventCounts } = context.store;
  const nodes = { ready: 0, draining: 0, drained: 0, unreachable: 0, lost: 0 };
  let faultyNodes = 0;
  for (const node of cluster.nodes.values()) {
    nodes[nodeStateOf(node)] += 1;
    if (node.record.state === "ready" && node.record.fault !== undefined) faultyNodes += 1;
  }
  const apps = { pending: 0, running: 0, ending: 0 };
  const pendingSince = new Map<string, number>();
  for (const { record, queue } of cluster.apps.values()) {
    const { state, submittedAt } = record;
    apps[state === "pending" || state === "running" ? state : "ending"] += 1;
    if (state !== "pending") continue;
    for (const { path } of queue.lineage)
      pendingSince.set(path, Math.min(pendingSince.get(path) ?? Infinity, submittedAt));
  }
  const queues = [...cluster.root.children.values()]
    .flatMap((tenant) => queueViews(cluster, tenant))
    .map((queue) => ({ ...queue, longestPendingMs: cluster.now - (pendingSince.get(queue.path) ?? cluster.now) }));
  const opportunistic = cluster.opportunisticCount;
  return {
    totals: totalsOf(context),
    nodes,
    faultyNodes,
    apps,
    containers: { guaranteed: cluster.containers.size - opportunistic, opportunistic },
    queues,
    submittedApps: cluster.serials.app,
    events: eventCounts,
  };
}

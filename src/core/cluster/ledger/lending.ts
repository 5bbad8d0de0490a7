/** A node's forecast and its policy, which together say how much it may lend past its capacity. See `room.ts`. */
import { containerSerial } from "../../../protocol/ids.ts";
import { NOTHING } from "../../../protocol/resources.ts";
import type { Forecast } from "../../../protocol/schemas/agent.ts";
import type { Usage } from "../../../protocol/schemas/common.ts";
import { type LendingPolicy, lendingPolicy } from "../../../protocol/schemas/lending.ts";
import type { ForecastRecord } from "../records.ts";
import { markOpened } from "../scheduling/pools.ts";
import { type Cluster, containersOf, type Node } from "../state.ts";
import { withIdle } from "./room.ts";

/** Of the node's capacity. It is well inside the gap between where lending stops and where eviction starts. */
const DEAD_BAND = 0.05;

export function deadBandOf({ record: { capacity } }: Node): Usage {
  return { cpuMillis: Math.ceil(capacity.cpuMillis * DEAD_BAND), memoryMiB: Math.ceil(capacity.memoryMiB * DEAD_BAND) };
}

export function policyFor({ config }: Cluster, name: string): LendingPolicy {
  return lendingPolicy(
    config.policy.oversubscription,
    Object.hasOwn(config.nodes, name) ? config.nodes[name]?.oversubscription : undefined,
  );
}

export function adoptPolicy(cluster: Cluster, node: Node): void {
  const policy = policyFor(cluster, node.record.name);
  if (JSON.stringify(policy) === JSON.stringify(node.policy)) return;
  node.policy = policy;
  cluster.undelivered.add(node.record.id);
  onRoomChanged(cluster, node);
}

/** `null` withdraws the last one. Less room evicts nothing: the node is then over, which is a normal state. */
export function onForecast(cluster: Cluster, node: Node, forecast: Forecast | null): void {
  if (forecast === null && node.forecast === undefined) return;
  const { id } = node.record;
  const record = forecast && {
    node: id,
    system: forecast.system,
    lendsMemory: forecast.lendsMemory,
    warm: forecast.containers
      .map(({ id: container, cpuMillis, memoryMiB }) => [containerSerial(container), cpuMillis, memoryMiB] as const)
      .filter(
        ([container]) => node.containers.has(container) && cluster.containers.get(container)?.startedAt !== undefined,
      ),
  };
  cluster.changes.put("forecast", id, record);
  trackForecast(cluster, node, record ?? undefined);
}

export function trackForecast(cluster: Cluster, node: Node, record: ForecastRecord | undefined): void {
  node.forecast = record && {
    record,
    warm: new Map(record.warm.map(([id, cpuMillis, memoryMiB]) => [id, { cpuMillis, memoryMiB }])),
  };
  node.idle = NOTHING;
  for (const container of containersOf(cluster, node)) node.idle = withIdle(node, container, 1);
  onRoomChanged(cluster, node);
}

function onRoomChanged(cluster: Cluster, node: Node): void {
  markOpened(cluster, node);
  if (node.withheld !== NOTHING || node.record.fitBy !== undefined) cluster.reviews.add(node);
}

/** YARN's settings: as Hadoop ships them, and the candidates for its best. */
import type { WorkloadName } from "./workloads.ts";

type HadoopKeys = Record<string, string | number | boolean>;

export interface Settings {
  readonly name: string;
  readonly heartbeatMs: number;
  /** A real NodeManager always sends a heartbeat when a container ends. Without that, more exits share one. */
  readonly reportsExitsAtOnce: boolean;
  /** Masters hand containers to nodes with no RPC, which no cluster can do. */
  readonly handsOverInMemory: boolean;
  readonly keys: HadoopKeys;
}

/** A smaller fleet gets the heartbeat intervals of this one. */
const SMALLEST_FLEET = 200;
const CAPACITY = "yarn.scheduler.capacity";
const ASYNCHRONOUS = `${CAPACITY}.schedule-asynchronously`;

/** Hadoop 3.5.0 schedules asynchronously by default, and sleeps 5 ms between its sweeps of the nodes. */
export const DEFAULTS: Settings = {
  name: "defaults",
  heartbeatMs: 1000,
  reportsExitsAtOnce: true,
  handsOverInMemory: false,
  keys: {},
};

/** Lifts the limits that only slow this work down. */
const UNTHROTTLED: HadoopKeys = {
  [`${CAPACITY}.per-node-heartbeat.maximum-container-assignments`]: -1,
  [`${CAPACITY}.per-node-heartbeat.maximum-offswitch-assignments`]: 1000,
  [`${CAPACITY}.node-locality-delay`]: 0,
  [`${CAPACITY}.root.default.user-limit-factor`]: -1,
  [`${CAPACITY}.maximum-am-resource-percent`]: 1,
};

/** Hadoop's default is 50 for each server, which on few cores only contend for the scheduler's locks. */
function handlers(count: number): HadoopKeys {
  return {
    "yarn.resourcemanager.scheduler.client.thread-count": count,
    "yarn.resourcemanager.resource-tracker.client.thread-count": count,
  };
}

/** A node is filled as its heartbeat is handled. This costs the least for each container. */
function onHeartbeats(heartbeatMs: number, handlerCount: number): Settings {
  const name = `scheduling on ${heartbeatMs} ms heartbeats, handlers ${handlerCount}`;
  const keys = { ...UNTHROTTLED, ...handlers(handlerCount), [`${ASYNCHRONOUS}.enable`]: false };
  return { ...DEFAULTS, name, heartbeatMs, keys };
}

/** A thread sweeps the nodes, so nothing waits for a heartbeat. With no sleep it takes a whole core. */
function sweeping(sleepMs: number, heartbeatMs: number): Settings {
  const name = `scheduling asynchronously, ${sleepMs} ms sleep, ${heartbeatMs} ms heartbeats, handlers 1`;
  const keys = { ...UNTHROTTLED, ...handlers(1), [`${ASYNCHRONOUS}.scheduling-interval-ms`]: sleepMs };
  return { ...DEFAULTS, name, heartbeatMs, keys };
}

function withoutExitHeartbeats(settings: Settings): Settings {
  return { ...settings, name: `${settings.name}, no heartbeat at an exit`, reportsExitsAtOnce: false };
}

/** The best of a wider search, which could not tell these apart. The first also warms the JVM up. */
export function candidatesFor(workload: WorkloadName, nodes: number): [Settings, ...Settings[]] {
  // Heartbeats cost the ResourceManager the same on any fleet, so what is tuned is their rate over all nodes.
  const everyMs = (perSecond: number): number => Math.ceil((1000 * Math.max(nodes, SMALLEST_FLEET)) / perSecond);
  switch (workload) {
    case "instant":
      return [onHeartbeats(everyMs(2000), 1), onHeartbeats(everyMs(1000), 4), onHeartbeats(everyMs(500), 1)];
    case "short":
      return [
        onHeartbeats(everyMs(1500), 2),
        withoutExitHeartbeats(onHeartbeats(everyMs(4000), 1)),
        withoutExitHeartbeats(onHeartbeats(everyMs(8000), 1)),
      ];
    case "askToGrant":
      return [sweeping(0, everyMs(200)), sweeping(1, everyMs(200)), onHeartbeats(everyMs(8000), 1)];
    case "growth":
      return [sweeping(0, everyMs(200)), sweeping(1, everyMs(200))];
  }
}

export function hadoopKeysOf({ heartbeatMs, keys }: Settings): HadoopKeys {
  return { "yarn.resourcemanager.nodemanagers.heartbeat-interval-ms": heartbeatMs, ...keys };
}

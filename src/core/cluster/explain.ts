/** Why an application's asks wait. It runs the same limits and filters as a pass, so it cannot tell another story. */
import { formatDimension, fromDimensions } from "../../protocol/dimensions.ts";
import { appId } from "../../protocol/ids.ts";
import { LIMITS } from "../../protocol/limits.ts";
import type { Explanation, Filter, Wait } from "../../protocol/schemas/explain.ts";
import { formatDuration } from "../../protocol/units.ts";
import { headroom, type Limit, limitOn, tightestMax } from "./admission.ts";
import { filterAgainst } from "./filters.ts";
import { waiting, wantedNow } from "./line.ts";
import { asksInLine } from "./reclaim.ts";
import { type App, type Ask, type Cluster, containersOf } from "./state.ts";

const ASKS_EXPLAINED = 50;

type Cause = Pick<Wait, "reason" | "message" | "expectedAt">;

/** Each completes "3 nodes …". Those that more room would cure come last. */
const FILTER_PHRASES: Record<Filter, string> = {
  "not-ready": "not ready",
  tenant: "serving other tenants",
  labels: "without the labels",
  nodes: "not among those named",
  avoidNodes: "avoided",
  "too-small": "too small even when empty",
  spread: "ruled out by `spread`",
  same: "ruled out by `same`",
  near: "ruled out by `near`",
  apartFrom: "ruled out by `apartFrom`",
  "container-limit": `with ${LIMITS.containersPerNode} containers already`,
  held: "held for other work",
  cpu: "short of CPU",
  memory: "short of memory",
  gpus: "short of GPUs",
  extra: "short of an extra resource",
};
const FILTERS = Object.keys(FILTER_PHRASES) as Filter[];
const ROOM_FILTERS = FILTERS.slice(FILTERS.indexOf("container-limit"));

export function explain(cluster: Cluster, app: App): Explanation {
  const { queue } = app;
  const asks = [...app.asks.values()].filter((ask) => waiting(ask) > 0);
  const line = asks.length === 0 ? [] : asksInLine(queue);
  return {
    app: appId(app.record.id),
    queue: {
      path: queue.path,
      min: fromDimensions(queue.min),
      max: fromDimensions([...tightestMax(queue).values()]),
      guaranteed: queue.guaranteed,
      headroom: headroom(cluster, queue),
    },
    asks: asks.slice(0, ASKS_EXPLAINED).map((ask) => explainAsk(cluster, ask, line.indexOf(ask) + 1 || undefined)),
    more: Math.max(asks.length - ASKS_EXPLAINED, 0),
  };
}

function explainAsk(cluster: Cluster, ask: Ask, position: number | undefined): Wait {
  const ruledOut: Wait["ruledOut"] = {};
  for (const node of cluster.nodes.values()) {
    const filter = filterAgainst(cluster, node, ask);
    if (filter !== undefined) ruledOut[filter] = (ruledOut[filter] ?? 0) + 1;
  }
  const { name, resources } = ask.record;
  const cause = ownCause(cluster, ask) ?? limitCause(limitOn(cluster, ask)) ?? nodeCause(cluster, ruledOut);
  return { name, waiting: waiting(ask), resources, ...cause, position, nodes: cluster.nodes.size, ruledOut };
}

function ownCause(cluster: Cluster, ask: Ask): Cause | undefined {
  const { maxRunning = Infinity } = ask.record.terms;
  const within = (at: number): string => formatDuration(Math.max(at - cluster.now, 0));
  if (ask.live >= maxRunning)
    return { reason: "max-running", message: `it has ${ask.live} containers, and its maxRunning is ${maxRunning}` };
  if (wantedNow(ask) === 0) {
    const expectedAt = [...(ask.reruns?.delayed.values() ?? [])].reduce(
      (soonest, { notBefore }) => Math.min(soonest, notBefore),
      Infinity,
    );
    return { reason: "backoff", message: `it ended, and is started again in ${within(expectedAt)}`, expectedAt };
  }
  const [hold] = ask.holds ?? [];
  if (hold === undefined) return undefined;
  const deadlines = containersOf(cluster, hold.node).flatMap(({ notice }) => notice?.deadlineAt ?? []);
  const expectedAt = deadlines.length === 0 ? undefined : Math.max(...deadlines);
  const when = expectedAt === undefined ? "" : `, and will be free within ${within(expectedAt)}`;
  return {
    reason: "reclaiming",
    message: `room for ${ask.holds?.size} is being taken back from other queues${when}`,
    expectedAt,
  };
}

function limitCause(limit: Limit | undefined): Cause | undefined {
  if (limit === undefined) return undefined;
  if (limit.kind === "master-first")
    return { reason: limit.kind, message: "the application's master has to get its container first" };
  const { kind, queue, bound } = limit;
  const amount = (of: number): string => formatDimension(bound.name, of);
  const where = queue.parent === undefined ? "the cluster" : `queue ${queue.path}`;
  const message =
    kind === "queue-max"
      ? `${where} has ${amount(bound.of(queue.guaranteed) + bound.of(queue.held))}, and its max is ${amount(bound.amount)}`
      : `masters in ${where} have ${amount(bound.of(queue.masters))}, and may have ${amount(bound.amount)}: half of what it can get`;
  return { reason: kind, message };
}

function nodeCause({ nodes, containers }: Cluster, ruledOut: Wait["ruledOut"]): Cause {
  if (containers.size >= LIMITS.liveContainers) {
    return { reason: "cluster-limit", message: `the cluster has ${LIMITS.liveContainers} live containers, its limit` };
  }
  if (nodes.size === 0) return { reason: "no-nodes", message: "the cluster has no nodes; add one with `heddle agent`" };
  const counts = FILTERS.flatMap((filter) =>
    ruledOut[filter] === undefined ? [] : [[filter, ruledOut[filter]] as const],
  );
  if (counts.reduce((sum, [, count]) => sum + count, 0) < nodes.size)
    return { reason: "in-line", message: "it is about to be served" };
  const phrases = counts.map(([filter, count]) => `${count} ${FILTER_PHRASES[filter]}`).join(", ");
  const detail = `of ${nodes.size} ${nodes.size === 1 ? "node" : "nodes"}, ${phrases}`;
  if (counts.some(([filter]) => ROOM_FILTERS.includes(filter)))
    return { reason: "no-room", message: `no node has room: ${detail}` };
  return { reason: "no-match", message: `no present node can hold it: ${detail}` };
}

/** Why an application's asks wait. It runs the same limits and filters as a pass, so it cannot tell another story. */
import { formatDimension, fromDimensions } from "../../../protocol/dimensions.ts";
import { appId, containerId } from "../../../protocol/ids.ts";
import { LIMITS } from "../../../protocol/limits.ts";
import type { Execution } from "../../../protocol/schemas/common.ts";
import type { Explanation, Filter, Wait } from "../../../protocol/schemas/explain.ts";
import { formatDuration } from "../../../protocol/units.ts";
import { type App, type Ask, type Bid, type Cluster, containersOf, present } from "../state.ts";
import { headroom, type Limit, limitOn, tightestMax } from "./admission.ts";
import { earliestStart } from "./backfill.ts";
import { membersOf, waiting, wantedNow } from "./bids.ts";
import { filterAgainst } from "./filters.ts";
import { bidsInLine } from "./line.ts";

const ASKS_EXPLAINED = 50;

type Cause = Pick<Wait, "reason" | "message" | "expectedAt">;

/** Each completes "3 nodes …". Those that more room would cure come last. */
const FILTER_PHRASES: Record<Filter, string> = {
  "not-ready": "not ready",
  draining: "draining",
  tenant: "serving other tenants",
  labels: "without the labels",
  nodes: "not among those named",
  avoidNodes: "avoided",
  "too-small": "too small even when empty",
  lease: "that may not last as long as the lease",
  services: "with as many `forever` leases as one may have",
  spread: "ruled out by `spread`",
  same: "ruled out by `same`",
  near: "ruled out by `near`",
  apartFrom: "ruled out by `apartFrom`",
  "container-limit": "with as many containers as a node, or this tenant on it, may have",
  held: "held for other work",
  cpu: "short of CPU",
  memory: "short of memory",
  gpus: "short of GPUs",
  extra: "short of an extra resource",
};
const FILTERS = Object.keys(FILTER_PHRASES) as Filter[];
const ROOM_FILTERS = FILTERS.slice(FILTERS.indexOf("container-limit"));

const LIMIT_MESSAGES = {
  "master-first": "the application's master has to get its container first",
  "cluster-limit": "the limit on live containers is reached",
  "tenant-limit": `its tenant has all that it may of the cluster's ${LIMITS.liveContainers} live containers`,
};

export function explain(cluster: Cluster, app: App): Explanation {
  const { queue } = app;
  // An ask that takes either type waits only if it cannot even borrow, so its last bid tells the story.
  const bids = [...app.asks.values()].filter((ask) => waiting(ask) > 0).map(({ bids: own }) => present(own.at(-1)));
  bids.push(...cluster.updateBids.values().filter(({ ask }) => ask.app === app));
  const lines = { guaranteed: bidsInLine(queue, "guaranteed"), opportunistic: bidsInLine(queue, "opportunistic") };
  return {
    app: appId(app.record.id),
    queue: {
      path: queue.path,
      min: fromDimensions(queue.min),
      max: fromDimensions([...tightestMax(queue, "guaranteed").values()]),
      guaranteed: queue.guaranteed,
      headroom: headroom(cluster, queue),
    },
    asks: bids
      .slice(0, ASKS_EXPLAINED)
      .map((bid) => explainBid(cluster, bid, lines[bid.execution].indexOf(bid) + 1 || undefined)),
    more: Math.max(bids.length - ASKS_EXPLAINED, 0),
  };
}

export function explainBid(cluster: Cluster, bid: Bid, position: number | undefined): Wait {
  const { ask, need, execution, update } = bid;
  const nodes = update === undefined ? [...cluster.nodes.values()] : [update.node];
  const ruledOut: Wait["ruledOut"] = {};
  for (const node of nodes) {
    const filter = filterAgainst(cluster, node, bid);
    if (filter !== undefined) ruledOut[filter] = (ruledOut[filter] ?? 0) + 1;
  }
  const cause =
    (update === undefined ? askCause(cluster, ask) : undefined) ??
    holdCause(cluster, update === undefined ? present(ask.bids[0]) : bid) ??
    limitCause(limitOn(cluster, bid), execution) ??
    withEstimate(cluster, bid, nodeCause(nodes.length, ruledOut, membersOf(bid)));
  const what =
    update === undefined ? { waiting: waiting(ask) } : { container: containerId(update.container), waiting: 1 };
  return {
    name: ask.record.name,
    ...what,
    paused: cluster.containers.get(update?.container ?? 0)?.isPaused || undefined,
    execution,
    resources: need,
    ...cause,
    position,
    nodes: nodes.length,
    ruledOut,
  };
}

function askCause(cluster: Cluster, ask: Ask): Cause | undefined {
  const { maxRunning = Infinity } = ask.record.terms;
  if (ask.live >= maxRunning)
    return { reason: "max-running", message: `it has ${ask.live} containers, and its maxRunning is ${maxRunning}` };
  if (wantedNow(ask) === 0) {
    const expectedAt = [...(ask.reruns?.delayed.values() ?? [])].reduce(
      (soonest, { notBefore }) => Math.min(soonest, notBefore),
      Infinity,
    );
    return {
      reason: "backoff",
      message: `it ended, and is started again ${timeOf(cluster, expectedAt, "in")}`,
      expectedAt,
    };
  }
  return undefined;
}

function timeOf({ now }: Cluster, at: number, preposition: "in" | "within"): string {
  return at > now ? `${preposition} ${formatDuration(at - now)}` : "any moment now";
}

function holdCause(cluster: Cluster, { holds }: Bid): Cause | undefined {
  const [hold] = holds ?? [];
  if (hold === undefined) return undefined;
  const deadlines = containersOf(cluster, hold.node).flatMap(({ notice }) => notice?.deadlineAt ?? []);
  const expectedAt = deadlines.length === 0 ? undefined : Math.max(...deadlines);
  const when = expectedAt === undefined ? "" : `, and will be free ${timeOf(cluster, expectedAt, "within")}`;
  return {
    reason: "reclaiming",
    message: `room for ${holds?.size} is being taken back from other queues${when}`,
    expectedAt,
  };
}

/** Going by the leases of what runs now. Only for the bid that holds the room is it also a promise that nothing overtakes it. */
function withEstimate(cluster: Cluster, bid: Bid, cause: Cause): Cause {
  if (cause.reason !== "no-room" || bid.execution !== "guaranteed") return cause;
  const isBooked = cluster.bookings.has(bid);
  const expectedAt = earliestStart(cluster, bid);
  const when = expectedAt === undefined ? "" : `; by their leases, enough is free ${timeOf(cluster, expectedAt, "in")}`;
  return {
    reason: isBooked ? "holding" : cause.reason,
    message: `${cause.message}${isBooked ? "; room is held for it as it comes free" : ""}${when}`,
    expectedAt,
  };
}

function limitCause(limit: Limit | undefined, execution: Execution): Cause | undefined {
  if (limit === undefined) return undefined;
  const reason = limit.kind;
  if (!("queue" in limit)) return { reason, message: LIMIT_MESSAGES[limit.kind] };
  const [used, most] = [limit.used, limit.bound.amount].map((amount) => formatDimension(limit.bound.name, amount));
  const where = limit.queue.parent === undefined ? "the cluster" : `queue ${limit.queue.path}`;
  if (reason === "masters-share")
    return { reason, message: `masters in ${where} have ${used}, and may have ${most}: half of what it can get` };
  const [has, max] = execution === "guaranteed" ? ["has", "max"] : ["has borrowed", "opportunisticMax"];
  return { reason, message: `${where} ${has} ${used}, and its ${max} is ${most}` };
}

function nodeCause(nodes: number, ruledOut: Wait["ruledOut"], members: number): Cause {
  if (nodes === 0) return { reason: "no-nodes", message: "the cluster has no nodes; add one with `heddle agent`" };
  const counts = FILTERS.flatMap((filter) =>
    ruledOut[filter] === undefined ? [] : [[filter, ruledOut[filter]] as const],
  );
  const usable = nodes - counts.reduce((sum, [, count]) => sum + count, 0);
  if (usable > 0 && members > 1)
    return {
      reason: "no-room",
      message: `the gang needs room for ${members} at once, which the ${usable} of ${nodes} nodes that could take one do not have`,
    };
  if (usable > 0) return { reason: "in-line", message: "it is about to be served" };
  const phrases = counts.map(([filter, count]) => `${count} ${FILTER_PHRASES[filter]}`).join(", ");
  const detail = `of ${nodes} ${nodes === 1 ? "node" : "nodes"}, ${phrases}`;
  if (counts.some(([filter]) => ROOM_FILTERS.includes(filter)))
    return { reason: "no-room", message: `no node has room: ${detail}` };
  return { reason: "no-match", message: `no present node can hold it: ${detail}` };
}

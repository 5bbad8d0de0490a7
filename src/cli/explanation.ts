/** Why an application waits, in words. The reasons and the counts are the server's. */
import type { App, Explanation, Filter, Wait } from "../client/index.ts";
import { formatResources } from "../protocol/units.ts";
import { describeBounds, describeEnd } from "./describe.ts";
import { counted, due, fields, table } from "./terminal.ts";

/** In the order in which the server applies them. */
const FILTERS: Record<Filter, string> = {
  "not-ready": "the node is not ready",
  draining: "it is being drained",
  tenant: "it serves other tenants",
  labels: "it lacks a label that is asked for",
  nodes: "it is not one of the named nodes",
  avoidNodes: "it is to be avoided",
  "too-small": "it is too small even when empty",
  lease: "it may not last as long as the lease",
  services: "it has as many `forever` leases as a node may",
  spread: "the ask has its most there, or it lacks the label",
  same: "it has another value of the label, or none",
  near: "the other ask has no container there",
  apartFrom: "the other ask has a container there",
  "container-limit": "it has as many containers as a node, or one tenant on it, may",
  held: "its free room is held for waiting work",
  cpu: "it has too little CPU free",
  memory: "it has too little memory free",
  gpus: "it has too few GPUs free",
  extra: "it has too little of an extra resource free",
};

export function describeWait(who: string, { container, paused, waiting, resources, message }: Wait): string {
  if (container !== undefined) return `${who} is waiting to ${paused ? "resume" : "update"} ${container}: ${message}.`;
  return `${who} is waiting for ${counted(waiting, "container")} of ${formatResources(resources)}: ${message}.`;
}

/** A line for each ask that waits. */
export function summarizeWaits({ asks, more }: Explanation): string[] {
  return [...asks.map((wait) => describeWait(`Ask ${wait.name}`, wait)), ...othersWaiting(more)];
}

export function describeExplanation(app: App, { queue, asks, more }: Explanation): string[] {
  if (queue === undefined) return [`${describeEnd(app)}. Nothing of it waits.`];
  const standing = fields({
    Queue: queue.path,
    Min: describeBounds(queue.min),
    Max: describeBounds(queue.max),
    Use: formatResources(queue.guaranteed),
    Headroom: describeBounds(queue.headroom),
  });
  const waits = asks.length === 0 ? [[whyNothingWaits(app)]] : asks.map(detailWait);
  const paragraphs = [...waits, othersWaiting(more), standing].filter((lines) => lines.length > 0);
  return paragraphs.flatMap((lines, i) => (i === 0 ? lines : ["", ...lines]));
}

function othersWaiting(more: number): string[] {
  return more === 0 ? [] : [`And ${counted(more, "more waiting ask")}.`];
}

function whyNothingWaits(app: App): string {
  const { id, state, kind, attempt, asks } = app;
  const live = counted(
    asks.reduce((sum, ask) => sum + ask.live, 0),
    "live container",
  );
  if (state !== "pending" && state !== "running") return `${describeEnd(app)}. Its last containers are stopping.`;
  const expired = asks.filter((ask) => ask.expired).map(({ name }) => name);
  if (expired.length > 0)
    return `${id} waits for no container: it gave up on ask ${expired.join(", ")}, and has ${live}.`;
  if (kind !== "job" && attempt === 0) return `${id} waits for no container. Its master has not registered yet.`;
  return `${id} waits for no container: it was granted all that it asked for, and has ${live}.`;
}

function detailWait(wait: Wait): string[] {
  const { name, position, nodes, ruledOut, expectedAt } = wait;
  const rows = (Object.keys(FILTERS) as Filter[]).flatMap((filter) => {
    const count = ruledOut[filter];
    return count === undefined ? [] : [{ filter, count }];
  });
  const left = rows.reduce((rest, { count }) => rest - count, nodes);
  const counts = table(rows, {
    FILTER: ({ filter }) => filter,
    "RULES OUT": ({ count }) => count,
    BECAUSE: ({ filter }) => FILTERS[filter],
  });
  const details = [
    ...(position === undefined ? [] : [`It is number ${position} in its queue's line.`]),
    ...(expectedAt === undefined
      ? []
      : [`It is expected to start ${due(expectedAt)}, at ${new Date(expectedAt).toISOString()}.`]),
    `${left} of ${counted(nodes, "node")} could take it now.`,
    ...(rows.length === 0 ? [] : counts),
  ];
  return [describeWait(`Ask ${name}`, wait), ...details.map((line) => `  ${line}`)];
}

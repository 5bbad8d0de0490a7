/** Why an application waits. The reasons and the counts are the server's. */
import { formatResources } from "../../protocol/units.ts";
import type { App, Explanation, Filter, Wait } from "../index.ts";
import { counted } from "./amounts.ts";
import { due } from "./time.ts";
import { describeEnd, totalOf } from "./work.ts";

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

export function othersWaiting(more: number): string[] {
  return more === 0 ? [] : [`And ${counted(more, "more waiting ask")}.`];
}

export function whyNothingWaits(app: App): string {
  const { id, state, kind, attempt, asks } = app;
  const live = counted(totalOf(app, "live"), "live container");
  if (state !== "pending" && state !== "running") return `${describeEnd(app)}. Its last containers are stopping.`;
  const expired = asks.filter((ask) => ask.expired).map(({ name }) => name);
  if (expired.length > 0)
    return `${id} waits for no container: it gave up on ask ${expired.join(", ")}, and has ${live}.`;
  if (kind !== "job" && attempt === 0) return `${id} waits for no container. Its master has not registered yet.`;
  return `${id} waits for no container: it was granted all that it asked for, and has ${live}.`;
}

/** The filters that rule out some node, in the order in which they were applied. */
export function rejectionsOf({ ruledOut }: Wait): { filter: Filter; count: number; because: string }[] {
  return (Object.keys(FILTERS) as Filter[]).flatMap((filter) => {
    const count = ruledOut[filter];
    return count === undefined ? [] : [{ filter, count, because: FILTERS[filter] }];
  });
}

/** Sentences on its place in line, its expected start and the nodes that could take it. */
export function describeProspects(wait: Wait): string[] {
  const { position, nodes, expectedAt } = wait;
  const left = rejectionsOf(wait).reduce((rest, { count }) => rest - count, nodes);
  return [
    ...(position === undefined ? [] : [`It is number ${position} in its queue's line.`]),
    ...(expectedAt === undefined ? [] : [`It is expected to start ${due(expectedAt)}.`]),
    `${left} of ${counted(nodes, "node")} could take one container now.`,
  ];
}

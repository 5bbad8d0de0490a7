/** Puts a cluster's containers to the eviction planner: which of them a claim may take, and what each would cost. */

import { dimensionsOf } from "../../protocol/dimensions.ts";
import { MASTER_ASK } from "../../protocol/ids.ts";
import { add, type Resources, subtract } from "../../protocol/resources.ts";
import type { EvictionAction } from "../../protocol/schemas/asks.ts";
import { costOf, TIERS } from "../eviction/cost.ts";
import { type Candidate, planEviction } from "../eviction/planner.ts";
import { chargeOf, reliefOf } from "./account.ts";
import { mustYield, queuesAgainst, type Standing, smallestFirst } from "./grounds.ts";
import type { Container } from "./records.ts";
import { roomOn } from "./room.ts";
import { appOf, askOf, type Cluster, nodeOf, type Queue } from "./state.ts";

export interface Priced extends Candidate {
  readonly container: Container;
  readonly action: EvictionAction;
}

export interface Victim extends Priced {
  readonly standing: Standing;
  /** Each of these must be over its due for the container to be taken. */
  readonly queues: readonly Queue[];
}

/** Each container with each action that `actionsOf` gives it. */
export function price(
  cluster: Cluster,
  containers: readonly Container[],
  actionsOf: (container: Container) => EvictionAction[],
): Priced[] {
  const priorityOf = (container: Container): number =>
    appOf(cluster, container).record.priority + (askOf(cluster, container).record.terms.priority ?? 0);
  const tenantOf = (container: Container): string => appOf(cluster, container).record.tenant;
  const highest = new Map<string, number>();
  for (const container of containers) {
    highest.set(tenantOf(container), Math.max(highest.get(tenantOf(container)) ?? -Infinity, priorityOf(container)));
  }
  return containers.flatMap((container) => {
    const { resources, startedAt, stop, ask } = container;
    const ranMs = startedAt === undefined || stop !== undefined ? undefined : cluster.now - startedAt;
    const priorityGap = (highest.get(tenantOf(container)) ?? 0) - priorityOf(container);
    const execution = chargeOf(container).guaranteed === undefined ? "opportunistic" : "guaranteed";
    const tier = ask === MASTER_ASK && stop === undefined ? TIERS.master : TIERS[execution];
    return actionsOf(container).map((action) => {
      const cost = costOf({ resources, ranMs, priorityGap, action }, cluster.scale, cluster.config.policy.eviction);
      return { container, action, frees: reliefOf(container, action, execution), cost, tier };
    });
  });
}

/** What may be done to the container so that its node can take `incoming` more guaranteed work. Stopping always may. */
export function possibleActions(cluster: Cluster, container: Container, incoming: Resources): EvictionAction[] {
  const { state, sent, execution, isPaused, resources } = container;
  const { app, record } = askOf(cluster, container);
  if (state === "stopping" || sent !== undefined || isPaused) return ["stop"];
  if (record.terms.onPreempt === "pause" && state === "running") return ["pause", "stop"];
  if (record.terms.onPreempt !== "demote" || execution !== "guaranteed") return ["stop"];
  const room = roomOn(nodeOf(cluster, container), "opportunistic");
  const hasRoom = dimensionsOf(resources).every(({ of, amount }) => amount === 0 || of(incoming) <= of(room));
  const mayBorrow = app.queue.lineage.every(({ max, opportunistic }) =>
    max.opportunistic.every(({ of, amount }) => of(resources) === 0 || of(opportunistic) + of(resources) <= amount),
  );
  return hasRoom && mayBorrow ? ["demote"] : ["stop"];
}

/** A container is evicted in one way at most. */
export function isNotAmong(chosen: readonly Priced[], { container }: Priced): boolean {
  return chosen.every((other) => other.container !== container);
}

/** The cheapest of `containers` that free `shortfall` and that the standings allow taking, besides those `taken`. */
export function chooseVictims(
  cluster: Cluster,
  standings: readonly Standing[],
  shortfall: Resources,
  containers: readonly Container[],
  taken: readonly Victim[],
  incoming: Resources,
): Victim[] | undefined {
  const claims = new Map<Container, Pick<Victim, "standing" | "queues">>();
  for (const container of containers) {
    const { guaranteed } = chargeOf(container);
    if (
      guaranteed === undefined ||
      container.notice !== undefined ||
      taken.some((victim) => victim.container === container)
    )
      continue;
    const claim = claimOn(cluster, standings, appOf(cluster, container).queue, guaranteed);
    if (claim !== undefined) claims.set(container, claim);
  }
  const candidates = price(cluster, [...claims.keys()], (container) =>
    possibleActions(cluster, container, incoming),
  ).map((priced) => ({ ...priced, ...claims.get(priced.container) }) as Victim);
  return planEviction(
    shortfall,
    candidates,
    (chosen, next) => isNotAmong(chosen, next) && canAllYield(cluster, [...taken, ...chosen, next], next),
  );
}

/** The standing on which a container of this size could be taken from the leaf, if it were the only one. */
export function claimOn(
  cluster: Cluster,
  standings: readonly Standing[],
  leaf: Queue,
  size: Resources,
): Pick<Victim, "standing" | "queues"> | undefined {
  for (const standing of standings) {
    const queues = queuesAgainst(standing, leaf);
    if (queues?.every((queue) => mustYield(cluster, standing, queue, staying(queue), size)))
      return { standing, queues };
  }
  return undefined;
}

function canAllYield(cluster: Cluster, victims: Victim[], { queues }: Victim): boolean {
  return queues.every((queue) => {
    if (queue.min.length === 0 && victims.every(({ standing }) => standing.basis === "min")) return true;
    let used = staying(queue);
    const own = victims
      .filter((victim) => victim.queues.includes(queue))
      .sort((a, b) => smallestFirst(a.frees, b.frees));
    return own.every(({ standing, frees }) => {
      const yields = mustYield(cluster, standing, queue, used, frees);
      used = subtract(used, frees);
      return yields;
    });
  });
}

function staying({ guaranteed, leaving }: Queue): Resources {
  return add(guaranteed, leaving, -1);
}

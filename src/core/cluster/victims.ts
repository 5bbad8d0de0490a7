/** Puts a cluster's containers to the eviction planner: which of them a claim may take, and what each would cost. */

import { dimensionsOf } from "../../protocol/dimensions.ts";
import { MASTER_ASK } from "../../protocol/ids.ts";
import { add, type Resources, subtract } from "../../protocol/resources.ts";
import type { EvictionAction } from "../../protocol/schemas/asks.ts";
import { costOf, TIERS } from "../eviction/cost.ts";
import { type Candidate, planEviction } from "../eviction/planner.ts";
import { chargeOf, reliefOf } from "./account.ts";
import { limitOn } from "./admission.ts";
import { covers, fallsUnderMin, mustYield, queuesAgainst, type Standing, smallestFirst } from "./grounds.ts";
import type { Container } from "./records.ts";
import { roomOn } from "./room.ts";
import { appOf, askOf, type Cluster, newBid, nodeOf, present, type Queue } from "./state.ts";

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
  const ask = askOf(cluster, container);
  const { record } = ask;
  if (state === "stopping" || sent !== undefined || isPaused) return ["stop"];
  if (record.terms.onPreempt === "pause" && state === "running") return ["pause", "stop"];
  if (record.terms.onPreempt !== "demote" || execution !== "guaranteed") return ["stop"];
  const room = roomOn(nodeOf(cluster, container), "opportunistic");
  const hasRoom = dimensionsOf(resources).every(({ of, amount }) => amount === 0 || of(incoming) <= of(room));
  const limit = limitOn(cluster, {
    ...newBid(ask, "opportunistic", resources),
    update: { id: 0, container: container.id, node: nodeOf(cluster, container) },
  });
  return hasRoom && limit === undefined ? ["demote"] : ["stop"];
}

/** A container is evicted in one way at most. */
export function isNotAmong(chosen: readonly Priced[], { container }: Priced): boolean {
  return chosen.every((other) => other.container !== container);
}

/** What a claim asks of the containers that it looks at. */
export interface Demand {
  readonly standings: readonly Standing[];
  /** The guaranteed work that their node is to take. */
  readonly incoming: Resources;
  /** Nobody is evicted for an update that will have given up before they have gone. */
  readonly byAt: number;
}

/** Any other way to free the room is better than one that takes a queue under its `min`. */
const UNDER_MIN_SURCHARGE = 1e6;

/** The cheapest of `containers` that free `shortfall` and that may be taken, besides those `taken`. */
export function chooseVictims(
  cluster: Cluster,
  demand: Demand,
  shortfall: Resources,
  containers: readonly Container[],
  taken: readonly Victim[],
): Victim[] | undefined {
  const standings = demand.standings.filter((standing) => covers(standing, shortfall));
  const claims = new Map<Container, Pick<Victim, "standing" | "queues">>();
  for (const container of containers) {
    if (appOf(cluster, container).queue.preemptionGraceMs > demand.byAt - cluster.now) continue;
    const claim = taken.some((victim) => victim.container === container)
      ? undefined
      : claimOn(cluster, standings, container);
    if (claim !== undefined) claims.set(container, claim);
  }
  const candidates = price(cluster, [...claims.keys()], (container) =>
    possibleActions(cluster, container, demand.incoming),
  ).map((priced): Victim => {
    const { standing, queues } = present(claims.get(priced.container));
    const surcharge = queues.some((queue) => fallsUnderMin(queue, staying(queue), priced.frees))
      ? UNDER_MIN_SURCHARGE
      : 1;
    return {
      ...priced,
      cost: priced.cost * surcharge,
      standing,
      queues,
      kind: priced.action === "stop" ? queues[0] : undefined,
    };
  });
  return planEviction(shortfall, candidates, (chosen, next) => {
    cluster.spell.looks += 1 + chosen.length;
    return isNotAmong(chosen, next) && canAllYield(cluster, [...taken, ...chosen, next], next);
  });
}

/** The standing on which the container could be taken, if it were the only one. */
export function claimOn(
  cluster: Cluster,
  standings: readonly Standing[],
  container: Container,
): Pick<Victim, "standing" | "queues"> | undefined {
  const { guaranteed } = chargeOf(container);
  if (guaranteed === undefined || container.notice !== undefined) return undefined;
  const ask = askOf(cluster, container);
  for (const standing of standings) {
    const queues = queuesAgainst(standing, ask.app.queue);
    if (queues?.every((queue) => mustYield(cluster, standing, queue, staying(queue), ask, guaranteed)))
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
    return own.every(({ standing, frees, container }) => {
      const yields = mustYield(cluster, standing, queue, used, askOf(cluster, container), frees);
      used = subtract(used, frees);
      return yields;
    });
  });
}

function staying({ guaranteed, leaving }: Queue): Resources {
  return add(guaranteed, leaving, -1);
}

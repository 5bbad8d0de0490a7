/** Puts a cluster's containers to the eviction planner: which of them a claim may take, and what each would cost. */
import { MASTER_ASK } from "../../protocol/ids.ts";
import { add, NOTHING, type Resources, subtract } from "../../protocol/resources.ts";
import { costOf, TIERS } from "../eviction/cost.ts";
import { type Candidate, planEviction } from "../eviction/planner.ts";
import { chargeOf } from "./account.ts";
import { mustYield, queuesAgainst, type Standing, smallestFirst } from "./grounds.ts";
import type { Container } from "./records.ts";
import { appOf, askOf, type Cluster, type Queue } from "./state.ts";

export interface Priced extends Candidate {
  readonly container: Container;
}

export interface Victim extends Priced {
  readonly standing: Standing;
  /** Each of these must be over its due for the container to be taken. */
  readonly queues: readonly Queue[];
}

export function price(cluster: Cluster, containers: readonly Container[]): Priced[] {
  const priorityOf = (container: Container): number =>
    appOf(cluster, container).record.priority + (askOf(cluster, container).record.terms.priority ?? 0);
  const tenantOf = (container: Container): string => appOf(cluster, container).record.tenant;
  const highest = new Map<string, number>();
  for (const container of containers) {
    highest.set(tenantOf(container), Math.max(highest.get(tenantOf(container)) ?? -Infinity, priorityOf(container)));
  }
  return containers.map((container) => {
    const { resources, startedAt, stop, ask } = container;
    const ranMs = startedAt === undefined || stop !== undefined ? undefined : cluster.now - startedAt;
    const priorityGap = (highest.get(tenantOf(container)) ?? 0) - priorityOf(container);
    const cost = costOf({ resources, ranMs, priorityGap }, cluster.scale, cluster.config.policy.eviction);
    const { guaranteed, opportunistic = NOTHING } = chargeOf(container);
    if (guaranteed === undefined) return { container, frees: opportunistic, cost, tier: TIERS.opportunistic };
    return {
      container,
      frees: guaranteed,
      cost,
      tier: ask === MASTER_ASK && stop === undefined ? TIERS.master : TIERS.guaranteed,
    };
  });
}

/** The cheapest of `containers` that free `shortfall` and that the standings allow taking, besides those `taken`. */
export function chooseVictims(
  cluster: Cluster,
  standings: readonly Standing[],
  shortfall: Resources,
  containers: readonly Container[],
  taken: readonly Victim[],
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
  const candidates = price(cluster, [...claims.keys()]).map(
    (priced) => ({ ...priced, ...claims.get(priced.container) }) as Victim,
  );
  return planEviction(shortfall, candidates, (chosen, next) => canAllYield(cluster, [...taken, ...chosen, next], next));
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

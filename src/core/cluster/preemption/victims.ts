/** Puts a cluster's containers to the eviction planner: which of them a claim may take, and what each would cost. */
import { dimensionsOf } from "../../../protocol/dimensions.ts";
import { MASTER_ASK } from "../../../protocol/ids.ts";
import { add, NOTHING, type Resources, subtract } from "../../../protocol/resources.ts";
import { type Action, costOf, TIERS } from "../../eviction/cost.ts";
import { type Candidate, planEviction } from "../../eviction/planner.ts";
import { endsBy } from "../leases/terms.ts";
import { chargeOf, reliefOf } from "../ledger/account.ts";
import { roomOn } from "../ledger/room.ts";
import type { Container } from "../records.ts";
import { limitOn } from "../scheduling/admission.ts";
import {
  type Ask,
  appOf,
  askOf,
  type Cluster,
  gangOf,
  type Node,
  newBid,
  nodeOf,
  present,
  type Queue,
} from "../state.ts";
import { covers, fallsUnderMin, mustYield, queuesAgainst, type Standing, smallestFirst } from "./grounds.ts";

export interface Priced extends Candidate {
  readonly container: Container;
  readonly action: Action;
  readonly gang: Ask | undefined;
}

export interface Victim extends Priced {
  readonly standing: Standing;
  /** Each of these must be over its due for the container to be taken. */
  readonly queues: readonly Queue[];
}

/** A gang falls with any member, so one that was demoted alone would leave the rest a guarantee in name only. */
export function takesGang(action: Action | undefined): boolean {
  return action === "stop" || action === "demote";
}

/** Those to whom the action is done, if it is done to the container. */
export function affectedBy(cluster: Cluster, container: Container, action: Action): Container[] {
  if (!takesGang(action)) return [container];
  return gangOf(cluster, container).filter((member) => isSubjectTo(member, action));
}

function isSubjectTo({ execution }: Container, action: Action): boolean {
  return action === "stop" || execution === "guaranteed";
}

/** What is true of a gang as a whole. A gang may span the cluster, so one search works this out once for all its nodes. */
export class GangFindings {
  readonly canBeDemoted = new Map<Ask, boolean>();
  /** By ask, action and the priority that its own is measured against. */
  readonly costs = new Map<string, number>();
}

/** Each container with each action that `actionsOf` gives it. */
export function price(
  cluster: Cluster,
  containers: readonly Container[],
  actionsOf: (container: Container) => Action[],
  at = cluster.now,
  { costs } = new GangFindings(),
): Priced[] {
  const priorityOf = (container: Container): number =>
    appOf(cluster, container).record.priority + (askOf(cluster, container).record.terms.priority ?? 0);
  const tenantOf = (container: Container): string => appOf(cluster, container).record.tenant;
  const highest = new Map<string, number>();
  for (const container of containers) {
    highest.set(tenantOf(container), Math.max(highest.get(tenantOf(container)) ?? -Infinity, priorityOf(container)));
  }
  const alone = (container: Container, action: Action): Priced => {
    const { resources, startedAt, stop, ask } = container;
    const ranMs = startedAt === undefined || stop !== undefined ? undefined : at - startedAt;
    const priorityGap = Math.max((highest.get(tenantOf(container)) ?? 0) - priorityOf(container), 0);
    const execution = chargeOf(container).guaranteed === undefined ? "opportunistic" : "guaranteed";
    const tier = ask === MASTER_ASK && stop === undefined ? TIERS.master : TIERS[execution];
    const cost = costOf({ resources, ranMs, priorityGap, action }, cluster.scale, cluster.config.policy.eviction);
    return { container, action, frees: reliefOf(container, action, execution), cost, tier, gang: undefined };
  };
  const unpriced = Map.groupBy(containers, (container) => askOf(cluster, container));
  return containers.flatMap((container) =>
    actionsOf(container).flatMap((action) => {
      const ask = askOf(cluster, container);
      if (!ask.record.terms.gang) return alone(container, action);
      if (!takesGang(action)) return { ...alone(container, action), gang: ask };
      // One option for the gang, which costs them all and frees those that are listed.
      const listed = unpriced.get(ask)?.filter((member) => isSubjectTo(member, action));
      if (listed === undefined) return [];
      unpriced.delete(ask);
      const frees = listed.reduce((sum, member) => add(sum, alone(member, action).frees), NOTHING);
      const key = `${ask.record.id} ${action} ${highest.get(tenantOf(container))}`;
      const cost =
        costs.get(key) ??
        affectedBy(cluster, container, action).reduce((sum, member) => sum + alone(member, action).cost, 0);
      costs.set(key, cost);
      return { ...alone(container, action), frees, cost, gang: ask };
    }),
  );
}

/** What may be done to the container so that its node can take `incoming` more guaranteed work by the deadline. */
export function possibleActions(
  cluster: Cluster,
  container: Container,
  incoming: Resources,
  deadlineAt: number,
  { canBeDemoted }: GangFindings,
  node = nodeOf(cluster, container),
): Action[] {
  const ask = askOf(cluster, container);
  const { onPreempt, gang } = ask.record.terms;
  if (endsBy(container, deadlineAt)) return ["wait"];
  if (!isChangeable(container)) return ["stop"];
  if (onPreempt === "pause" && container.state === "running") return ["pause", "stop"];
  if (onPreempt !== "demote" || container.execution !== "guaranteed") return ["stop"];
  const canStay = canBeDemoted.get(ask) ?? canAllStay(cluster, affectedBy(cluster, container, "demote"), node);
  if (gang) canBeDemoted.set(ask, canStay);
  return canStay && hasRoomToStay(container, node, incoming) ? ["demote"] : ["stop"];
}

/** Not if one has been told to stop: that notice stands. `planned` is one of their nodes as it is about to be. */
function canAllStay(cluster: Cluster, members: readonly Container[], planned: Node): boolean {
  const canStay = (member: Container): boolean =>
    isChangeable(member) &&
    member.notice?.action !== "stop" &&
    hasRoomToStay(member, member.host.id === planned.record.id ? planned : nodeOf(cluster, member), NOTHING);
  return members.every(canStay) && possibleToDemote(cluster, members);
}

function hasRoomToStay({ resources }: Container, node: Node, incoming: Resources): boolean {
  const room = subtract(roomOn(node, "opportunistic"), incoming);
  return dimensionsOf(resources).every(({ of, amount }) => amount === 0 || of(room) >= 0);
}

function isChangeable({ state, sent, isPaused }: Container): boolean {
  return state !== "stopping" && sent === undefined && !isPaused;
}

/** Whether the queues of these containers, which are of one ask, may borrow that much more. */
export function possibleToDemote(cluster: Cluster, containers: readonly Container[]): boolean {
  const whole = containers.reduce((sum, { resources }) => add(sum, resources), NOTHING);
  return containers.every((container) => {
    const update = { id: 0, container: container.id, node: nodeOf(cluster, container) };
    return limitOn(cluster, { ...newBid(askOf(cluster, container), "opportunistic", whole), update }) === undefined;
  });
}

/** A container is evicted in one way at most. */
export function isNotAmong(chosen: readonly Priced[], { container, gang, action }: Priced): boolean {
  const overlaps = (other: Priced): boolean =>
    gang !== undefined && other.gang === gang && (takesGang(action) || takesGang(other.action));
  return chosen.every((other) => other.container !== container && !overlaps(other));
}

/** What a claim asks of the containers that it looks at. */
export interface Demand {
  readonly standings: readonly Standing[];
  /** The guaranteed work that their node is to take. */
  readonly incoming: Resources;
  /** Nobody is evicted for an update that will have given up before they have gone. */
  readonly byAt: number;
  readonly gangs: GangFindings;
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
  const actionsOf = (container: Container): Action[] => {
    const deadlineAt = cluster.now + appOf(cluster, container).queue.preemptionGraceMs;
    return possibleActions(cluster, container, demand.incoming, deadlineAt, demand.gangs);
  };
  const candidates = price(cluster, [...claims.keys()], actionsOf, cluster.now, demand.gangs).map((priced): Victim => {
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

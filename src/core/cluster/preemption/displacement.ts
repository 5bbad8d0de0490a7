/** Opportunistic work makes way for guaranteed work, which is granted at once and starts when it has gone. */
import { mapDimensions } from "../../../protocol/dimensions.ts";
import { add, isNothing, NOTHING, type Resources } from "../../../protocol/resources.ts";
import { planEviction, priceOf } from "../../eviction/planner.ts";
import { compare } from "../../structures/fit-tree.ts";
import { amend } from "../apps/containers.ts";
import { chargeOf } from "../ledger/account.ts";
import { displaces, outlookOn, overflowOn, slackFrom } from "../ledger/room.ts";
import type { Container } from "../records.ts";
import { type Cluster, containersOf, eachContainerOf, type Node } from "../state.ts";
import { displacedFor, displacedOn, giveNotice } from "./notices.ts";
import { GangFindings, isNotAmong, type Priced, possibleActions, price } from "./victims.ts";

export function makeWay(cluster: Cluster, node: Node): void {
  if (node.withheld === NOTHING) return;
  // Oldest first, so that a steady flow of new grants cannot keep an early one waiting.
  for (const container of eachContainerOf(cluster, node)) {
    if (container.withheld === undefined || displaces(node, container.withheld, node.withheld)) continue;
    amend(cluster, container, { withheld: undefined });
    cluster.reviews.add(node);
  }
  const displaced = displacedOn(cluster, node);
  const overflow = overflowOn(node, NOTHING, displaced);
  for (const victim of chooseBorrowers(
    cluster,
    node,
    NOTHING,
    displaced,
    node.withheld,
    cluster.now + cluster.config.policy.opportunisticGrace,
  )) {
    giveNotice(cluster, victim, overflow, displacedFor(cluster));
  }
}

/** The cheapest opportunistic work that leaves the node no overflow, in the dimensions of `where`, once it has `more` and `leaving` are gone. */
export function chooseBorrowers(
  cluster: Cluster,
  node: Node,
  more: Resources,
  leaving: readonly Container[],
  where: Resources,
  deadlineAt: number,
): Priced[] {
  const overflow = overflowOn(node, more, leaving);
  const shortBy = (room: Resources): Resources =>
    mapDimensions(where, ({ of, amount }) => (amount > 0 && of(overflow) > 0 ? -of(room) : 0));
  const { unused, slack } = outlookOn(node, more, leaving);
  if (isNothing(shortBy(unused))) return [];

  const borrowers = containersOf(cluster, node).filter(
    (container) =>
      chargeOf(container).guaranteed === undefined &&
      !leaving.includes(container) &&
      container.notice?.ground === undefined,
  );
  const gangs = new GangFindings();
  const bySize = price(cluster, borrowers, (container) =>
    possibleActions(cluster, container, NOTHING, deadlineAt, gangs, node),
  );
  const byUse = bySize.map((option) => ({ ...option, frees: slackFrom(node, option.container, option.frees) }));
  // A container whose type is being changed cannot be named yet. The node is looked at again when that is done.
  const available = bySize.reduce((sum, { frees, action }) => (action === "pause" ? sum : add(sum, frees)), NOTHING);
  const shortfall = mapDimensions(shortBy(unused), ({ of, amount }) => Math.min(amount, of(available)));
  const plans = [
    planEviction<Priced>(shortfall, bySize, isNotAmong),
    node.forecast && planEviction<Priced>(shortBy(slack), byUse, isNotAmong),
  ];
  return plans.filter((plan) => plan !== undefined).sort((a, b) => compare(priceOf(a), priceOf(b)))[0] ?? [];
}

/** Opportunistic work makes way for guaranteed work, which is granted at once and starts when it has gone. */
import { mapDimensions } from "../../protocol/dimensions.ts";
import { add, isNothing, NOTHING, type Resources } from "../../protocol/resources.ts";
import { planEviction, priceOf } from "../eviction/planner.ts";
import { compare } from "../structures/fit-tree.ts";
import { chargeOf } from "./account.ts";
import { amend } from "./containers.ts";
import { displacedOn, giveNotice } from "./notices.ts";
import { displaces, outlookOn, overflowOn, slackFrom } from "./room.ts";
import { type Cluster, containersOf, eachContainerOf, type Node } from "./state.ts";
import { isNotAmong, type Priced, possibleActions, price } from "./victims.ts";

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
  const shortBy = (room: Resources): Resources =>
    mapDimensions(node.withheld, ({ of, amount }) => (amount > 0 && of(overflow) > 0 ? -of(room) : 0));
  const { unused, slack } = outlookOn(node, NOTHING, displaced);
  if (isNothing(shortBy(unused))) return;

  const borrowers = containersOf(cluster, node).filter(
    (container) => container.notice === undefined && chargeOf(container).guaranteed === undefined,
  );
  const bySize = price(cluster, borrowers, (container) => possibleActions(cluster, container, NOTHING));
  const byUse = bySize.map((option) => ({ ...option, frees: slackFrom(node, option.container, option.frees) }));
  // A container whose type is being changed cannot be named yet. The node is looked at again when that is done.
  const available = bySize.reduce((sum, { frees, action }) => (action === "stop" ? add(sum, frees) : sum), NOTHING);
  const shortfall = mapDimensions(shortBy(unused), ({ of, amount }) => Math.min(amount, of(available)));
  const plans = [
    planEviction<Priced>(shortfall, bySize, isNotAmong),
    node.forecast && planEviction<Priced>(shortBy(slack), byUse, isNotAmong),
  ];
  const [cheapest = []] = plans.filter((plan) => plan !== undefined).sort((a, b) => compare(priceOf(a), priceOf(b)));
  for (const victim of cheapest) giveNotice(cluster, victim, overflow);
}

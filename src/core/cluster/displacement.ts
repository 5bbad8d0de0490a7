/** Opportunistic work makes way for guaranteed work, which is granted at once and starts when it has gone. */
import { mapDimensions } from "../../protocol/dimensions.ts";
import { add, isNothing, NOTHING, subtract } from "../../protocol/resources.ts";
import { planEviction } from "../eviction/planner.ts";
import { chargeOf } from "./account.ts";
import { amend } from "./containers.ts";
import { giveNotice } from "./notices.ts";
import { displaces, overflowOn } from "./room.ts";
import { type Cluster, containersOf, type Node } from "./state.ts";
import { price } from "./victims.ts";

export function makeWay(cluster: Cluster, node: Node): void {
  if (node.withheld === NOTHING) return;
  // Oldest first, so that a steady flow of new grants cannot keep an early one waiting.
  for (const container of containersOf(cluster, node)) {
    if (container.withheld === undefined || displaces(node, container.withheld, node.withheld)) continue;
    amend(cluster, container, { withheld: undefined });
    cluster.reviews.add(node);
  }
  const borrowers = containersOf(cluster, node).filter(
    (container) => container.notice === undefined && chargeOf(container).guaranteed === undefined,
  );
  const candidates = price(cluster, borrowers);
  const available = candidates.reduce((sum, { frees }) => add(sum, frees), NOTHING);
  const missing = subtract(overflowOn(node), node.displaced);
  // A container whose type is being changed cannot be named yet. The node is looked at again when that is done.
  const shortfall = mapDimensions(node.withheld, ({ of, amount }) =>
    amount > 0 ? Math.min(Math.max(of(missing), 0), of(available)) : 0,
  );
  if (isNothing(shortfall)) return;
  for (const { container } of planEviction(shortfall, candidates) ?? []) giveNotice(cluster, container, shortfall);
}

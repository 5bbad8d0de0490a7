/** Which opportunistic containers wait to be promoted. Those of one ask and size share one bid, however many they are. */
import type { Container } from "../records.ts";
import { markOpened } from "../scheduling/pools.ts";
import { type Ask, type Bid, type Cluster, type Node, newBid, present } from "../state.ts";

/** How the ask's opportunistic containers are promoted. Work that asked to be opportunistic stays so by default. */
export function promotionOf(
  { record: { terms } }: Ask,
  fallback: "in-place" | "never" = terms.execution === "any" ? "in-place" : "never",
): Container["promote"] {
  const promote = terms.promote ?? fallback;
  if (promote === "never") return undefined;
  // A gang's members know one another's addresses.
  return terms.gang ? "in-place" : promote;
}

/** Nothing else is happening to it. */
export function isAtRest({ stop, notice, sent, waiting, withheld, replaces, replacedBy }: Container): boolean {
  return (stop ?? notice ?? sent ?? waiting ?? withheld ?? replaces ?? replacedBy) === undefined;
}

export function listForPromotion(cluster: Cluster, ask: Ask, node: Node, container: Container, sign: 1 | -1): void {
  if (!isAtRest(container)) return;
  const { id, resources, promote } = container;
  const mayRelocate = promote === "relocate";
  const key = JSON.stringify([resources, mayRelocate]);
  ask.promotions ??= new Map();
  const bid = ask.promotions.get(key) ?? {
    ...newBid(ask, "guaranteed", resources),
    promotion: { serial: ++cluster.rounds, mayRelocate, candidates: new Map() },
  };
  const { candidates } = present(bid.promotion);
  const ids: Set<number> = candidates.get(node) ?? new Set();
  ask.promotions.set(key, bid);
  if (sign > 0) {
    // The bid may be blocked, and has not been tried on this node.
    if (!candidates.has(node)) markOpened(cluster, node);
    candidates.set(node, ids.add(id));
  } else if (ids.delete(id) && ids.size === 0) {
    candidates.delete(node);
  }
  cluster.staleBids.add(bid);
}

/** For a bid that has left the line. */
export function forgetPromotion({ ask, need, promotion }: Bid): void {
  ask.promotions?.delete(JSON.stringify([need, promotion?.mayRelocate]));
}

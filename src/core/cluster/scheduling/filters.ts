/** Whether a node can take a bid. Each filter gives its name, so `explain` comes from the real decision. */
import { timesItFits } from "../../../protocol/dimensions.ts";
import { add, fits, isNothing, NOTHING, subtract } from "../../../protocol/resources.ts";
import type { Placement } from "../../../protocol/schemas/asks.ts";
import type { Filter } from "../../../protocol/schemas/explain.ts";
import { demotesOnExpiry, leaseOf, leaseRuleAgainst } from "../leases/terms.ts";
import { chargeOf } from "../ledger/account.ts";
import { placesOnNode, takesPlace } from "../ledger/places.ts";
import { displaces, isReady, roomOn } from "../ledger/room.ts";
import { NODE, referrersOf, tallyOf, valueOn } from "../ledger/tallies.ts";
import { type Ask, askOf, type Bid, type Cluster, containersOf, type Node } from "../state.ts";
import { isMasters, membersOf, wholeOf } from "./bids.ts";
import { TRAITS } from "./pools.ts";
import { roomFor } from "./timeline.ts";

export function canHost(cluster: Cluster, node: Node, bid: Bid): boolean {
  return fits(bid.need, roomFor(cluster, node, bid)) && ruleAgainst(cluster, node, bid) === undefined;
}

/** The first filter that rules the node out, if any does. */
export function filterAgainst(cluster: Cluster, node: Node, bid: Bid): Filter | undefined {
  const { need, execution } = bid;
  const room = roomOn(node, execution);
  const rule = ruleAgainst(cluster, node, bid);
  if (rule !== undefined || fits(need, roomFor(cluster, node, bid))) return rule;
  if (fits(need, add(room, node.held))) return "held";
  if (need.cpuMillis > Math.max(room.cpuMillis, 0)) return "cpu";
  if (need.memoryMiB > Math.max(room.memoryMiB, 0)) return "memory";
  return need.gpus > Math.max(room.gpus, 0) ? "gpus" : "extra";
}

/** The filters other than the node's free room. */
export function ruleAgainst(cluster: Cluster, node: Node, bid: Bid): Filter | undefined {
  const { ask, need, update, promotion } = bid;
  const { name, tenants, labels, capacity } = node.record;
  const { placement } = ask.record.terms;
  if (update !== undefined && update.node !== node) return "nodes";
  if (!isReady(node)) return "not-ready";
  if (update !== undefined || promotion?.candidates.has(node)) return countAgainst(cluster, node, bid);
  if (node.record.isDraining) return "draining";
  if (promotion?.mayRelocate === false) return "nodes";
  if (tenants !== "*" && !tenants.includes(ask.app.record.tenant)) return "tenant";
  for (const key in placement?.labels) if (labels[key] !== placement.labels[key]) return "labels";
  if (placement?.nodes?.length && !placement.nodes.includes(name)) return "nodes";
  if (placement?.avoidNodes?.includes(name)) return "avoidNodes";
  if (!fits(need, capacity)) return "too-small";
  return (
    leaseRuleAgainst(cluster, node, leaseOf(ask), placement) ??
    (placement && relationAgainst(cluster, node, ask, placement)) ??
    (isShunned(cluster, node, ask) ? "apartFrom" : undefined) ??
    (placesBesideOwn(cluster, node, bid) === 0 ? "held" : undefined) ??
    countAgainst(cluster, node, bid)
  );
}

/**
 * Work that outlasts a lease that demotes would be displaced by its application's next container, and displace that one
 * when it ran again, for ever. So for an application's asks with such a lease, the room of that work counts as taken.
 * This gives how many of the bid's containers the node may have on that account.
 */
export function placesBesideOwn(cluster: Cluster, node: Node, bid: Bid): number {
  const { ask, need, execution } = bid;
  if (!demotesOnExpiry(ask) || execution !== "guaranteed" || isMasters(bid)) return Infinity;
  if (ask.app.opportunistic === NOTHING || !displaces(node, wholeOf(bid))) return Infinity;
  const borrowed = containersOf(cluster, node)
    .filter(({ app, lease }) => app === ask.app.record.id && lease === "outlasted")
    .filter((container) => demotesOnExpiry(askOf(cluster, container)))
    .reduce((sum, container) => add(sum, chargeOf(container).opportunistic ?? NOTHING), NOTHING);
  if (isNothing(borrowed)) return Infinity;
  let places = timesItFits(need, subtract(roomOn(node, execution), borrowed));
  // More may fit in measured room.
  while (places < membersOf(bid) && !displaces(node, add(NOTHING, need, places + 1))) places += 1;
  return places;
}

function countAgainst(cluster: Cluster, node: Node, bid: Bid): Filter | undefined {
  const together = (bid.ask.record.terms.gang && bid.promotion?.candidates.get(node)?.size) || 1;
  const isFull = placesOnNode(cluster, node, bid, together) < together && takesPlace(cluster, bid);
  return isFull ? "container-limit" : undefined;
}

function relationAgainst(
  cluster: Cluster,
  node: Node,
  ask: Ask,
  { spread, same, near, apartFrom }: Placement,
): Filter | undefined {
  if (spread !== undefined) {
    const { by = NODE, max = 1 } = spread;
    const value = valueOn(node, by);
    const { live = 0, held = 0 } = tallyOf(cluster, ask, by).get(value ?? "") ?? {};
    if (value === undefined || live + held >= max) return "spread";
  }
  if (same !== undefined) {
    const value = valueOn(node, same);
    if (value === undefined || value !== (settledValue(cluster, ask, same) ?? value)) return "same";
  }
  if (near !== undefined && !countsOn(cluster, node, ask.app.asks.get(near))?.live) return "near";
  if (apartFrom !== undefined && countsOn(cluster, node, ask.app.asks.get(apartFrom)) !== undefined) return "apartFrom";
  return undefined;
}

/** `apartFrom` holds both ways, whichever of the two asks is placed first. */
function isShunned(cluster: Cluster, node: Node, ask: Ask): boolean {
  for (const referrer of referrersOf(ask)) {
    const shuns = referrer.record.terms.placement?.apartFrom === ask.record.name;
    if (shuns && countsOn(cluster, node, referrer) !== undefined) return true;
  }
  return false;
}

function countsOn(cluster: Cluster, node: Node, ask: Ask | undefined): { live: number } | undefined {
  return ask && tallyOf(cluster, ask, NODE).get(node.record.name);
}

/** The value that the ask's first container settled. It holds for good, unless every node that had it is gone. */
export function settledValue(cluster: Cluster, ask: Ask, by: string): string | undefined {
  const { sameValue } = ask.record;
  if (sameValue === undefined || tallyOf(cluster, ask, by).has(sameValue)) return sameValue;
  const members = cluster.pools.get(traitOf(by, sameValue))?.members;
  return members?.values().some(({ record }) => record.state !== "lost") ? sameValue : undefined;
}

export function traitOf(by: string, value: string): string {
  return by === NODE ? TRAITS.named(value) : TRAITS.labelled(by, value);
}

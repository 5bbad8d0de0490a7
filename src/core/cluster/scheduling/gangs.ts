/** A gang is granted whole or not at all, and falls as one. */
import { timesItFits } from "../../../protocol/dimensions.ts";
import { isBlameless } from "../../../protocol/outcomes.ts";
import { add, NOTHING } from "../../../protocol/resources.ts";
import { stop } from "../apps/containers.ts";
import { isLong, isStable, leaseOf } from "../leases/terms.ts";
import { placesOnNode } from "../ledger/places.ts";
import { displaces } from "../ledger/room.ts";
import { NODE, valueOn } from "../ledger/tallies.ts";
import type { Container } from "../records.ts";
import { askOf, type Bid, type Cluster, gangOf, type Node, present } from "../state.ts";
import { membersOf } from "./bids.ts";
import { placesBesideOwn, ruleAgainst } from "./filters.ts";
import { candidatePools } from "./placement.ts";
import { byRoom, hasRoomFor, mostThatFit, ROOMS } from "./pools.ts";
import { roomFor } from "./timeline.ts";

/** A node for each member, if all have room now. The pools must be up to date. */
export function placeGang(cluster: Cluster, bid: Bid): Node[] | undefined {
  const { ask, need, execution, promotion } = bid;
  const members = membersOf(bid);
  if (promotion !== undefined) return promoteTogether(cluster, bid, promotion.candidates);

  const pools = candidatePools(cluster, bid).map((pool) => byRoom(pool, execution));
  if (pools.reduce((sum, tree) => sum + mostThatFit(tree, need), 0) < members) return undefined;

  const { same, spread, preferNodes = [] } = ask.record.terms.placement ?? {};
  const wantsStable = isLong(cluster, ask);
  const [good, lesser]: [Node[], Node[]] = [[], []];
  const seen = new Set<Node>();
  const collect = (node: Node): true | undefined => {
    if (seen.size === seen.add(node).size) return undefined;
    const slots = Math.min(timesItFits(need, roomFor(cluster, node, bid)), members);
    if (slots === 0 || ruleAgainst(cluster, node, bid) !== undefined) return undefined;
    const most = Math.min(slots, placesOn(cluster, node, bid));
    for (let slot = 1; slot <= most; slot++) {
      const isLesser = (wantsStable && !isStable(node)) || displaces(node, add(NOTHING, need, slot));
      (isLesser ? lesser : good).push(node);
    }
    return (good.length >= members && same === undefined && spread === undefined) || undefined;
  };
  for (const name of preferNodes) if (cluster.nodesByName.has(name)) collect(present(cluster.nodesByName.get(name)));
  for (const tree of pools) tree.find((size) => hasRoomFor(size, ROOMS.any, need), collect);
  if (good.length + lesser.length < members) return undefined;
  return groupsOf(bid, [...good, ...lesser], (node) => node)
    .map((group) => takeSlots(bid, group, (node) => node))
    .find((nodes) => nodes !== undefined);
}

/** How many of the bid's containers the node may have by count. */
export function placesOn(cluster: Cluster, node: Node, bid: Bid): number {
  const services = leaseOf(bid.ask) === "forever" ? cluster.config.policy.foreverPerNode - node.foreverCount : Infinity;
  const places = placesOnNode(cluster, node, bid, membersOf(bid));
  return Math.max(Math.min(places, services, placesBesideOwn(cluster, node, bid)), 1);
}

/** Under `same`, the slots of each value; otherwise all of them together. */
export function groupsOf<Slot>({ ask, update }: Bid, slots: Slot[], nodeOf: (slot: Slot) => Node): Slot[][] {
  const same = update === undefined ? ask.record.terms.placement?.same : undefined;
  return same === undefined ? [slots] : [...Map.groupBy(slots, (slot) => valueOn(nodeOf(slot), same)).values()];
}

/** The first slots that `spread` allows together, one for each member, if there are enough. */
export function takeSlots<Slot>(bid: Bid, slots: Slot[], nodeOf: (slot: Slot) => Node): Slot[] | undefined {
  const members = membersOf(bid);
  const { by = NODE, max = 1 } = bid.ask.record.terms.placement?.spread ?? { max: Infinity };
  const counts = new Map<string | undefined, number>();
  const taken: Slot[] = [];
  for (const slot of slots) {
    const value = max === Infinity ? undefined : valueOn(nodeOf(slot), by);
    counts.set(value, (counts.get(value) ?? 0) + 1);
    if ((counts.get(value) ?? 0) <= max && taken.push(slot) === members) return taken;
  }
  return undefined;
}

/** All or none: the displacement of one member that was left opportunistic would stop those that are guaranteed. */
function promoteTogether(cluster: Cluster, bid: Bid, candidates: Map<Node, Set<number>>): Node[] | undefined {
  const nodes: Node[] = [];
  for (const [node, { size }] of candidates) {
    if (ruleAgainst(cluster, node, bid) !== undefined || timesItFits(bid.need, roomFor(cluster, node, bid)) < size)
      return undefined;
    nodes.push(...Array<Node>(size).fill(node));
  }
  return nodes.length === membersOf(bid) ? nodes : undefined;
}

/** To be called for each container that has finished. */
export function bringDownGang(cluster: Cluster, finished: Container): void {
  const collapse = askOf(cluster, finished).record.gang?.collapse;
  if (collapse === undefined || collapse.outcome !== finished.outcome) return;
  const reason = isBlameless(collapse.outcome) ? collapse.outcome.reason : "cancelled";
  const message = `index ${finished.index} of its gang ended: ${collapse.outcome.message}`.slice(0, 1000);
  for (const member of gangOf(cluster, finished)) stop(cluster, member, { reason, message });
}

/** Which node a bid goes to: of those that pass the filters, a preferred one, and else the best fit. */
import { timesItFits } from "../../../protocol/dimensions.ts";
import { LIMITS } from "../../../protocol/limits.ts";
import type { Execution } from "../../../protocol/schemas/common.ts";
import { compare, type Vector } from "../../structures/fit-tree.ts";
import { isLong, isStable } from "../leases/terms.ts";
import { displaces, roomOn } from "../ledger/room.ts";
import { NODE, tallyOf, valueOn } from "../ledger/tallies.ts";
import { type Bid, type Cluster, type Node, type Pool, present } from "../state.ts";
import { isMasters, waiting } from "./bids.ts";
import { canHost, settledValue, traitOf } from "./filters.ts";
import { byRoom, hasRoomFor, ROOMS, TRAITS, tightness } from "./pools.ts";

/**
 * The pools must be up to date. A blocked bid is only tried on nodes that have opened since, as no other can take it.
 * Searches for one bid that pass the same `round` skip the nodes that it has already refused.
 */
export function bestNode(cluster: Cluster, bid: Bid, round = -1, except?: Node): Node | undefined {
  const { ask, need, execution, update } = bid;
  if (update !== undefined) return canHost(cluster, update.node, bid) ? update.node : undefined;
  const inPlace = bid.promotion && nodeToPromoteOn(cluster, bid, bid.promotion.candidates);
  if (inPlace !== undefined || bid.promotion?.mayRelocate === false) return inPlace;
  const { preferNodes, same } = ask.record.terms.placement ?? {};
  for (const preferred of preferNodes ?? []) {
    const node = cluster.nodesByName.get(preferred);
    if (node !== undefined && node !== except && canHost(cluster, node, bid)) return node;
  }
  const trees =
    bid.blocked === undefined
      ? candidatePools(cluster, bid).map((pool) => byRoom(pool, execution))
      : [cluster.opened[execution]];
  const search = (room: number, suits?: (node: Node) => boolean, inRound = -1): Node | undefined => {
    const admits = (size: Vector): boolean => hasRoomFor(size, ROOMS.any, need) && hasRoomFor(size, room, need);
    const pick = (node: Node): Node | undefined =>
      node !== except && suits?.(node) !== false && canHost(cluster, node, bid) ? node : undefined;
    return trees.reduce<Node | undefined>(
      (best, tree) => tighter(best, tree.find(admits, pick, inRound), execution),
      undefined,
    );
  };
  const node = search(ROOMS.any, undefined, round);
  if (node === undefined) return undefined;
  let suits: ((candidate: Node) => boolean) | undefined;
  if (!isStable(node) && (isMasters(bid) || isLong(cluster, ask))) suits = isStable;
  if (same !== undefined && settledValue(cluster, ask, same) === undefined) {
    const value = valueWithRoom(cluster, bid, same);
    suits = (candidate): boolean => valueOn(candidate, same) === value;
  }
  if (suits === undefined && !displaces(node, need)) return node;
  return search(ROOMS.undisturbed, suits) ?? (suits && search(ROOMS.any, suits)) ?? node;
}

/** Goes through whichever is shorter: the nodes that have a container to promote, or those that have gained room. */
function nodeToPromoteOn(cluster: Cluster, bid: Bid, candidates: Map<Node, Set<number>>): Node | undefined {
  const opened = cluster.opened.guaranteed;
  const nodes = bid.blocked !== undefined && opened.size < candidates.size ? opened.items() : candidates.keys();
  const passedOver: Node[] = [];
  const found = Iterator.from(nodes).find(
    (node) => candidates.has(node) && (canHost(cluster, node, bid) || !passedOver.push(node)),
  );
  // Those without room go to the back, or each of many promotions in a row would go through them again.
  for (const node of found === undefined ? [] : passedOver) {
    const ids = present(candidates.get(node));
    candidates.delete(node);
    candidates.set(node, ids);
  }
  return found;
}

function tighter(a: Node | undefined, b: Node | undefined, execution: Execution): Node | undefined {
  if (a === undefined || b === undefined) return a ?? b;
  return compare(tightness(b, roomOn(b, execution)), tightness(a, roomOn(a, execution))) < 0 ? b : a;
}

/** The first container under `same` decides for all, so it goes where all fit most tightly, or else where most do. */
function valueWithRoom(cluster: Cluster, bid: Bid, by: string): string | undefined {
  const { ask, execution } = bid;
  const { resources, terms } = ask.record;
  const wanted = Math.min(waiting(ask), terms.maxRunning ?? Infinity);
  const { spread } = terms.placement ?? {};
  const perNode = spread !== undefined && (spread.by ?? NODE) === NODE ? (spread.max ?? 1) : LIMITS.containersPerNode;
  const slots = new Map<string | undefined, number>();
  for (const node of candidateNodes(cluster, bid)) {
    if (!canHost(cluster, node, bid)) continue;
    const fitting = Math.min(perNode, timesItFits(resources, roomOn(node, execution)));
    slots.set(valueOn(node, by), (slots.get(valueOn(node, by)) ?? 0) + fitting);
  }
  const bySlots = [...slots].sort(([, a], [, b]) => a - b);
  return (bySlots.find(([, fitting]) => fitting >= wanted) ?? bySlots.at(-1))?.[0];
}

/** Every node that could pass the filters, and some that cannot. */
export function candidateNodes(cluster: Cluster, bid: Bid): IteratorObject<Node> {
  return Iterator.from(candidatePools(cluster, bid)).flatMap(({ members }) => members);
}

export function candidatePools(cluster: Cluster, bid: Bid): Pool[] {
  const { ask, update } = bid;
  const { near, same } = (update === undefined && ask.record.terms.placement) || {};
  const choices = fixedRequirements(bid);
  const settled = same && settledValue(cluster, ask, same);
  if (same !== undefined && settled !== undefined) choices.push([traitOf(same, settled)]);
  const target = near === undefined ? undefined : ask.app.asks.get(near);
  if (target !== undefined) choices.push(Array.from(tallyOf(cluster, target, NODE).keys(), TRAITS.named));
  return poolsOf(cluster, narrowest(cluster, choices));
}

/** The traits of which a node must have one to be of use to the bid. Nothing if most nodes could be. */
export function awaitedTraits(cluster: Cluster, bid: Bid): string[] | undefined {
  // A container may be promoted where it is, whatever its ask requires by now.
  if (bid.promotion !== undefined) return undefined;
  const traits = narrowest(cluster, fixedRequirements(bid));
  return traits[0] === TRAITS.serves("*") && cluster.pools.has(traits[0]) ? undefined : traits;
}

/** A node must have one trait from each of these lists. */
function fixedRequirements({ ask: { app, record }, need, update }: Bid): string[][] {
  if (update !== undefined) return [[TRAITS.named(update.node.record.name)]];
  const { labels, nodes } = record.terms.placement ?? {};
  const requirements = [[TRAITS.serves("*"), TRAITS.serves(app.record.tenant)]];
  if (nodes?.length) requirements.push([...new Set(nodes)].map(TRAITS.named));
  for (const [key, value] of Object.entries(labels ?? {})) requirements.push([TRAITS.labelled(key, value)]);
  if (need.gpus > 0) requirements.push([TRAITS.hasGpus]);
  for (const extra in need.extra) requirements.push([TRAITS.has(extra)]);
  return requirements;
}

/** Searching the nodes that meet the rarest requirement is enough. A later one wins a tie, as it says more. */
function narrowest(cluster: Cluster, requirements: string[][]): string[] {
  const members = (traits: string[]): number =>
    poolsOf(cluster, traits).reduce((sum, pool) => sum + pool.members.size, 0);
  return requirements.reduce((best, traits) => (members(traits) <= members(best) ? traits : best));
}

function poolsOf({ pools }: Cluster, traits: string[]): Pool[] {
  return traits.map((trait) => pools.get(trait)).filter((pool) => pool !== undefined);
}

/** Which node an ask's next container goes to: of those that pass the filters, a preferred one, and else the best fit. */
import { dimensionsOf } from "../../protocol/dimensions.ts";
import { MASTER_ASK } from "../../protocol/ids.ts";
import { LIMITS } from "../../protocol/limits.ts";
import { compare, type FitTree } from "../structures/fit-tree.ts";
import { canHost, settledValue, traitOf } from "./filters.ts";
import { waiting } from "./line.ts";
import { byRoom, hasRoomFor, roomOn, TRAITS, tightness } from "./pools.ts";
import type { Ask, Cluster, Node, Pool } from "./state.ts";
import { NODE, tallyOf, valueOn } from "./tallies.ts";

/**
 * The pools must be up to date. A blocked ask is only tried on nodes that have opened since, as no other can take it.
 * Searches for one ask that pass the same `round` skip the nodes that it has already refused.
 */
export function bestNode(cluster: Cluster, ask: Ask, round = -1): Node | undefined {
  const { name, terms, resources } = ask.record;
  const { preferNodes = [], same } = terms.placement ?? {};
  for (const preferred of preferNodes) {
    const node = cluster.nodesByName.get(preferred);
    if (node !== undefined && canHost(cluster, node, ask)) return node;
  }
  const trees = ask.blocked === undefined ? candidatePools(cluster, ask).map(byRoom) : [cluster.opened];
  const search = (suits: (node: Node) => boolean, inRound = -1): Node | undefined => {
    const first = (tree: FitTree<Node>): Node | undefined =>
      tree.find(
        (size) => hasRoomFor(size, resources),
        (node) => (suits(node) && canHost(cluster, node, ask) ? node : undefined),
        inRound,
      );
    return trees.reduce<Node | undefined>((best, tree) => tighter(best, first(tree)), undefined);
  };
  const node = search(() => true, round);
  if (node === undefined) return undefined;
  if (name === MASTER_ASK && node.record.transient) return search(({ record }) => !record.transient) ?? node;
  if (same === undefined || settledValue(cluster, ask, same) !== undefined) return node;
  const value = valueWithRoom(cluster, ask, same);
  return search((candidate) => valueOn(candidate, same) === value) ?? node;
}

function tighter(a: Node | undefined, b: Node | undefined): Node | undefined {
  return a === undefined || (b !== undefined && compare(tightness(b), tightness(a)) < 0) ? b : a;
}

/** The first container under `same` decides for all, so it goes where all fit most tightly, or else where most do. */
function valueWithRoom(cluster: Cluster, ask: Ask, by: string): string | undefined {
  const { resources, terms } = ask.record;
  const wanted = Math.min(waiting(ask), terms.maxRunning ?? Infinity);
  const needs = dimensionsOf(resources).filter(({ amount }) => amount > 0);
  const { spread } = terms.placement ?? {};
  const perNode = spread !== undefined && (spread.by ?? NODE) === NODE ? (spread.max ?? 1) : LIMITS.containersPerNode;
  const slots = new Map<string | undefined, number>();
  for (const node of candidateNodes(cluster, ask)) {
    if (!canHost(cluster, node, ask)) continue;
    const fitting = Math.min(perNode, ...needs.map(({ of, amount }) => Math.floor(of(roomOn(node)) / amount)));
    slots.set(valueOn(node, by), (slots.get(valueOn(node, by)) ?? 0) + fitting);
  }
  const bySlots = [...slots].sort(([, a], [, b]) => a - b);
  return (bySlots.find(([, fitting]) => fitting >= wanted) ?? bySlots.at(-1))?.[0];
}

/** Every node that could pass the filters, and some that cannot. */
export function candidateNodes(cluster: Cluster, ask: Ask): IteratorObject<Node> {
  return Iterator.from(candidatePools(cluster, ask)).flatMap(({ members }) => members);
}

function candidatePools(cluster: Cluster, ask: Ask): Pool[] {
  const { near, same } = ask.record.terms.placement ?? {};
  const choices = fixedRequirements(ask);
  const settled = same && settledValue(cluster, ask, same);
  if (same !== undefined && settled !== undefined) choices.push([traitOf(same, settled)]);
  const target = near === undefined ? undefined : ask.app.asks.get(near);
  if (target !== undefined) choices.push(Array.from(tallyOf(cluster, target, NODE).keys(), TRAITS.named));
  return poolsOf(cluster, narrowest(cluster, choices));
}

/** The traits of which a node must have one to be of use to the ask. Nothing if most nodes could be. */
export function awaitedTraits(cluster: Cluster, ask: Ask): string[] | undefined {
  const traits = narrowest(cluster, fixedRequirements(ask));
  return traits[0] === TRAITS.serves("*") && cluster.pools.has(traits[0]) ? undefined : traits;
}

/** A node must have one trait from each of these lists. */
function fixedRequirements({ app, record: { resources, terms } }: Ask): string[][] {
  const { labels, nodes } = terms.placement ?? {};
  const requirements = [[TRAITS.serves("*"), TRAITS.serves(app.record.tenant)]];
  if (nodes?.length) requirements.push([...new Set(nodes)].map(TRAITS.named));
  for (const [key, value] of Object.entries(labels ?? {})) requirements.push([TRAITS.labelled(key, value)]);
  for (const extra in resources.extra) requirements.push([TRAITS.has(extra)]);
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

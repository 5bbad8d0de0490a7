/** Which node an ask's next container goes to. */
import { fits } from "../../protocol/resources.ts";
import { compare, type Vector } from "../structures/fit-tree.ts";
import { byRoom, hasRoomFor, roomOn, TRAITS, takesWork } from "./pools.ts";
import { type Ask, type Cluster, type Node, type Pool, present } from "./state.ts";

export function canHost(node: Node, ask: Ask): boolean {
  const { tenants } = node.record;
  return (
    takesWork(node) &&
    (tenants === "*" || tenants.includes(ask.app.record.tenant)) &&
    fits(ask.record.resources, roomOn(node))
  );
}

/** The tightest node that can host it. The pools must be up to date. */
export function bestNode(cluster: Cluster, ask: Ask): Node | undefined {
  const { cpuMillis, memoryMiB, gpus } = ask.record.resources;
  let best: { node: Node; rank: Vector } | undefined;
  for (const tree of narrowestPools(cluster, ask).map(byRoom)) {
    const node = tree.find(
      (size) => hasRoomFor(size, cpuMillis, memoryMiB, gpus),
      (candidate) => (canHost(candidate, ask) ? candidate : undefined),
    );
    if (node === undefined) continue;
    const rank = present(tree.rankOf(node));
    if (best === undefined || compare(rank, best.rank) < 0) best = { node, rank };
  }
  return best?.node;
}

/** Each requirement is met by the members of a few pools. Searching those of the rarest one is enough. */
function narrowestPools(cluster: Cluster, { app, record }: Ask): Pool[] {
  const requirements = [
    [TRAITS.serves("*"), TRAITS.serves(app.record.tenant)],
    ...Object.keys(record.resources.extra ?? {}).map((name) => [TRAITS.has(name)]),
  ];
  const members = (pools: Pool[]): number => pools.reduce((sum, pool) => sum + pool.members.size, 0);
  return requirements
    .map((traits) => traits.flatMap((trait) => cluster.pools.get(trait) ?? []))
    .reduce((narrowest, pools) => (members(pools) < members(narrowest) ? pools : narrowest));
}

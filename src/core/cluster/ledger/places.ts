/** The limits on the count of live containers, in the cluster and on a node, and each tenant's part of them. */
import { LIMITS } from "../../../protocol/limits.ts";
import type { Execution } from "../../../protocol/schemas/common.ts";
import type { Tenants } from "../../../protocol/schemas/nodes.ts";
import { Census, roomUnder } from "../../structures/census.ts";
import type { Container } from "../records.ts";
import { appOf, type Bid, type Cluster, type Node, type PerExecution, present } from "../state.ts";

/** Whether this tenant has to leave room for another. The tenant `default` counts only if the configuration names it. */
export function hasNeighbours({ root, config }: Cluster, tenant: string | undefined, served: Tenants = "*"): boolean {
  const names = served === "*" ? root.children.keys() : served.values();
  return names.some((name) => name !== tenant && Object.hasOwn(config.tenants, name));
}

/** A new container takes a place, and so does one that is promoted. */
export function takesPlace({ containers }: Cluster, { update, execution }: Bid): boolean {
  return (
    update === undefined || (execution === "guaranteed" && containers.get(update.container)?.execution !== execution)
  );
}

/** How many of `wanted` more containers the tenant may have in the cluster. */
export function placesInCluster(cluster: Cluster, tenant: string, execution: Execution, wanted = 1): number {
  const limit = LIMITS.liveContainers;
  if (cluster.containers.size + wanted <= limit * LIMITS.tenantsPart) return wanted;
  const census = censusOf(cluster, cluster)[execution];
  return Math.min(wanted, census.roomFor(tenant, limit, hasNeighbours(cluster, tenant)));
}

/** How many of `wanted` more containers the bid may have on the node, where each hold keeps a place. */
export function placesOnNode(cluster: Cluster, node: Node, { ask, execution }: Bid, wanted = 1): number {
  const limit = LIMITS.containersPerNode;
  if (node.containers.size + node.holds.size + wanted <= limit * LIMITS.tenantsPart) return wanted;
  const { tenant } = ask.app.record;
  const census = censusOf(cluster, node)[execution];
  const held = [...node.holds].filter(({ bid }) => bid.ask.app.record.tenant === tenant).length;
  const isShared = hasNeighbours(cluster, tenant, node.record.tenants);
  return Math.min(wanted, roomUnder(limit, census.total + node.holds.size, census.of(tenant) + held, isShared));
}

/** Counted once when a limit first comes near, and kept up to date from then on. */
function censusOf(cluster: Cluster, holder: Cluster | Node): PerExecution<Census> {
  holder.census ??= takeCensus(cluster, holder);
  return holder.census;
}

export function takeCensus(cluster: Cluster, holder: Cluster | Node): PerExecution<Census> {
  const census = { guaranteed: new Census(), opportunistic: new Census() };
  for (const id of holder.containers.keys()) {
    const container = present(cluster.containers.get(id));
    countIn(census, appOf(cluster, container).record.tenant, container, 1);
  }
  return census;
}

/**
 * Every container is in the way of an opportunistic one, but only those that are guaranteed, or are about to be, are in
 * the way of a guaranteed one.
 */
export function countIn(census: PerExecution<Census>, tenant: string, container: Container, sign: 1 | -1): void {
  census.opportunistic.add(tenant, sign);
  if (container.execution === "guaranteed" || container.sent?.execution === "guaranteed")
    census.guaranteed.add(tenant, sign);
}

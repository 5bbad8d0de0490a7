/** Opportunistic work moves up when it can: to a guarantee where it is, or to a new container elsewhere. */
import { annotate, grant, stop } from "../apps/containers.ts";
import { requeues } from "../apps/reruns.ts";
import type { Container } from "../records.ts";
import { refile } from "../scheduling/bids.ts";
import { bestNode } from "../scheduling/placement.ts";
import { refreshPools } from "../scheduling/pools.ts";
import { askOf, type Bid, type Cluster, type Node, newBid, nodeOf, present } from "../state.ts";
import { isAtRest } from "./promotable.ts";
import { admitUpdate } from "./updates.ts";

/** The bid has guaranteed room on the node. */
export function promoteOne(cluster: Cluster, bid: Bid, node: Node): void {
  const { candidates } = present(bid.promotion);
  const here = candidates.get(node);
  if (here === undefined) {
    // A move loses what the container has done, so it is the newest on some node that moves.
    const [ids = []] = candidates.values();
    relocate(
      cluster,
      bid,
      node,
      present(cluster.containers.get(Math.max(...ids))),
      "it was given a guaranteed container on another node",
    );
    return;
  }
  // The oldest has the most to lose.
  const container = present(cluster.containers.get(Math.min(...here)));
  const waiting = { id: ++cluster.serials.update, cause: "promotion", execution: "guaranteed" } as const;
  admitUpdate(cluster, annotate(cluster, container, { waiting }));
}

/** The agent says that the container gets next to no CPU. If another node can lend it room, it starts again there. */
export function rescue(cluster: Cluster, container: Container | undefined): void {
  if (container?.execution !== "opportunistic" || !isAtRest(container)) return;
  const ask = askOf(cluster, container);
  if (ask.record.launch === undefined || ask.record.terms.gang || !requeues(ask)) return;
  // A queue whose limit was lowered is granted nothing until it is back under that, not even in exchange.
  const isOverLimit = ask.app.queue.lineage.some(({ max, opportunistic, converting }) =>
    max.opportunistic.some(({ of, amount }) => of(opportunistic) + of(converting) > amount),
  );
  if (isOverLimit) return;
  const bid = newBid(ask, "opportunistic", container.resources);
  refreshPools(cluster);
  const node = bestNode(cluster, bid, undefined, nodeOf(cluster, container));
  if (node === undefined) return;
  relocate(cluster, bid, node, container, "it was starved of CPU, and was given room on another node");
  refile(cluster, ask);
}

/** The replacement is granted first, and reaches its node only when the old container has exited. */
function relocate(cluster: Cluster, bid: Bid, node: Node, container: Container, message: string): void {
  const { id } = grant(cluster, bid, node, container);
  stop(cluster, annotate(cluster, container, { replacedBy: id }), { reason: "relocated", message });
  // If the old one had not started, its room is free already.
  cluster.isRoundOver = true;
}

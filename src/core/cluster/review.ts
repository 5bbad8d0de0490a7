/** Looks after holds: drops those that have lost their point, and grants those whose room has come free. */
import { MASTER_ASK } from "../../protocol/ids.ts";
import { LIMITS } from "../../protocol/limits.ts";
import { add, fits, subtract } from "../../protocol/resources.ts";
import { awaitsMaster } from "./admission.ts";
import { wakeClaimant } from "./claimants.ts";
import { ruleAgainst } from "./filters.ts";
import { stillStands } from "./grounds.ts";
import { dropHold, roomToCome, useToCome } from "./holds.ts";
import { refile, refreshLines, wantedNow } from "./line.ts";
import { award } from "./pass.ts";
import { isReady } from "./pools.ts";
import { type Cluster, type Hold, type Node, nodeOf, present } from "./state.ts";

/** The nodes whose holds or notices may be affected by what has changed. */
export function takeReviews(cluster: Cluster): Set<Node> {
  const nodes = new Set(cluster.reviews);
  if (cluster.reviewsAll) {
    for (const { node } of cluster.holds) nodes.add(node);
    for (const id of cluster.noticed) nodes.add(nodeOf(cluster, present(cluster.containers.get(id))));
  }
  cluster.reviews.clear();
  cluster.reviewsAll = false;
  return nodes;
}

export function reviewHolds(cluster: Cluster, nodes: Iterable<Node>): void {
  if (cluster.holds.size === 0) return;
  // Fair shares are judged from the lines.
  refreshLines(cluster);
  const holds = [...nodes].flatMap((node) => [...node.holds]).sort((a, b) => a.record.id - b.record.id);
  for (const hold of holds.toReversed()) {
    if (!cluster.holds.has(hold) || hasPoint(cluster, hold)) continue;
    dropHold(cluster, hold);
    wakeClaimant(cluster, hold.ask);
  }
  for (const hold of holds) if (cluster.holds.has(hold) && isRipe(cluster, hold)) redeem(cluster, hold);
}

/** It is still deserved, and those with a notice will free enough for it. */
function hasPoint(cluster: Cluster, { record: { resources, grounds }, ask, node }: Hold): boolean {
  return (
    isReady(node) &&
    (ask.record.name === MASTER_ASK || !awaitsMaster(ask.app)) &&
    fits(resources, add(roomToCome(node), resources)) &&
    grounds.every((ground) => stillStands(cluster, ground, resources)) &&
    ask.app.queue.lineage.every((queue) =>
      queue.max.every(({ of, amount }) => of(resources) === 0 || of(useToCome(queue)) <= amount),
    )
  );
}

/** Other holds do not count here: each is covered by room to come, so it does not matter which is granted first. */
function isRipe(cluster: Cluster, { record: { resources }, ask, node }: Hold): boolean {
  return (
    wantedNow(ask) > 0 &&
    cluster.containers.size < LIMITS.liveContainers &&
    fits(resources, subtract(node.record.capacity, node.guaranteed)) &&
    ask.app.queue.lineage.every(({ max, guaranteed }) =>
      max.every(({ of, amount }) => of(resources) === 0 || of(guaranteed) + of(resources) <= amount),
    )
  );
}

function redeem(cluster: Cluster, hold: Hold): void {
  const { ask, node } = hold;
  dropHold(cluster, hold);
  // What it was to be `near` may have gone meanwhile.
  if (ruleAgainst(cluster, node, ask) === undefined) award(cluster, ask, node);
  else wakeClaimant(cluster, ask);
  cluster.changes.put("ask", ask.record.id, ask.record);
  refile(cluster, ask);
}

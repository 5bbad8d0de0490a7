/** Looks after holds: drops those that have lost their point, and grants those whose room has come free. */

import { LIMITS } from "../../protocol/limits.ts";
import { add, fits, type Resources, subtract } from "../../protocol/resources.ts";
import { awaitsMaster, isAtContainerLimit } from "./admission.ts";
import { wantedBy } from "./bids.ts";
import { wakeClaimant } from "./claimants.ts";
import { noteLoss } from "./feuds.ts";
import { ruleAgainst } from "./filters.ts";
import { stillStands } from "./grounds.ts";
import { dropHold, roomToCome, useToCome } from "./holds.ts";
import { refreshLines } from "./line.ts";
import { afterAwards, award } from "./pass.ts";
import { isReady } from "./room.ts";
import { type Bid, type Cluster, type Hold, type Node, nodeOf, present, type Queue } from "./state.ts";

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
    noteLoss(cluster, hold.bid.ask);
    wakeClaimant(cluster, hold.bid);
  }
  for (const hold of holds) if (cluster.holds.has(hold) && isRipe(cluster, hold)) redeem(cluster, hold);
}

/** It is still deserved, and those with a notice will free enough for it. */
function hasPoint(cluster: Cluster, { record: { resources, grounds }, bid, node }: Hold): boolean {
  return (
    isReady(node) &&
    !awaitsMaster(bid) &&
    fits(resources, add(roomToCome(node), resources)) &&
    grounds.every((ground) => stillStands(cluster, ground, bid)) &&
    isUnderMax(bid, useToCome)
  );
}

/** Other holds do not count here: each is covered by room to come, so it does not matter which is granted first. */
function isRipe(cluster: Cluster, { record: { resources }, bid, node }: Hold): boolean {
  return (
    wantedBy(bid) > 0 &&
    !isAtContainerLimit(cluster, "guaranteed", LIMITS.liveContainers) &&
    (bid.update !== undefined || !isAtContainerLimit(node, "guaranteed", LIMITS.containersPerNode)) &&
    fits(resources, subtract(node.record.capacity, node.guaranteed)) &&
    isUnderMax(bid, ({ guaranteed }) => add(guaranteed, resources))
  );
}

function isUnderMax({ ask, need }: Bid, useOf: (queue: Queue) => Resources): boolean {
  return ask.app.queue.lineage.every((queue) =>
    queue.max.guaranteed.every(({ of, amount }) => of(need) === 0 || of(useOf(queue)) <= amount),
  );
}

function redeem(cluster: Cluster, hold: Hold): void {
  const { bid, node } = hold;
  dropHold(cluster, hold);
  // What it was to be `near` may have gone meanwhile.
  if ((ruleAgainst(cluster, node, bid) ?? "container-limit") === "container-limit") award(cluster, bid, node);
  else wakeClaimant(cluster, bid);
  afterAwards(cluster, bid);
}

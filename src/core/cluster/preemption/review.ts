/** Looks after holds: drops those that have lost their point, and grants those whose room has come free. */
import { add, fits, NOTHING, type Resources, subtract } from "../../../protocol/resources.ts";
import { placesInCluster } from "../ledger/places.ts";
import { isReady } from "../ledger/room.ts";
import { awaitsMaster } from "../scheduling/admission.ts";
import { afterAwards, award } from "../scheduling/award.ts";
import { membersOf, wantedBy } from "../scheduling/bids.ts";
import { ruleAgainst } from "../scheduling/filters.ts";
import { refreshLines } from "../scheduling/line.ts";
import { type Bid, type Cluster, type Hold, type Node, nodeOf, present, type Queue } from "../state.ts";
import { wakeClaimant } from "./claimants.ts";
import { noteLoss } from "./feuds.ts";
import { stillStands } from "./grounds.ts";
import { dropHold, keepHolds, roomToCome, useToCome } from "./holds.ts";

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
    if (membersOf(hold.bid) > 1) keepHolds(cluster, hold.bid, 0);
    noteLoss(cluster, hold.bid.ask);
    wakeClaimant(cluster, hold.bid);
  }
  const waitingGangs = new Set<Bid>();
  for (const hold of holds) {
    if (!cluster.holds.has(hold) || waitingGangs.has(hold.bid)) continue;
    const together = membersOf(hold.bid) > 1 ? [...(hold.bid.holds ?? [])] : [hold];
    if (areRipe(cluster, hold.bid, together)) redeem(cluster, hold.bid, together);
    else if (together.length > 1) waitingGangs.add(hold.bid);
  }
}

/** It is still deserved, and those with a notice will free enough for it. */
function hasPoint(cluster: Cluster, { record: { resources, grounds }, bid, node }: Hold): boolean {
  return (
    isReady(node) &&
    (bid.update !== undefined || !node.record.isDraining) &&
    (membersOf(bid) === 1 || bid.holds?.size === membersOf(bid)) &&
    !awaitsMaster(bid) &&
    fits(resources, add(roomToCome(node), resources)) &&
    grounds.every((ground) => stillStands(cluster, ground, bid)) &&
    isUnderMax(bid, useToCome)
  );
}

/** Other holds do not count here: each is covered by room to come, so it does not matter which is granted first. */
function areRipe(cluster: Cluster, bid: Bid, holds: Hold[]): boolean {
  const hasRoom = ([node, { length }]: [Node, Hold[]]): boolean =>
    fits(add(NOTHING, bid.need, length), subtract(node.record.capacity, node.guaranteed));
  return (
    wantedBy(bid) > 0 &&
    placesInCluster(cluster, bid.ask.app.record.tenant, "guaranteed", holds.length) === holds.length &&
    Map.groupBy(holds, ({ node }) => node)
      .entries()
      .every(hasRoom) &&
    isUnderMax(bid, ({ guaranteed }) => add(guaranteed, bid.need, holds.length))
  );
}

function isUnderMax({ ask, need }: Bid, useOf: (queue: Queue) => Resources): boolean {
  return ask.app.queue.lineage.every((queue) =>
    queue.max.guaranteed.every(({ of, amount }) => of(need) === 0 || of(useOf(queue)) <= amount),
  );
}

function redeem(cluster: Cluster, bid: Bid, holds: Hold[]): void {
  const nodes = holds.map(({ node }) => node);
  for (const hold of holds) dropHold(cluster, hold);
  // What it was to be `near` may have gone meanwhile.
  if (nodes.every((node) => (ruleAgainst(cluster, node, bid) ?? "container-limit") === "container-limit")) {
    award(cluster, bid, nodes);
    afterAwards(cluster, bid);
  } else {
    noteLoss(cluster, bid.ask);
    wakeClaimant(cluster, bid);
  }
}

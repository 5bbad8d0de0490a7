/** Who holds what. Every total changes here and nowhere else. */
import { MASTER_ASK } from "../../../protocol/ids.ts";
import { add, isNothing, NOTHING, type Resources } from "../../../protocol/resources.ts";
import type { Container } from "../records.ts";
import { markOpened, unblock } from "../scheduling/pools.ts";
import type { App, Ask, Cluster, Hold, Node, Queue } from "../state.ts";
import { listForPromotion } from "../updates/promotable.ts";
import { type Account, COLUMNS, countsAsOpportunistic, entriesOf } from "./account.ts";
import { countIn } from "./places.ts";
import { deadlineOf, withIdle } from "./room.ts";
import { recount } from "./tallies.ts";

export function charge(cluster: Cluster, ask: Ask, node: Node, container: Container): void {
  cluster.containers.set(container.id, container);
  node.containers.add(container.id);
  ask.app.containers.add(container.id);
  ask.live += 1;
  postContainer(cluster, ask, node, container, 1);
  recount(cluster, ask, node, "live", 1);
  if (container.withheld !== undefined) cluster.reviews.add(node);
  cluster.staleNodes.add(node);
}

export function refund(cluster: Cluster, ask: Ask, node: Node, container: Container): void {
  cluster.containers.delete(container.id);
  node.containers.delete(container.id);
  ask.app.containers.delete(container.id);
  ask.live -= 1;
  postContainer(cluster, ask, node, container, -1);
  recount(cluster, ask, node, "live", -1);
  onFreed(cluster, ask, node);
}

/** For a change of a live container that may change what it is charged. */
export function repost(cluster: Cluster, ask: Ask, node: Node, from: Container, to: Container): void {
  postContainer(cluster, ask, node, from, -1);
  postContainer(cluster, ask, node, to, 1);
  const isSameCharge =
    from.resources === to.resources &&
    from.execution === to.execution &&
    from.sent === to.sent &&
    from.renewal === to.renewal &&
    from.lease === to.lease;
  if (!isSameCharge) onFreed(cluster, ask, node);
}

export function chargeHold(cluster: Cluster, hold: Hold): void {
  const { bid, node } = hold;
  bid.holds ??= new Set();
  for (const holds of [cluster.holds, node.holds, bid.holds]) holds.add(hold);
  postHold(cluster, hold, 1);
  cluster.staleNodes.add(node);
}

export function refundHold(cluster: Cluster, hold: Hold): void {
  const { bid, node } = hold;
  for (const holds of [cluster.holds, node.holds, bid.holds]) holds?.delete(hold);
  postHold(cluster, hold, -1);
  onFreed(cluster, bid.ask, node);
  if (bid.ask.app.queue.lineage.some(({ max }) => max.guaranteed.length > 0)) cluster.reviewsAll = true;
}

/** For a new application, or one whose queue was replaced by a new configuration. */
export function joinQueue(app: App, leaf: Queue): void {
  app.queue = leaf;
  leaf.apps.add(app);
  for (const queue of leaf.lineage) for (const column of COLUMNS) move(queue, column, app[column], 1);
}

function postContainer(cluster: Cluster, ask: Ask, node: Node, container: Container, sign: 1 | -1): void {
  const entries = entriesOf(container);
  for (const column in entries) {
    post(cluster, ask, node, column as keyof Account, entries[column as keyof Account] as Resources, sign);
  }
  if (countsAsOpportunistic(container)) {
    node.opportunisticCount += sign;
    cluster.opportunisticCount += sign;
  }
  if (node.census !== undefined) countIn(node.census, ask.app.record.tenant, container, sign);
  if (cluster.census !== undefined) countIn(cluster.census, ask.app.record.tenant, container, sign);
  if (container.lease === "forever" || container.renewal?.term === "forever" || container.sent?.term === "forever")
    node.foreverCount += sign;
  if (node.forecast !== undefined) node.idle = withIdle(node, container, sign);
  if (container.promote !== undefined) listForPromotion(cluster, ask, node, container, sign);
  // A gang is promoted together, so a change to any member may be what the rest were waiting for.
  if (ask.promotions !== undefined && ask.record.terms.gang)
    for (const bid of ask.promotions.values()) unblock(cluster, bid);
  if (container.notice !== undefined) cluster.noticed[sign > 0 ? "add" : "delete"](container.id);
}

function postHold(cluster: Cluster, { bid: { ask, update }, node, record }: Hold, sign: 1 | -1): void {
  post(cluster, ask, node, "held", record.resources, sign);
  if (ask.record.name === MASTER_ASK) post(cluster, ask, node, "masters", record.resources, sign);
  if (update === undefined) recount(cluster, ask, node, "held", sign);
}

function post(
  cluster: Cluster,
  { app }: Ask,
  node: Node,
  column: keyof Account,
  resources: Resources,
  sign: 1 | -1,
): void {
  move(node, column, resources, sign);
  move(app, column, resources, sign);
  for (const queue of app.queue.lineage) move(queue, column, resources, sign);
  node.timeline = undefined;
  cluster.areBookingsStale = true;
  cluster.staleApps.add(app);
}

/** An empty column is always `NOTHING` itself, so that the common case is one comparison. */
function move(account: Account, column: keyof Account, resources: Resources, sign: 1 | -1): void {
  const total = add(account[column], resources, sign);
  account[column] = isNothing(total) ? NOTHING : total;
}

function onFreed(cluster: Cluster, { app }: Ask, node: Node): void {
  markOpened(cluster, node);
  if (node.holds.size > 0 || node.leaving !== NOTHING || node.withheld !== NOTHING || node.displaced !== NOTHING)
    cluster.reviews.add(node);
  if (deadlineOf(node) !== undefined) cluster.reviews.add(node);
  if (cluster.holds.size === 0) return;
  if (app.queue.lineage.some(({ max, held }) => max.guaranteed.length > 0 && held !== NOTHING))
    cluster.reviewsAll = true;
}

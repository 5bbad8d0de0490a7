/**
 * Being first in line is not enough for large work. Under `fair` order newcomers lead by share, and under a queue's `max`
 * small work takes the headroom as it comes free. So once in each `holdPatience`, the large bid that has gone longest
 * without a grant is protected wherever it stands. One at a time is too few to upset the shares.
 */
import { fits } from "../../../protocol/resources.ts";
import type { Bid, Cluster, Node, Queue } from "../state.ts";
import { limitOn } from "./admission.ts";
import { book, isBookable } from "./backfill.ts";
import { wantedBy, wholeOf } from "./bids.ts";
import { ruleAgainst } from "./filters.ts";
import { compareBids } from "./line.ts";
import { favouredBid, outranksForGood, patienceOf } from "./precedence.ts";

const LOOK_EVERY_MS = 10_000;
/** Kept headroom may wait for work that never ends. So it is kept for a bounded time, and then not for longer. */
const MOST_PATIENCES = 16;
const REST_PER_KEPT = 4;

/** `bid` is about to be served on the node. True if another has been protected, so that it must be placed again. */
export function protectOverdue(cluster: Cluster, bid: Bid, node: Node): boolean {
  const { now, settings, config } = cluster;
  if (now < cluster.agingLookAt || now < (settings.agedAt ?? -Infinity) + config.policy.holdPatience) return false;
  cluster.agingLookAt = now + LOOK_EVERY_MS;
  const taken = wholeOf(bid);
  const overdue = cluster.apps
    .values()
    .flatMap(({ lines }) => lines.guaranteed.ordered())
    .filter((other) => now - passedOverSince(other) >= config.policy.holdPatience)
    .filter((other) => !fits(wholeOf(other), taken) && isPassedOver(cluster, other, bid, node))
    .reduce<Bid | undefined>((a, b) => (a === undefined || passedOverSince(b) < passedOverSince(a) ? b : a), undefined);
  if (overdue === undefined) return false;
  if (limitOn(cluster, overdue) !== undefined) keepHeadroom(cluster, overdue);
  else if (!book(cluster, overdue)) return false;
  settings.agedAt = now;
  cluster.changes.put("settings", "", settings);
  return true;
}

function passedOverSince({ ask: { record } }: Bid): number {
  return record.restsUntil ?? record.servedAt;
}

function isPassedOver(cluster: Cluster, other: Bid, by: Bid, node: Node): boolean {
  if (other === by || outranksForGood(by, other)) return false;
  const limit = limitOn(cluster, other);
  // One that stands ahead will be first in time, and book then.
  if (limit === undefined)
    return (
      other.blocked !== undefined &&
      compareBids(other, by) > 0 &&
      !cluster.bookings.has(other) &&
      isBookable(cluster, other, node)
    );
  const sharesLimit = (queue: Queue): boolean => by.ask.app.queue.lineage.includes(queue);
  return (
    limit.kind === "queue-max" &&
    sharesLimit(limit.queue) &&
    other === other.ask.bids[0] &&
    wantedBy(other) > 0 &&
    favouredBid(cluster) === undefined &&
    cluster.nodes.values().some((candidate) => ruleAgainst(cluster, candidate, other) === undefined)
  );
}

function keepHeadroom(cluster: Cluster, { ask }: Bid): void {
  const { record } = ask;
  const keptMs = Math.min(patienceOf(cluster, ask), MOST_PATIENCES * cluster.config.policy.holdPatience);
  cluster.settings.favoured = { app: record.app, ask: record.name, until: cluster.now + keptMs };
  record.stalls = (record.stalls ?? 0) + 1;
  record.restsUntil = cluster.now + keptMs * (1 + REST_PER_KEPT);
  cluster.changes.put("ask", record.id, record);
  watchFavoured(cluster);
}

export function watchFavoured(cluster: Cluster): void {
  const { favoured } = cluster.settings;
  if (favoured !== undefined) cluster.timers.set("favoured", favoured.until, () => endFavour(cluster));
}

export function endFavour(cluster: Cluster): void {
  cluster.settings.favoured = undefined;
  cluster.changes.put("settings", "", cluster.settings);
  cluster.timers.delete("favoured");
  cluster.owesPass = true;
  cluster.isRoundOver = true;
}

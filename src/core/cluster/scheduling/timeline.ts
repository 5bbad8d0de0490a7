/** When a node's guaranteed room comes free, going by leases, and what a booking on it leaves for other bids. */
import { dominantShare, timesItFits } from "../../../protocol/dimensions.ts";
import { add, atLeastNothing, fits, NOTHING, type Resources, smaller, subtract } from "../../../protocol/resources.ts";
import { latestEndOf, leaseOf } from "../leases/terms.ts";
import { chargeOf } from "../ledger/account.ts";
import { roomOn } from "../ledger/room.ts";
import type { Container } from "../records.ts";
import { type Bid, type Booking, type Cluster, containersOf, type Node, present, type Timeline } from "../state.ts";
import { isMasters } from "./bids.ts";
import { hasPriorityOver } from "./precedence.ts";

/** Times from here on are not times: the room waits for work that has no lease. The less of it, the lower the number. */
export const UNKNOWN = 2 ** 50;
const UNKNOWN_STEPS = 1_000_000;

export function timelineOf(cluster: Cluster, node: Node): Timeline {
  const { lingeringUpTo = 0 } = node.record;
  node.timeline ??= {
    ends: containersOf(cluster, node)
      .filter(({ id, lease }) => typeof lease === "object" || (lease !== "forever" && id > lingeringUpTo))
      .map((container) => ({
        at: latestEndOf(container),
        container: container.id,
        size: chargeOf(container).guaranteed ?? NOTHING,
      }))
      .sort((a, b) => (a.at === b.at ? 0 : a.at - b.at)),
  };
  return node.timeline;
}

/** When the node could take the first, the second and up to the `most`th of the bid's containers; 0 is now. It never waits for `forever`. */
export function slotTimes(cluster: Cluster, node: Node, { need, update }: Bid, most: number): number[] {
  const times: number[] = [];
  const free = roomOn(node, "guaranteed");
  let room = free;
  const addSlots = (at: number): void => {
    for (const count = Math.min(timesItFits(need, room), most); times.length < count; ) {
      const missing = atLeastNothing(subtract(add(NOTHING, need, times.length + 1), free));
      times.push(
        at < Infinity ? at : UNKNOWN + Math.round(UNKNOWN_STEPS * dominantShare(missing, node.record.capacity)),
      );
    }
  };
  addSlots(0);
  for (const { at, container, size } of timelineOf(cluster, node).ends) {
    if (times.length === most) break;
    if (container === update?.container) continue;
    room = add(room, size);
    addSlots(at);
  }
  return times;
}

/** The room that the bid may take now. Booked room is open to opportunistic work, and to work whose lease ends in time. */
export function roomFor(cluster: Cluster, node: Node, bid: Bid): Resources {
  const room = roomOn(node, bid.execution);
  const { booking } = node;
  if (booking === undefined || booking.bid === bid || bid.execution === "opportunistic") return room;
  if (hasPriorityOver(bid, booking.bid) && !isMasters(booking.bid)) return room;
  const { at } = booking.record;
  return at < UNKNOWN && endOfBid(cluster, node, bid) <= at ? room : smaller(room, roomBeside(cluster, node, booking));
}

/** Whether the booking on the container's node counts on its room, and would have to wait if it stayed until `endsAt`. */
export function wouldDelayBooking(cluster: Cluster, node: Node, container: Container, endsAt: number): boolean {
  const { booking } = node;
  const { guaranteed } = chargeOf(container);
  if (booking === undefined || guaranteed === undefined || booking.bid.update?.container === container.id) return false;
  const { at } = booking.record;
  // A booking whose time is unknown waits for leases all the same, and may have no end of work that is made `forever`.
  const isCountedOn =
    at < UNKNOWN
      ? latestEndOf(container) <= at && endsAt > at
      : endsAt === Infinity || latestEndOf(container) < Infinity;
  return isCountedOn && !fits(guaranteed, roomBeside(cluster, node, booking));
}

/** What will be free at the booking's time, besides what it needs. */
function roomBeside(cluster: Cluster, node: Node, { bid, places, record: { at } }: Booking): Resources {
  let room = add(roomOn(node, "guaranteed"), bid.need, -present(places.get(node)));
  for (const end of at < UNKNOWN ? timelineOf(cluster, node).ends : []) {
    if (end.at > at) break;
    room = add(room, end.size);
  }
  return room;
}

function endOfBid({ now, containers }: Cluster, node: Node, { ask, update, promotion }: Bid): number {
  const existing = update === undefined ? promotion?.candidates.get(node) : [update.container];
  if (existing !== undefined)
    return Math.max(...Array.from(existing, (id) => latestEndOf(present(containers.get(id)))));
  const lease = leaseOf(ask);
  return typeof lease === "object" ? now + lease.durationMs : Infinity;
}

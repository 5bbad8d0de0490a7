/**
 * Holds and backfill. The first bid in line that does not fit books the room that it needs where it can start soonest,
 * and bids behind it may use that room only if they will be gone in time.
 *
 * A booking is made only when it matters: when a bid is about to take room that one ahead of it could have used. So
 * work that is all of one size never pays for any of this.
 */
import type { Vector } from "../../structures/fit-tree.ts";
import { leaseOf } from "../leases/terms.ts";
import type { BookingRecord } from "../records.ts";
import { type App, type Bid, type Booking, type Cluster, type Node, present, type Queue } from "../state.ts";
import { limitOn } from "./admission.ts";
import { membersOf, wantedBy } from "./bids.ts";
import { ruleAgainst } from "./filters.ts";
import { groupsOf, placesOn, takeSlots } from "./gangs.ts";
import { compareBids, fitsAt, KINDS } from "./line.ts";
import { candidateNodes } from "./placement.ts";
import { markOpened } from "./pools.ts";
import { outranksForGood, patienceOf } from "./precedence.ts";
import { slotTimes, timelineOf, UNKNOWN } from "./timeline.ts";

/** Each booking idles some room. Bids that cannot use one another's nodes need one each. */
const MAX_BOOKINGS = 8;
/** A booking chooses among this many nodes besides its own, and on a larger cluster sees others each time. */
const NODES_CONSIDERED = 256;
const UNBOOKABLE_MS = 10_000;

interface Slot {
  readonly node: Node;
  readonly at: number;
}

const nodeOf = ({ node }: Slot): Node => node;

/** `bid` is about to be served on the node. True if one ahead of it has booked first, so that it must be placed again. */
export function bookAhead(cluster: Cluster, bid: Bid, node: Node): boolean {
  if (cluster.blockedCounts.guaranteed <= (bid.blocked === undefined ? 0 : 1)) return false;
  const first = firstBlocked(cluster, cluster.root, node);
  if (first === undefined || first === bid || cluster.bookings.has(first) || compareBids(first, bid) > 0) return false;
  for (const other of cluster.bookings.keys()) if (outranksForGood(first, other)) dropBooking(cluster, other);
  book(cluster, first);
  return true;
}

/** False if there is nowhere that it could wait. */
export function book(cluster: Cluster, bid: Bid): boolean {
  const booking = newBooking(bid, {
    id: ++cluster.serials.hold,
    ask: bid.ask.record.id,
    container: bid.update?.container,
    at: Infinity,
    places: [],
    progressAt: cluster.now,
  });
  const slots = cluster.bookings.size < MAX_BOOKINGS ? chooseSlots(cluster, booking) : undefined;
  if (slots === undefined) bid.unbookableUntil = cluster.now + UNBOOKABLE_MS;
  else moveBooking(cluster, booking, slots);
  return slots !== undefined;
}

/** The first bid in line that found no room, and that could use this node if it had more. */
function firstBlocked(cluster: Cluster, queue: Queue, node: Node): Bid | undefined {
  const { capacity } = node.record;
  const nodeTags = node.pools.reduce((tags, { trait }) => tags | (cluster.traitTags.get(trait) ?? 0), 0);
  const admits = (size: Vector, tags: number): boolean =>
    fitsAt(size, KINDS.blockedAnywhere, capacity) ||
    ((tags & nodeTags) !== 0 && fitsAt(size, KINDS.blockedOnTags, capacity));
  const pick = (bid: Bid): Bid | undefined => (isBookable(cluster, bid, node) ? bid : undefined);
  const descend = (item: Queue | App): Bid | undefined =>
    "record" in item ? item.lines.guaranteed.find(admits, pick) : item.lines.guaranteed.find(admits, descend);
  return queue.lines.guaranteed.find(admits, descend);
}

export function isBookable(cluster: Cluster, bid: Bid, node: Node): boolean {
  return bid.unbookableUntil <= cluster.now && mayBook(cluster, bid) && ruleAgainst(cluster, node, bid) === undefined;
}

function mayBook(cluster: Cluster, bid: Bid): boolean {
  return bid.promotion === undefined && wantedBy(bid) > 0 && !bid.holds?.size && limitOn(cluster, bid) === undefined;
}

/** Drops the bookings that have lost their point, and moves the rest to wherever is soonest now. */
export function reviseBookings(cluster: Cluster): void {
  for (const [bid, booking] of cluster.bookings) {
    if (!mayBook(cluster, bid)) {
      dropBooking(cluster, bid);
      continue;
    }
    if (!cluster.areBookingsStale) continue;
    if (stallsAt(cluster, booking) <= cluster.now) giveUpOnLingerers(cluster, booking);
    const slots = chooseSlots(cluster, booking);
    if (slots === undefined) dropBooking(cluster, bid);
    else moveBooking(cluster, booking, slots);
  }
  cluster.areBookingsStale = false;
}

function stallsAt(cluster: Cluster, { bid, record: { at, progressAt } }: Booking): number {
  return at < UNKNOWN ? Infinity : progressAt + patienceOf(cluster, bid.ask);
}

function watchStall(cluster: Cluster, booking: Booking): void {
  const [key, at] = [`booking ${booking.record.id}`, stallsAt(cluster, booking)];
  if (at === Infinity) cluster.timers.delete(key);
  else
    cluster.timers.set(key, at, () => {
      cluster.areBookingsStale = true;
      cluster.owesPass = true;
    });
}

/** Work without a lease may never end. Once it has outlasted a booking, it counts as a service: nothing waits for it. */
function giveUpOnLingerers(cluster: Cluster, booking: Booking): void {
  const { bid, places } = booking;
  for (const [node, count] of places) {
    if (!cluster.nodes.has(node.record.id) || (slotTimes(cluster, node, bid, count).at(-1) ?? 0) < UNKNOWN) continue;
    node.record.lingeringUpTo = cluster.serials.container;
    node.timeline = undefined;
    cluster.changes.put("node", node.record.id, node.record);
  }
  const { record } = bid.ask;
  record.stalls = (record.stalls ?? 0) + 1;
  cluster.changes.put("ask", record.id, record);
  booking.record = { ...booking.record, at: Infinity };
}

/** When the bid could start, going by leases, if nothing overtook it. */
export function earliestStart(cluster: Cluster, bid: Bid): number | undefined {
  const booked = cluster.bookings.get(bid)?.record.at;
  const slots =
    booked === undefined
      ? chooseSlots(cluster, newBooking(bid, { id: 0, ask: 0, at: Infinity, places: [], progressAt: 0 }))
      : undefined;
  const at = booked ?? (slots === undefined ? Infinity : latest(slots));
  return at < UNKNOWN ? Math.max(at, cluster.now) : undefined;
}

function chooseSlots(cluster: Cluster, booking: Booking): Slot[] | undefined {
  const { bid, places } = booking;
  const slots = slotsInView(cluster, booking).sort(
    (a, b) => a.at - b.at || Number(places.has(b.node)) - Number(places.has(a.node)),
  );
  const choices = groupsOf(bid, slots, nodeOf).flatMap((group) => {
    const soonest = takeSlots(bid, group, nodeOf);
    if (soonest === undefined) return [];
    const at = latest(soonest);
    // Of those that are free by then it keeps the last to be, which leaves the early ones for other work.
    const inTime = at < UNKNOWN ? group.filter((slot) => slot.at <= at).sort((a, b) => b.at - a.at) : soonest;
    return [takeSlots(bid, inTime, nodeOf) ?? soonest];
  });
  return choices.sort((a, b) => latest(a) - latest(b))[0];
}

function slotsInView(cluster: Cluster, booking: Booking): Slot[] {
  const { bid, places, known } = booking;
  const members = membersOf(bid);
  const lease = bid.update === undefined ? leaseOf(bid.ask) : undefined;
  const leaseMs = typeof lease === "object" ? lease.durationMs : 0;
  const slots: Slot[] = [];
  const seen = new Set<Node>();
  let usable = 0;
  const consider = (node: Node): void => {
    if (
      seen.size === seen.add(node).size ||
      (node.booking ?? booking) !== booking ||
      ruleAgainst(cluster, node, bid) !== undefined
    )
      return;
    const timeline = timelineOf(cluster, node);
    if (known.get(node)?.timeline !== timeline)
      known.set(node, {
        timeline,
        times: slotTimes(cluster, node, bid, Math.min(members, placesOn(cluster, node, bid))),
      });
    const { times } = present(known.get(node));
    const lastStartAt = (node.record.endsAt ?? Infinity) - leaseMs;
    for (const at of times) if (at >= UNKNOWN || at <= lastStartAt) slots.push({ node, at });
    if (times.length > 0) usable += 1;
  };
  for (const node of [...places.keys(), ...cluster.opened.guaranteed.items()]) consider(node);
  const enough = usable + NODES_CONSIDERED;
  for (let restarts = booking.unseen === undefined ? 1 : 0; usable < enough || slots.length < members; ) {
    booking.unseen ??= candidateNodes(cluster, bid);
    const { done, value: node } = booking.unseen.next();
    if (!done) consider(node);
    else booking.unseen = undefined;
    if (done && restarts++ > 0) break;
  }
  return slots;
}

function moveBooking(cluster: Cluster, booking: Booking, slots: Slot[]): void {
  const { record, places: before } = booking;
  const places = new Map(Array.from(Map.groupBy(slots, nodeOf), ([node, { length }]) => [node, length]));
  const at = latest(slots);
  if (
    at === record.at &&
    places.size === before.size &&
    places.entries().every(([node, count]) => before.get(node) === count)
  )
    return;
  for (const [node, count] of before) {
    node.booking = undefined;
    if (at > record.at || count > (places.get(node) ?? 0) || record.at >= UNKNOWN) reopen(cluster, node);
  }
  for (const node of places.keys()) node.booking = booking;
  const progressAt = at < record.at || record.at < UNKNOWN ? cluster.now : record.progressAt;
  booking.places = places;
  booking.record = {
    ...record,
    at,
    progressAt,
    places: Array.from(places, ([{ record: node }, count]) => [node.id, count]),
  };
  cluster.bookings.set(booking.bid, booking);
  cluster.changes.put("booking", record.id, booking.record);
  watchStall(cluster, booking);
}

export function dropBooking(cluster: Cluster, bid: Bid): void {
  const booking = cluster.bookings.get(bid);
  if (booking === undefined) return;
  for (const node of booking.places.keys()) {
    node.booking = undefined;
    reopen(cluster, node);
  }
  cluster.bookings.delete(bid);
  cluster.timers.delete(`booking ${booking.record.id}`);
  cluster.changes.put("booking", booking.record.id, null);
}

/** For one that is loaded. Its bid may have ended in a step whose pass ran out before it got to the booking. */
export function trackBooking(cluster: Cluster, record: BookingRecord, bid: Bid | undefined): void {
  if (bid === undefined) {
    cluster.changes.put("booking", record.id, null);
    return;
  }
  const booking = newBooking(bid, record);
  for (const [id, count] of record.places) {
    const node = cluster.nodes.get(id);
    if (node === undefined) continue;
    booking.places.set(node, count);
    node.booking = booking;
  }
  cluster.bookings.set(bid, booking);
  watchStall(cluster, booking);
}

function newBooking(bid: Bid, record: BookingRecord): Booking {
  return { record, bid, places: new Map(), known: new Map(), unseen: undefined };
}

function reopen(cluster: Cluster, node: Node): void {
  if (cluster.nodes.has(node.record.id)) markOpened(cluster, node);
  cluster.isRoundOver = true;
}

function latest(slots: Slot[]): number {
  return slots.reduce((most, { at }) => Math.max(most, at), 0);
}

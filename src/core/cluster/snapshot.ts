/** Between a cluster in memory and its records. Loading decides nothing: it only rebuilds totals, indexes and timers. */
import { trackApp } from "./apps/apps.ts";
import { trackAsk } from "./apps/asks.ts";
import { heartbeatSlackMs } from "./apps/attempts.ts";
import { trackContainer } from "./apps/containers.ts";
import { rerunKey, rerunsOf, trackRerun } from "./apps/reruns.ts";
import type { Write } from "./changes.ts";
import { leafOf, watchAll } from "./configure.ts";
import { chargeHold } from "./ledger/ledger.ts";
import { trackForecast } from "./ledger/lending.ts";
import { deadlineOf } from "./ledger/room.ts";
import { trackNode } from "./nodes/nodes.ts";
import { watchAudit } from "./nodes/wanted.ts";
import { watchNotice } from "./preemption/notices.ts";
import type { BookingRecord, HoldRecord, Settings, Snapshot } from "./records.ts";
import { watchFavoured } from "./scheduling/aging.ts";
import { trackBooking } from "./scheduling/backfill.ts";
import { refreshLines } from "./scheduling/line.ts";
import { DEFAULT } from "./scheduling/queue-tree.ts";
import { type Ask, askOf, type Bid, Cluster, nodeOf, present } from "./state.ts";
import { trackUpdate } from "./updates/updates.ts";

export function restore({ serials, records, containers }: Snapshot, now: number): Cluster {
  const cluster = new Cluster(records.settings.get("") ?? firstSettings(), serials);
  cluster.now = now;
  for (const token of records.token.values()) cluster.tokens.set(token.id, token);
  for (const record of records.node.values()) trackNode(cluster, record);
  for (const record of records.forecast.values())
    trackForecast(cluster, present(cluster.nodes.get(record.node)), record);
  for (const { node } of records.departure.values()) {
    cluster.departures.add(node);
    cluster.undelivered.add(node);
  }
  for (const record of records.app.values()) {
    trackApp(cluster, record, present(leafOf(cluster.root, record)), record.heardAt + heartbeatSlackMs(cluster));
  }
  const asks = new Map<number, Ask>();
  for (const record of records.ask.values()) {
    asks.set(record.id, trackAsk(cluster, present(cluster.apps.get(record.app)), record));
  }
  // Listings and start timeouts rely on the order of the grants, and a commit groups them by application.
  for (const container of [...containers.values()].sort((a, b) => a.id - b.id)) {
    trackContainer(cluster, askOf(cluster, container), nodeOf(cluster, container), container);
    watchNotice(cluster, container);
    trackUpdate(cluster, container);
  }
  for (const rerun of records.rerun.values()) trackRerun(cluster, present(asks.get(rerun.ask)), rerun);
  const bidOf = ({ ask, container }: HoldRecord | BookingRecord): Bid | undefined =>
    container === undefined ? asks.get(ask)?.bids[0] : cluster.updateBids.get(container);
  for (const record of [...records.hold.values()].sort((a, b) => a.id - b.id))
    chargeHold(cluster, { record, bid: present(bidOf(record)), node: present(cluster.nodes.get(record.node)) });
  for (const record of records.booking.values()) trackBooking(cluster, record, bidOf(record));
  for (const node of cluster.nodes.values()) if (deadlineOf(node) !== undefined) cluster.reviews.add(node);
  for (const { queue, since } of records.starvation.values()) cluster.starvedSince.set(queue, since);
  cluster.reviewsAll = true;
  watchAll(cluster);
  // Fair shares are judged from the lines, and a review may come before the first pass.
  refreshLines(cluster);
  watchAudit(cluster);
  watchFavoured(cluster);
  return cluster;
}

/** Every record but the containers. */
export function* allWrites(cluster: Cluster): Generator<Write, undefined> {
  yield ["settings", "", cluster.settings];
  for (const token of cluster.tokens.values()) yield ["token", token.id, token];
  for (const { record } of cluster.nodes.values()) yield ["node", record.id, record];
  for (const { forecast } of cluster.nodes.values())
    if (forecast !== undefined) yield ["forecast", forecast.record.node, forecast.record];
  for (const node of cluster.departures) yield ["departure", node, { node }];
  for (const { record } of cluster.holds) yield ["hold", record.id, record];
  for (const { record } of cluster.bookings.values()) yield ["booking", record.id, record];
  for (const [queue, since] of cluster.starvedSince) yield ["starvation", queue, { queue, since }];
  for (const app of cluster.apps.values()) {
    yield ["app", app.record.id, app.record];
    for (const ask of app.asks.values()) {
      yield ["ask", ask.record.id, ask.record];
      for (const rerun of rerunsOf(ask)) yield ["rerun", rerunKey(rerun), rerun];
    }
  }
}

function firstSettings(): Settings {
  return {
    name: "",
    config: { tenants: { [DEFAULT]: {} } },
    configVersion: 0,
    configuredAfter: 0,
    graceUntil: 0,
    audit: { at: 0, after: "" },
  };
}

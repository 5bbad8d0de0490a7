/** Gives a bid its room, whether that was found in a pass or held for it. */
import { markRunning } from "../apps/apps.ts";
import { onMasterGranted } from "../apps/attempts.ts";
import { grant } from "../apps/containers.ts";
import { type Bid, type Cluster, type Node, present } from "../state.ts";
import { promoteOne } from "../updates/promotion.ts";
import { admitUpdate } from "../updates/updates.ts";
import { endFavour } from "./aging.ts";
import { dropBooking } from "./backfill.ts";
import { isMasters, refile } from "./bids.ts";
import { favouredBid } from "./precedence.ts";

/** `nodes` has one entry for each container that it gets. The caller calls `afterAwards` once it has given all it will. */
export function award(cluster: Cluster, bid: Bid, nodes: readonly Node[]): void {
  const { ask, update, promotion } = bid;
  dropBooking(cluster, bid);
  if (favouredBid(cluster) === bid) endFavour(cluster);
  if (update !== undefined) {
    admitUpdate(cluster, present(cluster.containers.get(update.container)));
    // It may also have given some room up, for bids that this pass has already refused.
    cluster.isRoundOver = true;
  } else if (promotion !== undefined) {
    for (const node of nodes) promoteOne(cluster, bid, node);
  } else {
    const granted = nodes.map((node) => grant(cluster, bid, node));
    if (ask.record.terms.gang)
      ask.record.gang = { peers: granted.sort((a, b) => a.index - b.index).map(({ host }) => host.address) };
    if (isMasters(bid)) onMasterGranted(cluster, ask.app, present(granted[0]));
    markRunning(cluster, ask.app);
  }
}

export function afterAwards(cluster: Cluster, { ask, update, promotion }: Bid): void {
  const { record } = ask;
  record.servedAt = cluster.now;
  record.restsUntil = undefined;
  record.stalls = undefined;
  cluster.changes.put("ask", record.id, record);
  if (update !== undefined) return;
  if (record.waitingSince !== undefined && promotion === undefined) record.waitingSince = cluster.now;
  refile(cluster, ask);
}

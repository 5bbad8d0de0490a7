/** What a bid for which room is kept may expect of others, and for how long. */
import type { Ask, Bid, Cluster } from "../state.ts";
import { isMasters } from "./bids.ts";
import { compareBids } from "./line.ts";

/** Kept room is never kept from work of a higher priority. */
export function hasPriorityOver({ ask }: Bid, { ask: other }: Bid): boolean {
  if (ask.app === other.app) return (ask.record.terms.priority ?? 0) > (other.record.terms.priority ?? 0);
  return ask.app.queue === other.app.queue && ask.app.record.priority > other.app.record.priority;
}

/** Shares change with every grant, so kept room does not pass to whoever leads by share: neither might ever start. */
export function outranksForGood(bid: Bid, other: Bid): boolean {
  const [app, otherApp] = [bid.ask.app, other.ask.app];
  if (app.queue !== otherApp.queue || isMasters(other)) return false;
  return app.queue.order === "fair" && app !== otherApp ? hasPriorityOver(bid, other) : compareBids(bid, other) < 0;
}

/** It doubles with each wait that came to nothing, so in the end it outlasts any work that does end. */
export function patienceOf({ config }: Cluster, { record }: Ask): number {
  return config.policy.holdPatience * 2 ** (record.stalls ?? 0);
}

/** The bid for which headroom is kept under its queues' `max`. */
export function favouredBid({ settings: { favoured }, apps }: Cluster): Bid | undefined {
  const bid = favoured && apps.get(favoured.app)?.asks.get(favoured.ask)?.bids[0];
  return bid?.isCounted ? bid : undefined;
}

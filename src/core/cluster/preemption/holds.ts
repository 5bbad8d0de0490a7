/** A hold keeps room on a node for a bid. Nothing else is granted that room, and it survives a restart. */
import { add, type Resources } from "../../../protocol/resources.ts";
import { chargeHold, refundHold } from "../ledger/ledger.ts";
import { roomOn } from "../ledger/room.ts";
import type { Ground } from "../records.ts";
import type { Bid, Cluster, Hold, Node, Queue } from "../state.ts";

export function placeHold(cluster: Cluster, bid: Bid, node: Node, grounds: readonly Ground[]): void {
  const { ask, need, update } = bid;
  const record = {
    id: ++cluster.serials.hold,
    ask: ask.record.id,
    container: update?.container,
    node: node.record.id,
    resources: need,
    grounds,
  };
  cluster.changes.put("hold", record.id, record);
  chargeHold(cluster, { record, bid, node });
  cluster.reviews.add(node);
}

export function dropHold(cluster: Cluster, hold: Hold): void {
  cluster.changes.put("hold", hold.record.id, null);
  refundHold(cluster, hold);
}

/** Drops the newest of the bid's holds until it has no more than this. */
export function keepHolds(cluster: Cluster, { holds }: Bid, most: number): void {
  if (holds === undefined || holds.size <= most) return;
  for (const hold of [...holds].slice(most)) dropHold(cluster, hold);
}

/** What will be free once those with a notice have gone and the holds have been granted. */
export function roomToCome(node: Node): Resources {
  return add(roomOn(node, "guaranteed"), node.leaving);
}

/** What the queue will have then. */
export function useToCome({ guaranteed, held, leaving }: Queue): Resources {
  return add(add(guaranteed, held), leaving, -1);
}

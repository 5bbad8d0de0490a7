/** A hold keeps room on a node for one container of an ask. Nothing else is granted that room, and it survives a restart. */
import { add, type Resources } from "../../protocol/resources.ts";
import { chargeHold, refundHold } from "./ledger.ts";
import { roomOn } from "./pools.ts";
import type { Ground } from "./records.ts";
import type { Ask, Cluster, Hold, Node, Queue } from "./state.ts";

export function placeHold(cluster: Cluster, ask: Ask, node: Node, grounds: readonly Ground[]): void {
  const record = {
    id: ++cluster.serials.hold,
    ask: ask.record.id,
    node: node.record.id,
    resources: ask.record.resources,
    grounds,
  };
  cluster.changes.put("hold", record.id, record);
  chargeHold(cluster, { record, ask, node });
  cluster.reviews.add(node);
}

export function dropHold(cluster: Cluster, hold: Hold): void {
  cluster.changes.put("hold", hold.record.id, null);
  refundHold(cluster, hold);
}

/** Drops the newest of the ask's holds until it has no more than this. */
export function keepHolds(cluster: Cluster, { holds }: Ask, most: number): void {
  if (holds === undefined || holds.size <= most) return;
  for (const hold of [...holds].slice(most)) dropHold(cluster, hold);
}

/** What will be free once those with a notice have gone and the holds have been granted. */
export function roomToCome(node: Node): Resources {
  return add(roomOn(node), node.leaving);
}

/** What the queue will have then. */
export function useToCome({ guaranteed, held, leaving }: Queue): Resources {
  return add(add(guaranteed, held), leaving, -1);
}

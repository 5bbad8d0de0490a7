/** A node's free room. It is worked out each time, never kept as a second counter that could drift from the first. */
import { dimensionsOf, mapDimensions } from "../../protocol/dimensions.ts";
import { add, NOTHING, type Resources, subtract } from "../../protocol/resources.ts";
import type { Execution } from "../../protocol/schemas/common.ts";
import type { Node } from "./state.ts";

export function isReady({ record }: Node): boolean {
  return record.state === "ready" && !record.hasStrays;
}

/** Guaranteed work takes no notice of opportunistic work, which has to make way. It can be less than nothing. */
export function roomOn(node: Node, execution: Execution): Resources {
  const room = execution === "guaranteed" ? subtract(node.record.capacity, node.guaranteed) : unusedRoom(node);
  return node.held === NOTHING ? room : subtract(room, node.held);
}

function unusedRoom({ record, guaranteed, opportunistic }: Node): Resources {
  return subtract(subtract(record.capacity, guaranteed), opportunistic);
}

/** How much of its opportunistic work would have to go, if the node had `more` guaranteed work. */
export function overflowOn(node: Node, more = NOTHING): Resources {
  const room = subtract(unusedRoom(node), more);
  return mapDimensions(node.opportunistic, ({ of, amount }) => Math.min(Math.max(-of(room), 0), amount));
}

/** Whether opportunistic work is in the way of `need`. `later` is guaranteed work that is charged but comes after it. */
export function displaces(node: Node, need: Resources, later = NOTHING): boolean {
  if (node.opportunistic === NOTHING) return false;
  const overflow = overflowOn(node, add(need, later, -1));
  return dimensionsOf(need).some(({ of, amount }) => amount > 0 && of(overflow) > 0);
}

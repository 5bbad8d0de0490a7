/** A node's free room. It is worked out each time, never kept as a second counter that could drift from the first. */
import { dimensionsOf, mapDimensions } from "../../../protocol/dimensions.ts";
import { add, NOTHING, type Resources, subtract } from "../../../protocol/resources.ts";
import type { Execution, Usage } from "../../../protocol/schemas/common.ts";
import type { NodeState } from "../../../protocol/schemas/nodes.ts";
import type { Container } from "../records.ts";
import type { Node } from "../state.ts";
import { reliefOf, sizeOf } from "./account.ts";

export function isReady({ record }: Node): boolean {
  return record.state === "ready" && !record.hasStrays && record.fault === undefined;
}

/** Of a shrink or a drain, whichever comes first. */
export function deadlineOf({ record: { fitBy, emptyBy } }: Node): number | undefined {
  return fitBy === undefined ? emptyBy : Math.min(fitBy, emptyBy ?? Infinity);
}

export function nodeStateOf({ record: { state, isDraining }, containers }: Node): NodeState {
  if (state === "lost" || !isDraining) return state;
  // A machine that was drained to be switched off is drained, not unreachable.
  if (containers.size === 0) return "drained";
  return state === "ready" ? "draining" : state;
}

/** Guaranteed work takes no notice of opportunistic work, which has to make way. It can be less than nothing. */
export function roomOn(node: Node, execution: Execution): Resources {
  const room = execution === "guaranteed" ? subtract(node.record.capacity, node.guaranteed) : lendableOn(node);
  return node.held === NOTHING ? room : subtract(room, node.held);
}

/** Capacity that nobody holds. */
function unusedOn({ record, guaranteed, opportunistic }: Node): Resources {
  return subtract(subtract(record.capacity, guaranteed), opportunistic);
}

/** That, or else measured room: threshold × capacity − predicted use, within `maxRatio`. GPUs and extras are never lent twice. */
function lendableOn(node: Node): Resources {
  const { capacity, cautiousUntil } = node.record;
  const unused = unusedOn(node);
  if (node.forecast === undefined && cautiousUntil === undefined) return unused;
  const predicted = predictedUse(node) ?? subtract(capacity, unused);
  const measured = (key: keyof Usage, { threshold, maxRatio }: { threshold: number; maxRatio: number }): number =>
    Math.floor(Math.min(threshold * capacity[key] - predicted[key], (maxRatio - 1) * capacity[key] + unused[key]));
  const measuredMiB = measured("memoryMiB", node.policy.memory);
  // Caution must not keep off work that asks for no memory.
  const unheldMiB =
    cautiousUntil === undefined ? unused.memoryMiB : Math.min(unused.memoryMiB, Math.max(measuredMiB, 0));
  return {
    ...unused,
    cpuMillis: Math.max(unused.cpuMillis, measured("cpuMillis", node.policy.cpu)),
    memoryMiB: node.forecast?.record.lendsMemory ? Math.max(unheldMiB, measuredMiB) : unheldMiB,
  };
}

/** The machine's other processes, and each container at its recent peak or, until it is warm, at its full size. */
export function predictedUse({ forecast, guaranteed, opportunistic, idle }: Node): Usage | undefined {
  if (forecast === undefined) return undefined;
  const predicted = (key: keyof Usage): number =>
    forecast.record.system[key] + guaranteed[key] + opportunistic[key] - idle[key];
  return { cpuMillis: predicted("cpuMillis"), memoryMiB: predicted("memoryMiB") };
}

/** The node's `idle` with the container's part added or taken off. */
export function withIdle({ forecast, idle }: Node, { id, resources, isPaused }: Container, sign: 1 | -1): Usage {
  const use = forecast?.warm.get(id);
  if (use === undefined) return idle;
  const { cpuMillis, memoryMiB } = sizeOf(resources, isPaused);
  return {
    cpuMillis: idle.cpuMillis + sign * (cpuMillis - (isPaused ? 0 : use.cpuMillis)),
    memoryMiB: idle.memoryMiB + sign * (memoryMiB - use.memoryMiB),
  };
}

/**
 * How much more the node is expected to bear: up to all of its CPU, and memory up to where its agent would evict. That
 * is more than it lends, so work that was just lent room is not displaced by the next small change.
 */
function slackOn(node: Node): Resources {
  const { capacity } = node.record;
  const unused = unusedOn(node);
  const predicted = predictedUse(node);
  if (predicted === undefined) return unused;
  const bearable = Math.floor(node.policy.memory.evictAt * capacity.memoryMiB) - predicted.memoryMiB;
  return {
    ...unused,
    cpuMillis: capacity.cpuMillis - predicted.cpuMillis,
    memoryMiB: node.forecast?.record.lendsMemory ? bearable : unused.memoryMiB,
  };
}

/** By how much freeing `size` of the container raises the node's slack. */
export function slackFrom({ forecast }: Node, { id }: Container, size: Resources): Resources {
  const use = forecast?.warm.get(id);
  if (use === undefined) return size;
  const memoryMiB = forecast?.record.lendsMemory && size.memoryMiB > 0 ? use.memoryMiB : size.memoryMiB;
  return { ...size, cpuMillis: size.cpuMillis > 0 ? use.cpuMillis : 0, memoryMiB };
}

/** What the node would have with `more` guaranteed work and without those `leaving`, by each of the two measures. */
export function outlookOn(
  node: Node,
  more: Resources,
  leaving: readonly Container[],
): { unused: Resources; slack: Resources; borrowed: Resources } {
  let [unused, slack, borrowed] = [subtract(unusedOn(node), more), subtract(slackOn(node), more), node.opportunistic];
  for (const container of leaving) {
    const size = reliefOf(container, container.notice?.action ?? "stop", "opportunistic");
    [unused, slack, borrowed] = [
      add(unused, size),
      add(slack, slackFrom(node, container, size)),
      subtract(borrowed, size),
    ];
  }
  return { unused, slack, borrowed };
}

/** Positive in each dimension in which opportunistic work would then have to go, because neither measure has room for it. */
export function overflowOn(node: Node, more = NOTHING, leaving: readonly Container[] = []): Resources {
  const { unused, slack, borrowed } = outlookOn(node, more, leaving);
  return mapDimensions(borrowed, ({ of, amount }) => Math.min(Math.max(-Math.max(of(unused), of(slack)), 0), amount));
}

/** Whether opportunistic work is in the way of `need`. `later` is guaranteed work that is charged but comes after it. */
export function displaces(node: Node, need: Resources, later = NOTHING): boolean {
  if (node.opportunistic === NOTHING) return false;
  const overflow = overflowOn(node, subtract(need, later));
  return dimensionsOf(need).some(({ of, amount }) => amount > 0 && of(overflow) > 0);
}

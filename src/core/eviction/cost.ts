/** What evicting a container costs: the work that would be lost, weighed by the policy's factors. */
import { dominantShare } from "../../protocol/dimensions.ts";
import type { Resources } from "../../protocol/resources.ts";
import type { EvictionAction } from "../../protocol/schemas/asks.ts";

/** Any number of victims from a lower tier is cheaper than one from a higher. */
export const TIERS = { opportunistic: 0, guaranteed: 1, master: 2 } as const;

/** Each is an exponent: 0 ignores its factor, 1 counts it in proportion. */
export interface CostWeights {
  readonly size: number;
  readonly runningTime: number;
  readonly priority: number;
}

/** `wait`: its lease ends in time, so it need only be kept from renewing. */
export type Action = EvictionAction | "wait";

export interface Work {
  readonly resources: Resources;
  /** Absent if it has not started, or is ending anyway. */
  readonly ranMs: number | undefined;
  /**
   * How far its priority is below the highest among its own tenant's candidates. That only ever makes a tenant's work
   * cheaper, so no choice of priorities can turn an eviction on another tenant.
   */
  readonly priorityGap: number;
  readonly action?: Action;
}

/** A start costs something too, which also keeps size in the reckoning among containers that have only just started. */
const START_S = 1;
/** Next to nothing, but enough for the fewest and smallest of those that lose nothing to be chosen. */
const NOTHING_LOST = 1e-9;

/** These lose no work, so they cost less than any stop that does. A demoted container at least keeps running. */
const SOFT_COSTS = { wait: 1e-8, demote: 1e-6, pause: 1e-4 };

export function costOf(
  { resources, ranMs, priorityGap, action = "stop" }: Work,
  whole: Resources,
  weights: CostWeights,
): number {
  const lost = ranMs === undefined ? NOTHING_LOST : (START_S + ranMs / 1000) ** weights.runningTime;
  const time = action === "stop" ? lost : Math.min(SOFT_COSTS[action], lost / 2);
  return (
    (Math.max(dominantShare(resources, whole), NOTHING_LOST) ** weights.size * time) /
    (1 + priorityGap) ** weights.priority
  );
}

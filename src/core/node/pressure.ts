/** The machine's own defence: which opportunistic containers must go when its memory runs short. */
import { NOTHING } from "../../protocol/resources.ts";
import type { Sample } from "../../protocol/schemas/agent.ts";
import type { Execution } from "../../protocol/schemas/common.ts";
import { type CostWeights, costOf, TIERS } from "../eviction/cost.ts";
import { planEviction } from "../eviction/planner.ts";

/** How far under `evictAt` an eviction aims, as a part of the memory, so that the next sample does not call for another. */
const MARGIN = 0.05;
/** The machine knows nothing of priorities. */
const WEIGHTS: CostWeights = { size: 1, runningTime: 1, priority: 0 };

export interface MemoryBounds {
  /** What the node offers. */
  readonly capacityMiB: number;
  /** What the machine has. */
  readonly wholeMiB: number;
  readonly evictAt: number;
}

export interface Occupant {
  readonly execution: Execution;
  readonly ranMs: number;
  /** It has been killed, so its memory is as good as free. */
  readonly isDying?: boolean;
}

/** How much more memory can be used before evictions start. Other processes first fill what the node does not offer. */
export function headroomMiB(bounds: MemoryBounds, sample: Sample): number {
  const limitMiB = limitOf(bounds);
  const usedMiB = Math.max(containersMiB(sample), sample.memoryMiB - (bounds.wholeMiB - limitMiB));
  return Math.floor(bounds.evictAt * limitMiB) - usedMiB;
}

/**
 * The use by all containers together past which their growth must wait for evictions. Once they are over the line, it
 * does not rise with them. Nor does it fall below what they have, which would stall them for what others have taken.
 */
export function brakeLevelMiB(bounds: MemoryBounds, sample: Sample, formerMiB: number): number {
  const usedMiB = containersMiB(sample);
  return Math.max(usedMiB + headroomMiB(bounds, sample), Math.min(usedMiB, formerMiB), 1);
}

/** The cheapest opportunistic containers whose measured use brings the node safely under, or all if that is not enough. */
export function pressureVictims(
  bounds: MemoryBounds,
  sample: Sample,
  occupantOf: (id: string) => Occupant | undefined,
): string[] {
  let overMiB = -headroomMiB(bounds, sample);
  if (overMiB <= 0) return [];
  const whole = { ...NOTHING, memoryMiB: limitOf(bounds) };
  const candidates = [];
  for (const { id, memoryMiB } of sample.containers ?? []) {
    const occupant = occupantOf(id);
    if (occupant?.isDying) overMiB -= memoryMiB;
    else if (occupant?.execution === "opportunistic" && memoryMiB > 0) {
      const frees = { ...NOTHING, memoryMiB };
      const cost = costOf({ resources: frees, ranMs: occupant.ranMs, priorityGap: 0 }, whole, WEIGHTS);
      candidates.push({ id, frees, cost, tier: TIERS.opportunistic });
    }
  }
  if (overMiB <= 0) return [];
  const shortfall = { ...NOTHING, memoryMiB: overMiB + Math.ceil(MARGIN * whole.memoryMiB) };
  return (planEviction(shortfall, candidates) ?? candidates).map(({ id }) => id);
}

/** A page that processes share may be counted for each, but together they cannot use more than the machine does. */
function containersMiB({ memoryMiB, containers = [] }: Sample): number {
  const totalMiB = containers.reduce((sum, use) => sum + use.memoryMiB, 0);
  return Math.min(totalMiB, memoryMiB);
}

function limitOf({ capacityMiB, wholeMiB }: MemoryBounds): number {
  return Math.min(capacityMiB, wholeMiB);
}

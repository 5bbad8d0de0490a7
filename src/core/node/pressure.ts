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
export function headroomMiB(bounds: MemoryBounds, { memoryMiB, containers = [] }: Sample): number {
  const limitMiB = limitOf(bounds);
  // A page that processes share may be counted for each, but together they cannot use more than the machine does.
  const ownMiB = Math.min(
    containers.reduce((sum, use) => sum + use.memoryMiB, 0),
    memoryMiB,
  );
  return Math.floor(bounds.evictAt * limitMiB) - Math.max(ownMiB, memoryMiB - (bounds.wholeMiB - limitMiB));
}

/**
 * The use by the containers' group past which its growth must wait for evictions. Once the group is over the line,
 * this does not rise with it. Nor does it fall below the group's use, which would stall it for what others have taken.
 */
export function brakeLevelMiB(bounds: MemoryBounds, sample: Sample, usedMiB: number, formerMiB: number): number {
  // The group is measured after the sample, and may have grown since.
  const lineMiB = Math.min(usedMiB + headroomMiB(bounds, sample), Math.floor(bounds.evictAt * bounds.wholeMiB));
  return Math.max(lineMiB, Math.min(usedMiB, formerMiB), 1);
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

function limitOf({ capacityMiB, wholeMiB }: MemoryBounds): number {
  return Math.min(capacityMiB, wholeMiB);
}

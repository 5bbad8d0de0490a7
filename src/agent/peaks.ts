import { greaterUsage } from "../core/node/peak.ts";
import { LIMITS } from "../protocol/limits.ts";
import type { Sample } from "../protocol/schemas/agent.ts";

/** A container that has ended stays in the result, because the machine's peak still has its share in it. */
export function mergePeaks(earlier: Sample | undefined, later: Sample): Sample {
  if (earlier === undefined) return later;
  const containers = new Map(later.containers?.map((usage) => [usage.id, usage]));
  for (const usage of earlier.containers ?? []) {
    containers.set(usage.id, { id: usage.id, ...greaterUsage(usage, containers.get(usage.id) ?? usage) });
  }
  return { ...greaterUsage(earlier, later), containers: [...containers.values()].slice(0, LIMITS.containersPerNode) };
}

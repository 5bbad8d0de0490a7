import { LIMITS } from "../protocol/limits.ts";
import type { Sample } from "../protocol/schemas/agent.ts";
import type { Usage } from "../protocol/schemas/common.ts";

/** A container that has ended stays in the result, because the machine's peak still has its share in it. */
export function mergePeaks(earlier: Sample | undefined, later: Sample): Sample {
  if (earlier === undefined) return later;
  const containers = new Map(later.containers?.map((usage) => [usage.id, usage]));
  for (const usage of earlier.containers ?? []) {
    containers.set(usage.id, { id: usage.id, ...greater(usage, containers.get(usage.id) ?? usage) });
  }
  return { ...greater(earlier, later), containers: [...containers.values()].slice(0, LIMITS.containersPerNode) };
}

function greater(a: Usage, b: Usage): Usage {
  return { cpuMillis: Math.max(a.cpuMillis, b.cpuMillis), memoryMiB: Math.max(a.memoryMiB, b.memoryMiB) };
}

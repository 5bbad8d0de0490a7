import { dimensionsOf, formatDimension } from "../../protocol/dimensions.ts";
import { isNothing, type Resources } from "../../protocol/resources.ts";
import { formatCpu, formatMemory, formatResources } from "../../protocol/units.ts";
import type { Container } from "../index.ts";

export function counted(count: number, noun: string): string {
  return `${count} ${noun}${count === 1 ? "" : "s"}`;
}

export function percent(part: number): string {
  return part > 0 && part < 0.005 ? "<1%" : `${Math.round(part * 100)}%`;
}

export function describeUsage(usage: Container["usage"]): string | undefined {
  return usage && `${formatCpu(usage.cpuMillis)} CPU, ${formatMemory(usage.memoryMiB)}`;
}

/** A queue's `min`, `max` or headroom, in which a zero says something. Nothing if it names no resource. */
export function describeBounds(bounds: Partial<Resources>): string | undefined {
  const parts = dimensionsOf(bounds).map(({ name, amount }) =>
    name === "memory" ? formatMemory(amount) : formatDimension(name, amount),
  );
  return parts.join(", ") || undefined;
}

export function describeIfAny(resources: Resources): string | undefined {
  return isNothing(resources) ? undefined : formatResources(resources);
}

/** What a tree of queues promises, and whether the promises can all be kept. */
import { type Dimension, dimensionsOf, formatDimension, overlay } from "./dimensions.ts";
import type { QueueConfig } from "./schemas/queues.ts";

export interface BrokenPromise {
  path: string[];
  message: string;
}

/** A queue's `min`. In a dimension that it leaves out, it is promised what its children are promised together. */
export function minOf(queue: QueueConfig): Dimension[] {
  return overlay(childrensMin(queue), dimensionsOf(queue.min));
}

function childrensMin({ queues }: QueueConfig): Dimension[] {
  const byName = Map.groupBy(Object.values(queues).flatMap(minOf), ({ name }) => name);
  const total = (mins: Dimension[]): number => mins.reduce((sum, { amount }) => sum + amount, 0);
  return Array.from(byName.values(), (mins) => ({ ...(mins[0] as Dimension), amount: total(mins) }));
}

export function* brokenPromises(queue: QueueConfig, path: string[]): Generator<BrokenPromise, undefined> {
  for (const [name, child] of Object.entries(queue.queues)) yield* brokenPromises(child, [...path, "queues", name]);
  const fieldOf = (section: string, name: string): string[] => [...path, section, ...name.split(/(?<=^extra)\./)];
  const exceeding = (amounts: Dimension[], { name, amount }: Dimension): string | undefined => {
    const other = amounts.find((candidate) => candidate.name === name);
    return other !== undefined && other.amount > amount ? formatDimension(name, other.amount) : undefined;
  };
  const children = childrensMin(queue);
  for (const max of dimensionsOf(queue.max)) {
    const min = exceeding(dimensionsOf(queue.min), max);
    if (min === undefined) continue;
    yield {
      path: fieldOf("min", max.name),
      message: `min is ${min}, which is above the max of ${formatDimension(max.name, max.amount)}`,
    };
  }
  for (const section of ["min", "max"] as const) {
    for (const bound of dimensionsOf(queue[section])) {
      const promised = exceeding(children, bound);
      if (promised === undefined) continue;
      const own = formatDimension(bound.name, bound.amount);
      yield {
        path: fieldOf(section, bound.name),
        message: `its queues are promised ${promised} in all, which is more than its own ${section} of ${own}`,
      };
    }
  }
}

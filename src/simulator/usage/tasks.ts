/** The endless, seeded stream of tasks that a trace gives. */
import { randomInt, randomLcg } from "d3-random";
import { fits, NOTHING, type Resources } from "../../protocol/resources.ts";
import { formatResources } from "../../protocol/units.ts";
import type { Series, Trace } from "./trace.ts";

const SHORTEST_STEPS = 6;
const LONGEST_STEPS = 48;
/** A task takes at most this part of a node. Larger ones would measure packing more than lending. */
const LARGEST = { cpu: 1 / 4, memory: 1 / 2 };

export interface Drawn {
  readonly series: Series;
  readonly steps: number;
}

/** The series that tasks are drawn from, on nodes of this size. */
export function usableSeries({ series }: Trace, node: Resources): Series[] {
  const largest = {
    ...NOTHING,
    cpuMillis: Math.floor(node.cpuMillis * LARGEST.cpu),
    memoryMiB: Math.floor(node.memoryMiB * LARGEST.memory),
  };
  const usable = series.filter(({ request }) => fits({ ...NOTHING, ...request }, largest));
  if (usable.length > 0) return usable;
  throw new Error(
    `No series asks for at most ${formatResources(largest)}, which is a quarter of a node's CPU and half of its memory; simulate larger nodes`,
  );
}

export function* drawTasks(series: readonly Series[], seed: number): Generator<Drawn, never> {
  const random = randomInt.source(randomLcg(seed));
  const [position, steps] = [random(series.length), random(SHORTEST_STEPS, LONGEST_STEPS + 1)];
  for (;;) yield { series: series[position()] as Series, steps: steps() };
}

/** Random nodes to evict from, and the best that any planner could do on them. */
import { randomLcg } from "d3-random";
import { costOf, TIERS } from "../../src/core/eviction/cost.ts";
import type { Candidate } from "../../src/core/eviction/planner.ts";
import { mapDimensions } from "../../src/protocol/dimensions.ts";
import { add, fits, NOTHING, type Resources } from "../../src/protocol/resources.ts";

export function freedBy(victims: readonly Candidate[]): Resources {
  return victims.reduce((sum, { frees }) => add(sum, frees), NOTHING);
}

/** Containers of mixed shapes and ages from a second to a day, and a shortfall of any part of each dimension. */
export function* randomNodes(
  seed: number,
  count: number,
  mostContainers: number,
): Generator<{ shortfall: Resources; candidates: Candidate[] }> {
  const random = randomLcg(seed);
  const upTo = (most: number): number => 1 + Math.floor(random() * most);
  for (let made = 0; made < count; made++) {
    const sizes = Array.from({ length: upTo(mostContainers) }, () => ({
      cpuMillis: 500 * upTo(16),
      memoryMiB: 512 * upTo(32),
      gpus: random() < 0.2 ? upTo(2) : 0,
    }));
    const whole = sizes.reduce<Resources>((sum, size) => add(sum, size), NOTHING);
    const candidates = sizes.map((resources) => {
      const work = { resources, ranMs: 1000 * 86_400 ** random(), priorityGap: 0 };
      return {
        frees: resources,
        tier: TIERS.guaranteed,
        cost: costOf(work, whole, { size: 1, runningTime: 1, priority: 1 }),
      };
    });
    yield { candidates, shortfall: mapDimensions(whole, ({ amount }) => Math.ceil(amount * random())) };
  }
}

export function cheapestByBruteForce(shortfall: Resources, candidates: readonly Candidate[]): number {
  let cheapest = Infinity;
  for (let subset = 0; subset < 2 ** candidates.length; subset++) {
    const victims = candidates.filter((_, i) => subset & (1 << i));
    if (fits(shortfall, freedBy(victims)))
      cheapest = Math.min(
        cheapest,
        victims.reduce((sum, { cost }) => sum + cost, 0),
      );
  }
  return cheapest;
}

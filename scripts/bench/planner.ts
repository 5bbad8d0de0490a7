import { planEviction } from "../../src/core/eviction/planner.ts";
import { cheapestByBruteForce, randomNodes } from "./brute-force.ts";
import type { Benchmark } from "./figures.ts";

export const plannerQuality: Benchmark = async () => {
  const ratios = Array.from(randomNodes(7, 5000, 12), ({ shortfall, candidates }) => {
    const cost = planEviction(shortfall, candidates)?.reduce((sum, victim) => sum + victim.cost, 0) ?? Infinity;
    return cost / cheapestByBruteForce(shortfall, candidates);
  });
  const mean = ratios.reduce((sum, ratio) => sum + ratio, 0) / ratios.length;
  return [
    { name: "plannerMeanRatio", what: "Planner's cost against brute force, mean", value: mean, unit: "times" },
    {
      name: "plannerWorstRatio",
      what: "Planner's cost against brute force, worst",
      value: Math.max(...ratios),
      unit: "times",
    },
  ];
};

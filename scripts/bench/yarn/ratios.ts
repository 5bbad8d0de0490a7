/** Heddle's advantage over YARN's best, where it is least. Above 1, Heddle is ahead. */
import type { Comparison, FleetComparison } from "./measure.ts";
import { speedOf, type Workload, workloadNamed } from "./workloads.ts";

export type Rival = Exclude<keyof Comparison, "heddle">;

export interface Ratios {
  throughputRatio: number;
  latencyRatio: number;
  throughputRatioWithoutPause: number;
  latencyRatioWithoutPause: number;
  throughputRatioInMemory: number;
}

export function advantage(comparison: Comparison, rival: Rival): number {
  return speedOf(comparison.heddle.reading) / speedOf(comparison[rival].reading);
}

export function ratiosOver(fleets: FleetComparison[]): Ratios {
  const least = (kind: Workload["kind"], rival: Rival): number => {
    const ofKind = fleets.flatMap(({ workloads }) => workloads).filter(({ name }) => workloadNamed(name).kind === kind);
    // Should tuning ever lose to the defaults, they are YARN's best.
    return Math.min(...ofKind.flatMap((each) => [advantage(each, rival), advantage(each, "yarnDefaults")]));
  };
  return {
    throughputRatio: least("throughput", "yarnBest"),
    latencyRatio: least("latency", "yarnBest"),
    throughputRatioWithoutPause: least("throughput", "yarnBestWithoutPause"),
    latencyRatioWithoutPause: least("latency", "yarnBestWithoutPause"),
    throughputRatioInMemory: least("throughput", "yarnBestInMemory"),
  };
}

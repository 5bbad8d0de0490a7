/** The comparison as text. */
import { fields, table } from "../../../src/cli/display/table.ts";
import { render } from "../../../src/cli/display/text.ts";
import { number } from "../../../src/simulator/report/numbers.ts";
import { type Comparison, type FleetComparison, POLL_MS } from "./measure.ts";
import { advantage, ratiosOver } from "./ratios.ts";
import { type Reading, workloadNamed } from "./workloads.ts";

export const ENTRANTS: Record<keyof Comparison, string> = {
  heddle: "Heddle",
  yarnDefaults: "YARN, defaults",
  yarnBest: "YARN, tuned",
  yarnBestWithoutPause: "YARN, tuned, polling without pause",
  yarnBestInMemory: "YARN, tuned, no calls to nodes",
};

export function describeReading(reading: Reading): string {
  return "perSecond" in reading
    ? `${number(reading.perSecond)} a second, ${number(reading.cpuMsPerContainer * 1000)} µs of CPU each`
    : `median ${number(reading.medianMs, 2)} ms, 99th percentile ${number(reading.p99Ms, 2)} ms`;
}

export function describeFleet({ nodes, workloads }: FleetComparison): string[] {
  const entrants = Object.keys(ENTRANTS) as (keyof Comparison)[];
  return workloads.flatMap((comparison) => [
    "",
    `${workloadNamed(comparison.name).what}, on ${number(nodes)} nodes`,
    ...render([
      table(entrants, {
        SYSTEM: (entrant) => ENTRANTS[entrant],
        RESULT: (entrant) => describeReading(comparison[entrant].reading),
        "HEDDLE'S ADVANTAGE": (entrant) => (entrant === "heddle" ? undefined : times(advantage(comparison, entrant))),
        SETTINGS: (entrant) => comparison[entrant].settings?.name,
      }),
    ]),
  ]);
}

export function describeRatios(fleets: FleetComparison[]): string[] {
  const ratios = ratiosOver(fleets);
  return [
    "Heddle's advantage over tuned YARN, in the least favourable workload and fleet",
    ...render([
      fields({
        [`Throughput, masters polling every ${POLL_MS} ms`]: times(ratios.throughputRatio),
        [`Median latency, masters polling every ${POLL_MS} ms`]: times(ratios.latencyRatio),
        "Throughput, masters polling without pause": times(ratios.throughputRatioWithoutPause),
        "Median latency, masters polling without pause": times(ratios.latencyRatioWithoutPause),
        "Throughput, no calls to nodes": times(ratios.throughputRatioInMemory),
      }),
    ]),
  ];
}

function times(ratio: number): string {
  return `${number(ratio, 2)}×`;
}

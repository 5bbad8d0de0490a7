/** The work that both systems get, and the figures that are read from it. */
import type { Contender, Throughput } from "../contender.ts";
import { percentile } from "../figures.ts";

interface Latency {
  medianMs: number;
  p99Ms: number;
}

export type Reading = Throughput | Latency;

export type WorkloadName = "instant" | "short" | "askToGrant" | "growth";

export interface Workload {
  readonly name: WorkloadName;
  readonly what: string;
  readonly kind: "throughput" | "latency";
  /** One run, of `scale` times the full size. */
  run(contender: Contender, scale: number): Promise<Reading>;
  /** How much of it comes before anything is measured, in full runs. */
  readonly warmUpRuns: number;
}

const CONTAINERS = 100_000;
const DEADLINE_MS = 20_000;
const SAMPLES = 200;

function throughput(name: WorkloadName, what: string, longestRunMs: number, warmUpRuns: number): Workload {
  const run: Workload["run"] = (contender, scale) =>
    contender.throughput({ containers: CONTAINERS * scale, longestRunMs, deadlineMs: DEADLINE_MS });
  return { name, what, kind: "throughput", run, warmUpRuns };
}

function latency(name: "askToGrant" | "growth", what: string): Workload {
  const run: Workload["run"] = async (contender, scale) => {
    const times = await contender[name](SAMPLES * scale);
    return { medianMs: percentile(times, 0.5), p99Ms: percentile(times, 0.99) };
  };
  return { name, what, kind: "latency", run, warmUpRuns: 8 };
}

export const WORKLOADS: readonly Workload[] = [
  throughput("instant", "Ask to exit, work that ends at once", 0, 4),
  throughput("short", "Ask to exit, work of 0 to 400 ms", 400, 1),
  latency("askToGrant", "Ask to grant"),
  latency("growth", "Growth until the node has it"),
];

export function workloadNamed(name: WorkloadName): Workload {
  return WORKLOADS.find((workload) => workload.name === name) as Workload;
}

/** Higher is better, for either kind. */
export function speedOf(reading: Reading): number {
  return "perSecond" in reading ? reading.perSecond : 1 / reading.medianMs;
}

/** Each figure's own median, so two figures may come from different runs. */
export function medianOf(readings: Reading[]): Reading {
  const byFigure = Map.groupBy(readings.flatMap(Object.entries), ([figure]) => figure);
  const medians = Array.from(byFigure, ([figure, entries]) => {
    const values = entries.map(([, value]) => value);
    return [figure, percentile(values, 0.5)];
  });
  return Object.fromEntries(medians);
}

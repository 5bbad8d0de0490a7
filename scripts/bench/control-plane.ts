/** The control plane alone, on 200 simulated nodes. */
import type { Contender } from "./contender.ts";
import { type Benchmark, type Figure, latencies } from "./figures.ts";
import { startHeddle } from "./heddle.ts";

function onFleet(measure: (heddle: Contender) => Promise<Figure[]>): Benchmark {
  return async () => {
    const heddle = await startHeddle(200);
    return measure(heddle).finally(() => heddle.stop());
  };
}

export const askToGrant: Benchmark = onFleet(async (heddle) => {
  await heddle.askToGrant(2000);
  const grants = await heddle.askToGrant(3000);
  await heddle.growth(300);
  return [
    ...latencies("askToGrant", "Ask to grant", grants),
    ...latencies("growth", "Growth until the node has it", await heddle.growth(1000)),
  ];
});

function throughput(name: string, what: string, containers: number, longestRunMs: number): Benchmark {
  return onFleet(async (heddle) => {
    const work = { containers, longestRunMs, deadlineMs: Infinity };
    await heddle.throughput({ ...work, containers: containers / 5 });
    const { perSecond, cpuMsPerContainer } = await heddle.throughput(work);
    return [
      { name: `${name}PerSecond`, what, value: perSecond, unit: "containers/s" },
      { name: `${name}CpuMicros`, what: "  control-plane CPU for each", value: cpuMsPerContainer * 1000, unit: "µs" },
    ];
  });
}

export const instantWork: Benchmark = throughput("instant", "Ask to finish, work that ends at once", 200_000, 0);
export const shortWork: Benchmark = throughput("short", "Ask to finish, work of 0 to 400 ms", 100_000, 400);

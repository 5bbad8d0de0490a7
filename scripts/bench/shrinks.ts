/** Work lost when a full node is shrunk at once: through the real core, in YARN's order, and at best. */
import { sum } from "d3-array";
import { randomLcg } from "d3-random";
import { applyChange } from "../../src/core/cluster/nodes/shrink.ts";
import { present } from "../../src/core/cluster/state.ts";
import { type Job, readLog } from "../../src/simulator/batch/swf.ts";
import type { Program } from "../../src/simulator/engine/machine.ts";
import { LAUNCH, Simulation } from "../../src/simulator/engine/simulation.ts";
import type { Benchmark } from "./figures.ts";

const SHRINKS = 1000;
const CPUS = 64;
const WIDEST = 16;

interface Work {
  cpus: number;
  ageMs: number;
  mayPause: boolean;
}

const lostWith = ({ cpus, ageMs }: Work): number => cpus * ageMs;
const sizeOf = (cpus: number): { cpuMillis: number; memoryMiB: number; gpus: number } => ({
  cpuMillis: cpus * 1000,
  memoryMiB: 0,
  gpus: 0,
});

/** Oldest first. */
function fill(jobs: readonly Job[], random: () => number): Work[] {
  const works: Work[] = [];
  for (let free = CPUS; free > 0; ) {
    const { processors: cpus, runMs } = present(jobs[Math.floor(random() * jobs.length)]);
    if (cpus > free) continue;
    works.push({ cpus, ageMs: Math.round(random() * runMs), mayPause: random() < 0.5 });
    free -= cpus;
  }
  return works.sort((a, b) => b.ageMs - a.ageMs);
}

function lostNewestFirst(works: Work[], excess: number): number {
  let [freed, lost] = [0, 0];
  for (const work of works.toReversed()) {
    if (freed >= excess) break;
    freed += work.cpus;
    lost += lostWith(work);
  }
  return lost;
}

/** Exact, as a knapsack over whole CPUs. */
function lostAtBest(works: Work[], excess: number): number {
  let cheapest = Array.from({ length: excess + 1 }, (_, freed): number => (freed === 0 ? 0 : Infinity));
  for (const work of works) {
    const without = cheapest;
    cheapest = without.map((lost, freed) =>
      Math.min(lost, lostWith(work) + present(without[Math.max(freed - work.cpus, 0)])),
    );
  }
  return present(cheapest[excess]);
}

function lostByHeddle(works: Work[], excess: number, allowsPause: boolean): number {
  let lost = 0;
  const simulation = new Simulation<Program & Work>(
    { fleet: { nodes: 1, capacity: sizeOf(CPUS) }, config: {}, forecasts: false },
    {
      onExit: (work) => {
        lost += lostWith(work);
      },
    },
  );
  const shrinkAt = present(works[0]).ageMs;
  for (const work of works) {
    simulation.runUntil(shrinkAt - work.ageMs);
    const resources = sizeOf(work.cpus);
    const ask = {
      name: "main",
      resources,
      launch: LAUNCH,
      onPreempt: allowsPause && work.mayPause ? "pause" : "stop",
    } as const;
    simulation.submit(
      "default",
      { name: "job", asks: [ask] },
      { ...work, durationMs: Infinity, demand: () => resources },
    );
  }
  simulation.runUntil(shrinkAt);
  const node = present(simulation.cluster.nodes.get("node-1"));
  simulation.operate((cluster) => applyChange(cluster, node, { capacity: sizeOf(CPUS - excess) }, shrinkAt));
  simulation.runUntil(shrinkAt);
  if (node.guaranteed.cpuMillis > node.record.capacity.cpuMillis)
    throw new Error("the node does not fit after its shrink");
  return lost;
}

export function workLostToShrinks(swfPath: string): Benchmark {
  let seed = 0;
  return async () => {
    const jobs = (await readLog(swfPath)).jobs.filter(({ processors }) => processors <= WIDEST);
    const random = randomLcg(++seed);
    const cases = Array.from({ length: SHRINKS }, () => ({
      works: fill(jobs, random),
      excess: CPUS - Math.round(CPUS * (0.25 + random() / 2)),
    }));
    const total = (lost: (works: Work[], excess: number) => number): number =>
      sum(cases, ({ works, excess }) => lost(works, excess));
    const [yarn, best] = [total(lostNewestFirst), total(lostAtBest)];
    const stopping = total((works, excess) => lostByHeddle(works, excess, false));
    const pausing = total((works, excess) => lostByHeddle(works, excess, true));
    return [
      { name: "shrinkBest", what: "work lost by the best stops, against newest first", value: best / yarn, unit: "×" },
      {
        name: "shrinkStop",
        what: "work lost by Heddle's stops, against newest first",
        value: stopping / yarn,
        unit: "×",
      },
      {
        name: "shrinkStopToBest",
        what: "work lost by Heddle's stops, against the best",
        value: stopping / best,
        unit: "×",
      },
      {
        name: "shrinkPause",
        what: "work lost when half may pause, against newest first",
        value: pausing / yarn,
        unit: "×",
      },
    ];
  };
}

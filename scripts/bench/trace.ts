/** Packs a list of pods onto a list of nodes, in the format of Alibaba's cluster-trace-gpu-v2023, with no departures. */
import { readFileSync } from "node:fs";
import { fits, type Resources, subtract } from "../../src/protocol/resources.ts";
import { type Benchmark, timed } from "./figures.ts";
import { withFleet } from "./fleet.ts";
import { withRig } from "./rig.ts";

/** A pod that shares a GPU has a `num_gpu` of 1, so fractions are rounded up. One that asks for no memory gets the least. */
function readSizes(path: string, gpuColumn: string): Resources[] {
  const [header = [], ...rows] = readFileSync(path, "utf8")
    .trim()
    .split(/\r?\n/)
    .map((line) => line.split(","));
  return rows.map((row) => {
    const [cpuMillis = 0, memoryMiB = 0, gpus = 0] = ["cpu_milli", "memory_mib", gpuColumn].map((name) =>
      Number(row[header.indexOf(name)]),
    );
    if (!Number.isInteger(cpuMillis + memoryMiB + gpus)) throw new Error(`${path}: cannot read the row ${row.join()}`);
    return { cpuMillis: Math.max(cpuMillis, 1), memoryMiB: Math.max(memoryMiB, 1), gpus };
  });
}

function gpusByFirstFit(pods: Resources[], nodes: Resources[]): number {
  const rooms = [...nodes];
  let gpus = 0;
  for (const pod of pods) {
    const at = rooms.findIndex((room) => fits(pod, room));
    if (at < 0) continue;
    rooms[at] = subtract(rooms[at] as Resources, pod);
    gpus += pod.gpus;
  }
  return gpus;
}

export function packTrace(podsPath: string, nodesPath: string): Benchmark {
  const [pods, nodes] = [readSizes(podsPath, "num_gpu"), readSizes(nodesPath, "gpu")];
  const asks = pods.map((resources, i) => ({ name: `pod-${i}`, resources }));
  return () =>
    withRig((rig) =>
      withFleet(rig, { capacities: nodes, runMs: () => Infinity }, async () => {
        const { heddle } = rig;
        const decidedMs = await timed(async () => {
          const { id } = await heddle.submitApp({ name: "trace", asks });
          while ((await heddle.explainApp(id)).asks.some(({ reason }) => reason === "in-line"));
        });
        const { guaranteed, capacity } = await heddle.getCluster();
        const percent = (gpus: number): number => (100 * gpus) / capacity.gpus;
        return [
          {
            name: "traceMs",
            what: `${pods.length} pods decided on ${nodes.length} nodes`,
            value: decidedMs,
            unit: "ms",
          },
          { name: "traceGpus", what: "GPUs allocated", value: percent(guaranteed.gpus), unit: "%" },
          {
            name: "traceGpusFirstFit",
            what: "GPUs allocated by first fit",
            value: percent(gpusByFirstFit(pods, nodes)),
            unit: "%",
          },
        ];
      }),
    );
}

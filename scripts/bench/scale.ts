/** A coordinator at the cluster's limits: its heap, its cold load, and how quickly it still grants. */
import { once } from "node:events";
import type { Miniflare } from "miniflare";
import WebSocket from "ws";
import type { Heddle } from "../../src/client/index.ts";
import { LIMITS } from "../../src/protocol/limits.ts";
import { timeCommands } from "./commands.ts";
import { type Benchmark, type Figure, percentile, sample, timed } from "./figures.ts";
import { slotsOn, withFleet } from "./fleet.ts";
import { newMaster, runToExit, startJob, timeGrants } from "./masters.ts";
import type { Rig } from "./rig.ts";
import { bundle, withVariant } from "./variants.ts";

const SLOTS = LIMITS.liveContainers / LIMITS.nodes;
/** Left free, for the grants that are timed and the work that comes and goes. They bring the cluster to its limit. */
const SPARE = 1000;
const JOBS = 99;
const CHURN = 1_000_000;
const HEAP_SAMPLES = 4;
const LOADS = 10;
const COMMANDS = ["ls", "status app-1", "node ls", "node status node-0", "queue ls"];
const APART = "coordinator";

/** The coordinator gets an isolate to itself, so that the heap has no node objects in it. */
async function withCluster<T>(
  nodes: number,
  measure: (rig: Rig, runtime: Miniflare, churn: () => void) => Promise<T>,
): Promise<T> {
  const fleet = { capacities: slotsOn(nodes, SLOTS), runMs: () => Infinity };
  return withVariant(
    await bundle("src/worker/index.ts"),
    ({ config, dev }) => {
      const env = {
        ...config.env,
        COORDINATOR: { type: "durable-object", worker: APART, exportName: "Coordinator" } as const,
      };
      return [
        { config: { ...config, env }, dev },
        { config: { ...config, env, name: APART }, dev: { unsafeInspectorProxy: true } },
      ];
    },
    async (rig, runtime) => {
      // Locally each object that is awake holds three files open, so heartbeats are made rare and the filling slow.
      await rig.heddle.putConfig({ policy: { unreachableAfter: "30m", lostAfter: "1h" } });
      return withFleet(rig, fleet, () => measure(rig, runtime, () => Object.assign(fleet, { runMs: () => 0 })));
    },
  );
}

async function heapMb(runtime: Miniflare): Promise<number> {
  const socket = new WebSocket(new URL(`/${APART}`, await runtime.getInspectorURL()));
  await once(socket, "open");
  const ask = (id: number, method: string): Promise<Record<string, number>> =>
    new Promise((resolve) => {
      socket.on("message", (data) => {
        const reply = JSON.parse(data.toString());
        if (reply.id === id) resolve(reply.result);
      });
      socket.send(JSON.stringify({ id, method }));
    });
  // A snapshot begins with a full collection.
  await ask(1, "HeapProfiler.takeHeapSnapshot");
  const { usedSize = NaN } = await ask(2, "Runtime.getHeapUsage");
  socket.close();
  return usedSize / 1e6;
}

async function heapWhenFullMb(heddle: Heddle, runtime: Miniflare): Promise<number> {
  const master = await newMaster(heddle);
  master.ask({ name: "rest", count: SPARE });
  await master.flush();
  if ((await heddle.getCluster()).containers !== LIMITS.liveContainers) throw new Error("the cluster is not full");
  return heapMb(runtime).finally(() => master.finish("succeeded"));
}

/** Several, because the heap rises and falls with the events that wait to be archived. */
async function heapsOverChurn(heddle: Heddle, runtime: Miniflare): Promise<number[]> {
  return sample(0, HEAP_SAMPLES, async () => {
    await runToExit(heddle, CHURN / HEAP_SAMPLES);
    return heapWhenFullMb(heddle, runtime);
  });
}

function heapFigures(name: string, what: string, heapsMb: number[]): Figure[] {
  return [
    { name: `${name}MostMb`, what: `${what}, most`, value: Math.max(...heapsMb), unit: "MB" },
    { name: `${name}LeastMb`, what: "  least", value: Math.min(...heapsMb), unit: "MB" },
  ];
}

async function fill(heddle: Heddle): Promise<void> {
  for (let job = 0; job < JOBS; job++)
    await startJob(heddle, { name: "bench" }, (LIMITS.liveContainers - SPARE) / JOBS);
}

async function medianGrantMs(heddle: Heddle): Promise<number> {
  await timeGrants(heddle, 2000);
  return percentile(await timeGrants(heddle, 3000), 0.5);
}

/** At several points between two snapshots, since the journal is longest just before one. */
async function slowestLoadMs(heddle: Heddle, runtime: Miniflare): Promise<number> {
  let slowestMs = 0;
  for (let load = 0; load < LOADS; load++) {
    await runToExit(heddle, 5000);
    await runtime.unsafeEvictDurableObject(APART, "Coordinator", { name: "default" });
    slowestMs = Math.max(slowestMs, await timed(() => heddle.getCluster()));
  }
  return slowestMs;
}

export const atTheLimits: Benchmark = async () => {
  const smallMs = await withCluster(50, ({ heddle }) => medianGrantMs(heddle));
  return withCluster(LIMITS.nodes, async (rig, runtime, churn) => {
    const { heddle } = rig;
    await fill(heddle);
    const largeMs = await medianGrantMs(heddle);
    const commands = await timeCommands(rig, "fullCommand", COMMANDS);
    churn();
    const first = await heapsOverChurn(heddle, runtime);
    const second = await heapsOverChurn(heddle, runtime);
    const loadMs = await slowestLoadMs(heddle, runtime);
    const { nodes, containers } = await heddle.getCluster();
    if (nodes.ready !== LIMITS.nodes || containers !== LIMITS.liveContainers - SPARE)
      throw new Error("the cluster did not stay whole");
    return [
      ...heapFigures("heap", "Coordinator's heap at its limits, over a million exits", first),
      ...heapFigures("laterHeap", "The same over a second million", second),
      { name: "coldLoadMs", what: "  cold load, slowest of 10", value: loadMs, unit: "ms" },
      { name: "largeGrantMs", what: "  ask to grant, median", value: largeMs, unit: "ms" },
      { name: "largeGrantRatio", what: "  against 50 nodes", value: largeMs / smallMs, unit: "times" },
      ...commands,
    ];
  });
};

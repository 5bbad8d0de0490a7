/** Heddle as a contender: `heddle dev`, a simulated fleet and masters on the SDK. */
import { TestCluster } from "../../test/support/cluster.ts";
import type { Contender, Throughput } from "./contender.ts";
import { cpuMsOf, runtimeOf } from "./cpu.ts";
import { sample } from "./figures.ts";
import { type FleetOptions, slotsOn, startFleet } from "./fleet.ts";
import { LAUNCH, masterRunning, runToExit, timeGrants } from "./masters.ts";

export async function startHeddle(nodes: number): Promise<Contender> {
  const cluster = await TestCluster.start({ agent: false });
  const { heddle } = cluster;
  const runtime = runtimeOf(cluster.server.command.child.pid ?? NaN);
  const fleet: FleetOptions = { capacities: slotsOn(nodes), runMs: () => 0 };
  const hangUp = await startFleet(cluster, fleet);
  return {
    async throughput({ containers, longestRunMs, deadlineMs }): Promise<Throughput> {
      fleet.runMs = () => Math.random() * longestRunMs;
      const cpuMsBefore = cpuMsOf(runtime);
      const { exits, ms } = await runToExit(heddle, containers, deadlineMs);
      return { perSecond: exits / (ms / 1000), cpuMsPerContainer: (cpuMsOf(runtime) - cpuMsBefore) / exits };
    },

    askToGrant: (count) => timeGrants(heddle, count),

    async growth(count): Promise<number[]> {
      fleet.runMs = () => Infinity;
      const master = await masterRunning(heddle, 1, LAUNCH);
      const [id = ""] = master.live.keys();
      let arrivedAt = NaN;
      fleet.onUpdate = () => {
        arrivedAt = performance.now();
      };
      const times = await sample(0, count, async () => {
        const askedAt = performance.now();
        await master.resize(id, { cpuMillis: 2000, memoryMiB: 2048 });
        const ms = arrivedAt - askedAt;
        await master.resize(id, { cpuMillis: 1000, memoryMiB: 1024 });
        return ms;
      });
      fleet.onUpdate = undefined;
      await master.finish("succeeded");
      await heddle.wait(master.app);
      return times;
    },

    async stop(): Promise<void> {
      hangUp();
      await cluster.stop();
    },
  };
}

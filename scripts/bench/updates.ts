/** Changing running containers through the SDK: how soon on a real agent, and how many on the simulated fleet. */
import type { Master } from "../../src/client/index.ts";
import { MASTERS } from "./contender.ts";
import { type Benchmark, latencies, sample, timed } from "./figures.ts";
import { STANDARD_FLEET, withFleet } from "./fleet.ts";
import { masterRunning } from "./masters.ts";
import { withRig } from "./rig.ts";

/** Together they fill the standard fleet. */
const CONTAINERS_EACH = 320;

/** Shrinks on even turns and grows back on odd ones, so that no update waits for room and each changes something. */
async function resize(master: Master, id: string, turn: number): Promise<void> {
  const size = turn % 2 === 0 ? { cpuMillis: 500, memoryMiB: 512 } : { cpuMillis: 1000, memoryMiB: 1024 };
  const { version } = await master.resize(id, size);
  if (version !== turn + 1) throw new Error(`${id} is at version ${version} after ${turn + 1} updates`);
}

export const updateToApplied: Benchmark = () =>
  withRig(async (rig) => {
    const { heddle } = rig;
    await rig.addAgent("real", ["--cpu", "16", "--memory", "16Gi"]);
    const master = await masterRunning(heddle, 1, { command: ["sleep", "3600"] });
    try {
      const [id = ""] = master.live.keys();
      const times = await sample(300, 1000, (turn) => timed(() => resize(master, id, turn)));
      return latencies("updateToApplied", "Update until it is applied, on a real agent", times);
    } finally {
      // The process would outlive its agent.
      await master.finish("succeeded");
      await heddle.wait(master.app);
    }
  });

/** Each container has one update in flight, for the turns from `from` up to `to`. */
async function updatesPerSecond(masters: Master[], from: number, to: number): Promise<number> {
  const keepResizing = async (master: Master, id: string): Promise<void> => {
    for (let turn = from; turn < to; turn++) await resize(master, id, turn);
  };
  const ms = await timed(() =>
    Promise.all(masters.flatMap((master) => Array.from(master.live.keys(), (id) => keepResizing(master, id)))),
  );
  return (MASTERS * CONTAINERS_EACH * (to - from)) / (ms / 1000);
}

export const updateThroughput: Benchmark = () =>
  withRig((rig) =>
    withFleet(rig, { capacities: STANDARD_FLEET, runMs: () => Infinity }, async () => {
      const masters = await Promise.all(
        Array.from({ length: MASTERS }, () => masterRunning(rig.heddle, CONTAINERS_EACH, { command: ["true"] })),
      );
      await updatesPerSecond(masters, 0, 2);
      const value = await updatesPerSecond(masters, 2, 10);
      await Promise.all(masters.map((master) => master.close()));
      return [{ name: "updatesPerSecond", what: "Updates applied, on the simulated fleet", value, unit: "updates/s" }];
    }),
  );

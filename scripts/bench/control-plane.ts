/** The control plane alone: masters on the SDK against a simulated fleet. */
import { type Heddle, type Master, succeeded } from "../../src/client/index.ts";
import { type Benchmark, latencies, sample, timed } from "./figures.ts";
import { STANDARD_FLEET, withFleet } from "./fleet.ts";
import { withRig } from "./rig.ts";

const MASTERS = 20;
const LAUNCH = { command: ["true"] };

async function newMaster(heddle: Heddle): Promise<Master> {
  return heddle.register((await heddle.submitApp({ name: "bench" })).id);
}

export const askToGrant: Benchmark = () =>
  withRig((rig) =>
    withFleet(rig, { capacities: STANDARD_FLEET, runMs: () => 0 }, async () => {
      const master = await newMaster(rig.heddle);
      const events = master.events();
      const times = await sample(2000, 3000, (turn) =>
        timed(async () => {
          master.ask({ name: "one", count: turn + 1 });
          const { value } = await events.next();
          if (value?.type !== "container.allocated") throw new Error(`expected a grant, got ${value?.type}`);
        }),
      );
      await master.finish("succeeded");
      return latencies("askToGrant", "Ask to grant", times);
    }),
  );

/** From the first ask until every master has read its last exit. */
async function containersPerSecond(heddle: Heddle, total: number): Promise<number> {
  const masters = await Promise.all(Array.from({ length: MASTERS }, () => newMaster(heddle)));
  const run = async (master: Master): Promise<void> => {
    let left = total / MASTERS;
    master.ask({ name: "work", count: left, launch: LAUNCH });
    for await (const event of master.events()) {
      if (event.type !== "container.finished") continue;
      if (event.container.outcome === undefined || !succeeded(event.container.outcome))
        throw new Error("a container failed");
      if (--left === 0) await master.finish("succeeded");
    }
    if (left > 0) throw new Error(`${left} containers never finished`);
  };
  return total / ((await timed(() => Promise.all(masters.map(run)))) / 1000);
}

function throughput(name: string, what: string, total: number, runMs: () => number): Benchmark {
  return () =>
    withRig((rig) =>
      withFleet(rig, { capacities: STANDARD_FLEET, runMs }, async () => {
        await containersPerSecond(rig.heddle, total / 5);
        return [{ name, what, value: await containersPerSecond(rig.heddle, total), unit: "containers/s" }];
      }),
    );
}

export const instantWork = throughput("instantPerSecond", "Ask to finish, work that ends at once", 200_000, () => 0);

export const shortWork = throughput(
  "shortPerSecond",
  "Ask to finish, work of 0 to 400 ms",
  100_000,
  () => Math.random() * 400,
);

/** The masters of the benchmarks, on the SDK. */
import { type AskRequest, type Heddle, type Master, type Submission, succeeded } from "../../src/client/index.ts";
import { until } from "../../test/support/until.ts";
import { MASTERS } from "./contender.ts";
import { sample, timed } from "./figures.ts";

export const LAUNCH = { command: ["true"] };

export async function newMaster(heddle: Heddle): Promise<Master> {
  return heddle.register((await heddle.submitApp({ name: "bench" })).id);
}

/** Resolves once all its containers run. It goes on reading its events, as a real master would. */
export async function masterRunning(heddle: Heddle, count: number, launch: AskRequest["launch"]): Promise<Master> {
  const master = await newMaster(heddle);
  master.ask({ name: "work", count, launch });
  await new Promise<void>((resolve, reject) => {
    let started = 0;
    const read = async (): Promise<void> => {
      for await (const { type } of master.events()) {
        if (type === "container.finished") throw new Error("a container ended");
        if (type === "container.started" && ++started === count) resolve();
      }
    };
    read().catch(reject);
  });
  return master;
}

/** Milliseconds from each ask until its grant. A new master takes over before the grants could fill a small fleet. */
export async function timeGrants(heddle: Heddle, count: number): Promise<number[]> {
  const times: number[] = [];
  while (times.length < count) {
    const master = await newMaster(heddle);
    const events = master.events();
    const grant = async (turn: number): Promise<void> => {
      master.ask({ name: "one", count: turn + 1 });
      const { value } = await events.next();
      if (value?.type !== "container.allocated") throw new Error(`expected a grant, got ${value?.type}`);
    };
    times.push(...(await sample(0, Math.min(count - times.length, 1000), (turn) => timed(() => grant(turn)))));
    await master.finish("succeeded");
  }
  return times;
}

/** From the first ask until the masters have read every exit, or until the deadline. */
export async function runToExit(
  heddle: Heddle,
  containers: number,
  deadlineMs = Infinity,
): Promise<{ exits: number; ms: number }> {
  const masters = await Promise.all(Array.from({ length: MASTERS }, () => newMaster(heddle)));
  const untilAt = performance.now() + deadlineMs;
  let exits = 0;
  const run = async (master: Master): Promise<void> => {
    let left = containers / MASTERS;
    master.ask({ name: "work", count: left, launch: LAUNCH });
    for await (const event of master.events()) {
      if (event.type !== "container.finished") continue;
      const { outcome } = event.container;
      if (outcome === undefined || !succeeded(outcome)) throw new Error("a container failed");
      exits += 1;
      if (--left === 0 || performance.now() > untilAt) return;
    }
    throw new Error(`${left} containers never finished`);
  };
  const ms = await timed(() => Promise.all(masters.map(run)));
  await Promise.all(masters.map((master) => master.finish("succeeded")));
  await Promise.all(masters.map(({ app }) => heddle.wait(app)));
  return { exits, ms };
}

/** Resolves with its id once all of its containers have started. */
export async function startJob(heddle: Heddle, job: Submission, count: number): Promise<string> {
  const { id } = await heddle.submitApp({ ...job, asks: [{ name: "work", count, launch: LAUNCH }] });
  await until(`${id} has started`, async () => (await heddle.getApp(id)).cursor >= 2 * count, Math.min(count, 150));
  return id;
}

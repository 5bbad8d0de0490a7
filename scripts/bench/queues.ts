/** What many queues, and many asks that cannot be placed, do to throughput. The same jobs run in each case. */
import type { AskRequest, Heddle, Submission } from "../../src/client/index.ts";
import { type Benchmark, timed } from "./figures.ts";
import { STANDARD_FLEET, withFleet } from "./fleet.ts";
import { withRig } from "./rig.ts";

const TOTAL = 200_000;
const BLOCKED_APPS = 1000;
const BLOCKED_ASKS_PER_APP = 10;

type Place = Pick<Submission, "tenant" | "queue">;

/** Sets the cluster up, and gives a place for each job. */
type Case = (heddle: Heddle) => Promise<Place[]>;

const simple: Case = async () => Array(20).fill({});

/** 50 tenants of 20 queues, with mixed weights, and a job in every queue. */
const thousandQueues: Case = async (heddle) => {
  const weighted = (prefix: string, count: number, rest: object): Record<string, object> =>
    Object.fromEntries(Array.from({ length: count }, (_, i) => [`${prefix}${i}`, { weight: 1 + (i % 3), ...rest }]));
  await heddle.putConfig({ tenants: weighted("t", 50, { queues: weighted("q", 20, {}) }) });
  return Array.from({ length: 1000 }, (_, i) => ({ tenant: `t${i % 50}`, queue: `q${Math.floor(i / 50)}` }));
};

/** Ahead of the jobs in their own queue, each of another size, and blocked in each of four ways. */
const blockedAsks: Case = async (heddle) => {
  const ask = (i: number): AskRequest => {
    const memoryMiB = 1 + i;
    const ways: Partial<AskRequest>[] = [
      { resources: { cpuMillis: 33_000 + i, memoryMiB } },
      { resources: { memoryMiB, gpus: 1 } },
      { resources: { memoryMiB, extra: { licence: 1 } } },
      { resources: { memoryMiB }, placement: { labels: { pool: `absent-${i}` } } },
    ];
    return { name: `ask-${i}`, ...ways[i % ways.length] };
  };
  for (let app = 0; app < BLOCKED_APPS; app++) {
    const asks = Array.from({ length: BLOCKED_ASKS_PER_APP }, (_, i) => ask(app * BLOCKED_ASKS_PER_APP + i));
    await heddle.submitApp({ name: "blocked", asks });
  }
  return simple(heddle);
};

/** From the first submission until the last job has finished. */
async function runJobs(heddle: Heddle, places: Place[], total: number): Promise<number> {
  const asks = [{ name: "work", count: total / places.length, launch: { command: ["true"] } }];
  const { apps: others } = await heddle.getCluster();
  const ms = await timed(async () => {
    await Promise.all(places.map((place) => heddle.submitApp({ name: "bench", ...place, asks })));
    while ((await heddle.getCluster()).apps > others) await new Promise((resolve) => setTimeout(resolve, 20));
  });
  const { items } = await heddle.listApps({ limit: places.length });
  if (items.some(({ state }) => state !== "succeeded")) throw new Error("a job did not succeed");
  return total / (ms / 1000);
}

function measure(prepare: Case): Promise<number> {
  return withRig((rig) =>
    withFleet(rig, { capacities: STANDARD_FLEET, runMs: () => 0 }, async () => {
      const places = await prepare(rig.heddle);
      await runJobs(rig.heddle, places, TOTAL / 5);
      return runJobs(rig.heddle, places, TOTAL);
    }),
  );
}

export const manyQueues: Benchmark = async () => {
  const [base, queues, blocked] = [await measure(simple), await measure(thousandQueues), await measure(blockedAsks)];
  return [
    { name: "jobsPerSecond", what: "20 jobs in one queue", value: base, unit: "containers/s" },
    { name: "queuesPerSecond", what: "1,000 jobs in 1,000 queues", value: queues, unit: "containers/s" },
    { name: "queuesRatio", what: "  against one queue", value: queues / base, unit: "times" },
    { name: "blockedPerSecond", what: "20 jobs beside 10,000 blocked asks", value: blocked, unit: "containers/s" },
    { name: "blockedRatio", what: "  against none", value: blocked / base, unit: "times" },
  ];
};

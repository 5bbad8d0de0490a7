/** What a cluster would be billed, from half an hour of its life that is run on a faster clock. */
import { setTimeout as sleep } from "node:timers/promises";
import type { Heddle } from "../../src/client/index.ts";
import type { Benchmark, Figure } from "./figures.ts";
import { slotsOn, withFleet } from "./fleet.ts";
import { LAUNCH } from "./masters.ts";
import type { Meters } from "./metered/meters.ts";
import { withMeters } from "./variants.ts";

const SPEED = 30;
const MINUTE_MS = 60_000;
const DAY_MS = 1440 * MINUTE_MS;
const MONTH_MS = 30 * DAY_MS;
/** Long enough for work to finish and to pass its retention, so that its removal is counted too. */
const WARM_UP_MS = 15 * MINUTE_MS;
const MEASURED_MS = 30 * MINUTE_MS;
const LONGEST_RUN_MS = 10 * MINUTE_MS;
const GB_PER_OBJECT = 0.128;

/** Cloudflare's list prices in dollars for a million, and what its free plan allows in a day. */
const TARIFF = {
  workerRequests: { what: "Worker requests", price: 0.3, free: 100_000 },
  objectRequests: { what: "object requests", price: 0.15, free: 100_000 },
  gbSeconds: { what: "GB-seconds awake", price: 12.5, free: 13_000 },
  rowsWritten: { what: "rows written", price: 1, free: 100_000 },
  rowsRead: { what: "rows read", price: 0.001, free: 5_000_000 },
};

interface Scenario {
  machines: number;
  containersPerDay: number;
  containersPerJob: number;
  /** Someone follows each job's events to its end, which keeps the coordinator awake. */
  isWatched: boolean;
}

type Line = (typeof TARIFF)[keyof typeof TARIFF] & { name: string; perDay: number };

async function keepSubmitting(heddle: Heddle, scenario: Scenario, forMs: number, signal: AbortSignal): Promise<void> {
  const { containersPerDay, containersPerJob: count, isWatched } = scenario;
  const everyMs = DAY_MS / (containersPerDay / count) / SPEED;
  const watch = async (app: string): Promise<void> => {
    for await (const _ of heddle.events(app, { signal }));
  };
  const startedAt = performance.now();
  for (let atMs = 0; atMs < forMs / SPEED; atMs += everyMs) {
    await sleep(Math.max(startedAt + atMs - performance.now(), 0));
    const { id } = await heddle.submitApp({ name: "bench", asks: [{ name: "work", count, launch: LAUNCH }] });
    if (isWatched) watch(id).catch((error) => signal.aborted || Promise.reject(error));
  }
  await sleep(Math.max(startedAt + forMs / SPEED - performance.now(), 0));
}

/** Work that did not run would make the bill look smaller. */
async function checkKeptUp(heddle: Heddle, { machines, containersPerDay, containersPerJob }: Scenario): Promise<void> {
  const { nodes, apps } = await heddle.getCluster();
  const mostLiveJobs = Math.ceil((containersPerDay / containersPerJob) * (LONGEST_RUN_MS / DAY_MS));
  const { items: failed } = await heddle.listApps({ state: "failed" });
  if (nodes.ready < machines || apps > mostLiveJobs || failed.length > 0) throw new Error("the cluster fell behind");
}

async function useOf(scenario: Scenario): Promise<Line[]> {
  const runMs = (): number => Math.random() * LONGEST_RUN_MS;
  const fleet = { capacities: slotsOn(scenario.machines), runMs, speed: SPEED, measures: true };
  const used: Meters = await withMeters({ speed: SPEED, delayMs: 0 }, async (rig, meter) => {
    await rig.heddle.putConfig({ policy: { retention: "5m" } });
    return withFleet(rig, fleet, async () => {
      const end = new AbortController();
      await keepSubmitting(rig.heddle, scenario, WARM_UP_MS, end.signal);
      const meters = await meter(() => keepSubmitting(rig.heddle, scenario, MEASURED_MS, end.signal));
      end.abort();
      await checkKeptUp(rig.heddle, scenario);
      return meters;
    });
  });
  const amounts = { ...used, gbSeconds: (used.awakeMs / 1000) * GB_PER_OBJECT };
  return Object.entries(TARIFF).map(([name, tariff]) => ({
    ...tariff,
    name,
    perDay: amounts[name as keyof typeof TARIFF] * (DAY_MS / MEASURED_MS),
  }));
}

function monthlyBill(name: string, what: string, lines: Line[]): Figure[] {
  const millions = ({ perDay }: Line): number => (perDay * (MONTH_MS / DAY_MS)) / 1e6;
  const value = lines.reduce((sum, line) => sum + millions(line) * line.price, 0);
  return [
    { name: `${name}Dollars`, what, value, unit: "$ a month" },
    ...lines.map((line) => ({
      name: `${name}.${line.name}`,
      what: `  ${line.what}`,
      value: millions(line),
      unit: "million",
    })),
  ];
}

function partOfFreePlan(name: string, what: string, lines: Line[]): Figure[] {
  const percent = ({ perDay, free }: Line): number => (100 * perDay) / free;
  return [
    { name: `${name}Percent`, what, value: Math.max(...lines.map(percent)), unit: "% of free" },
    ...lines.map((line) => ({ name: `${name}.${line.name}`, what: `  ${line.what}`, value: percent(line), unit: "%" })),
  ];
}

export const cost: Benchmark = async () => {
  const large = { machines: 100, containersPerDay: 1_000_000 / 30, containersPerJob: 50 };
  const [unwatched, watched, small] = await Promise.all([
    useOf({ ...large, isWatched: false }),
    useOf({ ...large, isWatched: true }),
    useOf({ machines: 20, containersPerDay: 1000, containersPerJob: 1, isWatched: true }),
  ]);
  return [
    ...monthlyBill("cost", "100 machines, a million containers a month in jobs of 50", unwatched),
    ...monthlyBill("watchedCost", "The same, with every job's events followed", watched),
    ...partOfFreePlan("free", "20 machines, 1,000 jobs of one a day, with events followed", small),
  ];
};

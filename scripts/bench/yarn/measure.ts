/** Measures both systems on one fleet, in turn. */
import type { Contender } from "../contender.ts";
import { startHeddle } from "../heddle.ts";
import { candidatesFor, DEFAULTS, type Settings } from "./settings.ts";
import { medianOf, type Reading, speedOf, WORKLOADS, type Workload, type WorkloadName } from "./workloads.ts";
import { Yarn } from "./yarn.ts";

export const POLL_MS = 10;
const SCREENING_SCALE = 0.5;

export interface Effort {
  readonly runs: number;
  /** Of the full size of each run, warm-up included. */
  readonly scale: number;
}

interface Result {
  /** The medians of `runs`. */
  reading: Reading;
  runs: Reading[];
  settings?: Settings;
}

export interface Comparison {
  heddle: Result;
  yarnDefaults: Result;
  yarnBest: Result;
  yarnBestWithoutPause: Result;
  /** One run of `yarnBest`'s settings with no call from a master to a node: the most that those calls could cost it. */
  yarnBestInMemory: Result;
}

export interface FleetComparison {
  nodes: number;
  workloads: ({ name: WorkloadName } & Comparison)[];
}

export type Progress = (step: string, reading: Reading) => void;

export async function compareOn(nodes: number, effort: Effort, progress: Progress): Promise<FleetComparison> {
  const ofYarn = await measureYarn(nodes, effort, progress);
  const heddle = await startHeddle(nodes);
  try {
    const workloads: FleetComparison["workloads"] = [];
    for (const [workload, results] of ofYarn) {
      await repeat(heddle, workload, { ...effort, runs: workload.warmUpRuns });
      const result = await repeat(heddle, workload, effort);
      progress(`${workload.name}: Heddle`, result.reading);
      workloads.push({ name: workload.name, heddle: result, ...results });
    }
    return { nodes, workloads };
  } finally {
    await heddle.stop();
  }
}

async function repeat(contender: Contender, workload: Workload, effort: Effort): Promise<Result> {
  const runs: Reading[] = [];
  while (runs.length < effort.runs) runs.push(await workload.run(contender, effort.scale));
  return { reading: medianOf(runs), runs };
}

type YarnResults = Omit<Comparison, "heddle">;
type Trial = (settings: Settings, pollMs: number, effort: Effort) => Promise<Required<Result>>;

async function measureYarn(nodes: number, effort: Effort, progress: Progress): Promise<Map<Workload, YarnResults>> {
  const yarn = new Yarn(nodes);
  const trialOf =
    (workload: Workload, report?: Progress): Trial =>
    async (settings, pollMs, size) => {
      await yarn.use(settings, pollMs);
      const result = await repeat(yarn, workload, size);
      const polling = pollMs === 0 ? "no pause" : `${pollMs} ms polls`;
      report?.(
        `${workload.name}: YARN, ${settings.name}, ${polling}, ${size.scale < effort.scale ? "screening" : "for the record"}`,
        result.reading,
      );
      return { ...result, settings };
    };
  try {
    const results = new Map<Workload, YarnResults>();
    for (const workload of WORKLOADS) {
      const candidates = candidatesFor(workload.name, nodes);
      // Polling without pause gets through the samples of a latency soonest.
      await trialOf(workload)(candidates[0], 0, { ...effort, runs: workload.warmUpRuns });
      results.set(workload, await sweep(candidates, trialOf(workload, progress), effort));
    }
    return results;
  } finally {
    await yarn.stop();
  }
}

/** The winners run afresh, so that no figure is the luckiest of several. */
async function sweep(candidates: readonly Settings[], trial: Trial, effort: Effort): Promise<YarnResults> {
  const screening = { runs: 1, scale: effort.scale * SCREENING_SCALE };
  const paced: Required<Result>[] = [];
  const unpaced: Required<Result>[] = [];
  for (const settings of candidates) {
    paced.push(await trial(settings, POLL_MS, screening));
    unpaced.push(await trial(settings, 0, screening));
  }
  const best = winnerOf(paced);
  const inMemory = { ...best, name: `${best.name}, handed over in memory`, handsOverInMemory: true };
  return {
    yarnBest: await trial(best, POLL_MS, effort),
    yarnBestWithoutPause: await trial(winnerOf(unpaced), 0, effort),
    yarnBestInMemory: await trial(inMemory, POLL_MS, { ...effort, runs: 1 }),
    yarnDefaults: await trial(DEFAULTS, POLL_MS, effort),
  };
}

function winnerOf(results: Required<Result>[]): Settings {
  return results.reduce((best, next) => (speedOf(next.reading) > speedOf(best.reading) ? next : best)).settings;
}

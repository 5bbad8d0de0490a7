/** One crash test, from an empty folder to the evidence. */
import { join } from "node:path";
import type { Heddle } from "../../src/client/index.ts";
import { until } from "../../test/support/until.ts";
import { Faults } from "./faults.ts";
import { RunLog } from "./runs.ts";
import { Stack } from "./stack.ts";
import type { Account, Evidence } from "./verdict.ts";
import { type Batch, LANES } from "./workload.ts";

export interface Trial {
  seed: number;
  killsAndCuts: number;
  /** At least: work goes on until the last fault has landed. */
  processes: number;
}

const LARGEST_BATCH = 500;

export async function runTrial({ seed, killsAndCuts, processes }: Trial): Promise<Evidence> {
  const stack = new Stack();
  const log = new RunLog(join(stack.dir, "runs"));
  try {
    await stack.start();
    const { heddle } = stack;
    const faults = new Faults(stack, log, seed);
    const batchSize = Math.min(LARGEST_BATCH, Math.ceil(processes / 4));
    const batches: Batch[] = [];
    let submitted = 0;
    const lanes = LANES.map(async (lane) => {
      while (submitted < processes || !faults.haveLanded) {
        submitted += batchSize;
        batches.push(await lane(heddle, log.command, batchSize));
      }
    });
    const striking = faults.strike(killsAndCuts, processes);
    const working = Promise.all(lanes);
    await Promise.all([working, striking.then(() => watchProgress(log, working))]);
    await until("nothing is left", () => stack.leftovers().length === 0, 100).catch(() => undefined);
    log.read();
    const accounts: Account[] = [];
    for (const batch of batches) accounts.push(await accountOf(heddle, batch));
    const apps = (await all(heddle.apps())).map(({ id }) => id);
    return { accounts, apps, runs: log.runs, faults: faults.landed, leftovers: stack.leftovers() };
  } finally {
    log.close();
    await stack.stop();
  }
}

/** Work that is lost for good would otherwise be waited for without end. */
async function watchProgress(log: RunLog, working: Promise<unknown>): Promise<void> {
  let isOver = false;
  void Promise.allSettled([working]).then(() => {
    isOver = true;
  });
  while (!isOver) {
    const begun = log.runs.length;
    await until(`work goes on after ${begun} processes`, () => {
      log.read();
      return isOver || log.runs.length > begun;
    });
  }
}

async function accountOf(heddle: Heddle, batch: Batch): Promise<Account> {
  const { app } = batch;
  return { ...batch, events: await all(heddle.events(app)), containers: await all(heddle.containers({ app })) };
}

async function all<T>(items: AsyncIterable<T>): Promise<T[]> {
  const list: T[] = [];
  for await (const item of items) list.push(item);
  return list;
}

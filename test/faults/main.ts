/** The bundle's entry: a process that runs the seeds which its parent sends it, one at a time. */
import { PROMISES } from "./checks/promises.ts";
import { replaceGlobals } from "./platform/globals.ts";
import { EPOCH } from "./platform/timeline.ts";
import type { Order, Result } from "./pool.ts";
import { beginRun, run } from "./run.ts";
import { outage } from "./scenarios/outage.ts";
import { storm } from "./scenarios/storm.ts";
import { chooseThresholds } from "./stand-ins/thresholds.ts";
import { world } from "./world.ts";

const SCENARIOS = { storm, outage };
const MOST_STEPS = 300_000;
const { setImmediate } = globalThis;

async function simulate({ scenario, seed, isTraced = false }: Order): Promise<Result> {
  beginRun(seed, isTraced);
  chooseThresholds();
  const { time } = run;
  let isOver = false;
  time.after(0, time.nature, async () => {
    await SCENARIOS[scenario]().catch(console.error);
    isOver = true;
  });
  await time.run(() => isOver || run.violation !== undefined || time.steps === MOST_STEPS).catch(console.error);
  // Rejections that nobody handled are reported only now.
  await new Promise((resolve) => setImmediate(resolve));
  if (!isOver) run.violate(PROMISES.progress, `the run is not over after ${time.steps} steps`);
  world.deployment.coordinator.storage.close();
  const { violation, counts, trace } = run;
  return { seed, steps: time.steps, virtualMs: time.now - EPOCH, violation, counts, trace };
}

replaceGlobals();
process.on("message", async (order: Order) => process.send?.(await simulate(order)));
process.send?.("ready");

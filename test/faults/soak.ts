/** `npm run soak`: many seeds of the fault simulation, or the trace of one. */
import { availableParallelism } from "node:os";
import { Command, InvalidArgumentError, Option } from "commander";
import { PLANTED } from "./planted.ts";
import { describeFailure, seedsFrom, simulate, totalCounts } from "./pool.ts";

const PROGRESS_EVERY = 1000;

function atLeast(least: number): (text: string) => number {
  return (text) => {
    if (!/^\d{1,15}$/.test(text) || Number(text) < least)
      throw new InvalidArgumentError(`Give a whole number from ${least}.`);
    return Number(text);
  };
}

const { seeds, from, processes, scenario, replay, plant, counts } = new Command("npm run soak --")
  .description("Runs Heddle under simulated faults, and checks its invariants after each step.")
  .option("--seeds <count>", "how many seeds to run", atLeast(1), 1000)
  .option("--from <seed>", "the first of them", atLeast(0), 1)
  .option("--processes <count>", "how many to run at once", atLeast(1), availableParallelism())
  .addOption(new Option("--scenario <name>", "what happens in each").choices(["storm", "outage"]).default("storm"))
  .option("--replay <seed>", "run this seed alone, and print all that happens", atLeast(0))
  .addOption(new Option("--plant <fault>", "plant a fault in the code first").choices(Object.keys(PLANTED)))
  .option("--counts", "list how often each feature was used and each fault struck")
  .parse()
  .opts();

const flags = `${scenario === "storm" ? "" : `--scenario ${scenario} `}${plant === undefined ? "" : `--plant ${plant} `}`;
const startedAtMs = performance.now();
let done = 0;
const results = await simulate({
  scenario,
  seeds: replay === undefined ? seedsFrom(from, seeds) : [replay],
  processes: replay === undefined ? Math.min(processes, seeds) : 1,
  isTraced: replay !== undefined,
  edits: plant === undefined ? [] : [PLANTED[plant]],
  onResult(result): undefined {
    if (result.trace !== undefined) console.log(result.trace.join("\n"));
    if (result.violation !== undefined) console.log(describeFailure(result, flags));
    if (++done % PROGRESS_EVERY === 0) console.error(`${done} of ${seeds} seeds`);
  },
});

if (counts)
  for (const [name, count] of Object.entries(totalCounts(results)).sort())
    console.log(`${String(count).padStart(10)}  ${name}`);
const steps = results.reduce((sum, result) => sum + result.steps, 0);
const violations = results.filter(({ violation }) => violation !== undefined).length;
const seconds = Math.round((performance.now() - startedAtMs) / 1000);
console.log(`${results.length} seeds, ${steps.toLocaleString("en")} steps, ${violations} violations, in ${seconds} s`);
process.exitCode = violations > 0 ? 1 : 0;

/** `npm run bench -- [--json] [--runs N] [--trace-pods FILE --trace-nodes FILE] [--swf FILE] [NAME…]`. `docs/performance.md` has the method and the current figures. */
import { parseArgs } from "node:util";
import { askToGrant, instantWork, shortWork } from "./control-plane.ts";
import { cost } from "./cost.ts";
import { type Benchmark, type Figure, percentile } from "./figures.ts";
import { flood } from "./flood.ts";
import { interfaces } from "./interfaces.ts";
import { plannerQuality } from "./planner.ts";
import { onThePlatform } from "./platform.ts";
import { manyQueues } from "./queues.ts";
import { realProcesses } from "./real-processes.ts";
import { refusals } from "./refusals.ts";
import { atTheLimits } from "./scale.ts";
import { workLostToShrinks } from "./shrinks.ts";
import { packTrace } from "./trace.ts";
import { updateThroughput, updateToApplied } from "./updates.ts";

const { values, positionals } = parseArgs({
  allowPositionals: true,
  options: {
    json: { type: "boolean" },
    runs: { type: "string", default: "3" },
    swf: { type: "string" },
    "trace-pods": { type: "string" },
    "trace-nodes": { type: "string" },
  },
});
const runs = Number(values.runs);
if (!Number.isInteger(runs) || runs < 1) throw new Error("--runs takes a whole number");

const { "trace-pods": pods, "trace-nodes": nodes, swf } = values;
const BENCHMARKS: Record<string, Benchmark> = {
  latency: askToGrant,
  instant: instantWork,
  short: shortWork,
  real: realProcesses,
  update: updateToApplied,
  updates: updateThroughput,
  queues: manyQueues,
  platform: onThePlatform,
  scale: atTheLimits,
  interfaces,
  cost,
  flood,
  refusals,
  planner: plannerQuality,
  ...(pods !== undefined && nodes !== undefined && { trace: packTrace(pods, nodes) }),
  ...(swf !== undefined && { shrinks: workLostToShrinks(swf) }),
};

const medians: Record<string, number> = {};
for (const name of positionals.length > 0 ? positionals : Object.keys(BENCHMARKS)) {
  const benchmark = BENCHMARKS[name];
  if (benchmark === undefined) throw new Error(`the benchmarks are ${Object.keys(BENCHMARKS).join(", ")}`);
  const figures: Figure[] = [];
  for (let run = 0; run < runs; run++) figures.push(...(await benchmark()));
  for (const [key, repeats] of Map.groupBy(figures, (figure) => figure.name)) {
    const { what, unit } = repeats[0] as Figure;
    const all = repeats.map(({ value }) => Number(value.toPrecision(3)));
    medians[key] = percentile(all, 0.5);
    console.error(`${what.padEnd(60)} ${String(medians[key]).padStart(7)} ${unit.padEnd(13)} (${all.join(", ")})`);
  }
}
if (values.json) console.log(JSON.stringify(medians));

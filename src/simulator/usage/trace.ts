/** A trace of use against request: for each series, what it asked for, and what it used in each step. */
import type { Usage } from "../../protocol/schemas/common.ts";
import { MAX_AMOUNT } from "../../protocol/units.ts";
import { type Row, readRows } from "../csv.ts";
import { quoted } from "../lines.ts";

/** Meters overshoot, but ten times the request is a column in some other unit. */
const MAX_PERCENT = 1000;

export interface Series {
  readonly request: Usage;
  /** For each step of the trace, clipped to the request. */
  readonly cpuMillis: Float64Array;
  readonly memoryMiB: Float64Array;
}

export interface Trace {
  readonly series: readonly Series[];
  readonly steps: number;
}

interface Sampled {
  readonly request: Usage;
  readonly row: Row<string>;
  readonly samples: Map<number, Usage>;
}

export async function readTrace(usageFile: string, requestsFile: string): Promise<Trace> {
  const byName = await readRequests(requestsFile);
  const steps = new Set<number>();
  let last: { step: number; row: Row<string> } | undefined;
  await readRows(usageFile, ["series", "step", "cpu_pct", "mem_pct"], (row) => {
    const name = row.text("series");
    const series = byName.get(name);
    if (series === undefined) throw row.fault(`series ${quoted(name)} is not in ${requestsFile}`);
    const { request, samples } = series;
    const step = row.number("step", 0, Number.MAX_SAFE_INTEGER);
    if (!Number.isInteger(step)) throw row.fault(`step is ${step}, and must be a whole number`);
    if (samples.has(step)) throw row.fault(`series ${quoted(name)} already has a sample for step ${step}`);
    const part = (column: "cpu_pct" | "mem_pct"): number =>
      Math.min(row.number(column, 0, MAX_PERCENT, "%"), 100) / 100;
    samples.set(step, {
      cpuMillis: Math.round(request.cpuMillis * part("cpu_pct")),
      memoryMiB: Math.round(request.memoryMiB * part("mem_pct")),
    });
    steps.add(step);
    if (last === undefined || step > last.step) last = { step, row };
  });
  if (last === undefined) throw new Error(`${usageFile} has no samples`);
  const first = steps.values().reduce((a, b) => Math.min(a, b));
  const length = last.step - first + 1;
  if (length > steps.size * 10)
    throw last.row.fault(`step is ${last.step}, but the file has only ${steps.size} steps; number them 0, 1, 2…`);
  // By name, so that the order of the rows does not change which tasks a seed draws.
  const series = [...byName]
    .sort(([a], [b]) => a.localeCompare(b, "en", { numeric: true }))
    .map(([name, sampled]) => {
      if (sampled.samples.size === 0) throw sampled.row.fault(`series ${quoted(name)} has no samples in ${usageFile}`);
      return filled(sampled, first, length);
    });
  return { series, steps: length };
}

async function readRequests(file: string): Promise<Map<string, Sampled>> {
  const byName = new Map<string, Sampled>();
  await readRows(file, ["series", "cores", "memory_mib"], (row) => {
    const name = row.text("series");
    const earlier = byName.get(name);
    if (earlier !== undefined) throw row.fault(`series ${quoted(name)} is already on line ${earlier.row.line}`);
    const memory = row.text("memory_mib");
    if (/^[1-9]\d{0,2}\.\d{3}$/.test(memory))
      throw row.fault(`memory_mib is ${memory}: the point could mean decimals or thousands; write whole MiB`);
    const request = {
      cpuMillis: Math.round(row.number("cores", 0.001, MAX_AMOUNT / 1000) * 1000),
      memoryMiB: Math.ceil(row.number("memory_mib", 0, MAX_AMOUNT)),
    };
    byName.set(name, { request, row, samples: new Map() });
  });
  if (byName.size === 0) throw new Error(`${file} has no series`);
  return byName;
}

/** A missing sample repeats the one before. Until its first, a series counts as using all that it asked for. */
function filled({ request, samples }: Sampled, first: number, length: number): Series {
  const series = { request, cpuMillis: new Float64Array(length), memoryMiB: new Float64Array(length) };
  let use = request;
  for (let step = 0; step < length; step++) {
    use = samples.get(first + step) ?? use;
    series.cpuMillis[step] = use.cpuMillis;
    series.memoryMiB[step] = use.memoryMiB;
  }
  return series;
}

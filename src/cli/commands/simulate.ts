import { statSync } from "node:fs";
import { basename } from "node:path";
import { type Command, Option } from "commander";
import type { ConfigDocument } from "../../client/index.ts";
import { LIMITS } from "../../protocol/limits.ts";
import type { Order } from "../../protocol/schemas/queues.ts";
import { type Parsed, parseCpu, parseDuration, parseMemory } from "../../protocol/units.ts";
import type { Report } from "../../simulator/index.ts";
import { canDrawProgress, drawProgress, endProgress } from "../display/progress-line.ts";
import { fields, table } from "../display/table.ts";
import { amount, choice, somePath, trimmed, wholeNumber } from "../flags.ts";
import { type Format, note, show } from "../terminal.ts";

const USAGE_NODES = 20;
const FOR_USAGE = "usage requests cpu memory steps stepTime backlog seed tenant queue promote onPreempt".split(" ");

interface Flags extends Format {
  swf?: string;
  order: Order;
  execution: "guaranteed" | "any";
  usage?: string;
  requests?: string;
  config?: string;
  html?: string;
  nodes?: number;
  cpu: number;
  memory: number;
  steps: number;
  stepTime: number;
  backlog: number;
  seed: number;
  tenant: string;
  queue?: string;
  promote?: "in-place" | "relocate" | "never";
  onPreempt?: "stop" | "pause" | "demote";
}

export function addSimulateCommand(program: Command): void {
  program
    .command("simulate")
    .description("replay a trace, to see what a policy is worth")
    .addOption(
      new Option("--swf <file>", "a batch log in the Standard Workload Format; may be gzipped")
        .argParser(somePath)
        .conflicts(FOR_USAGE),
    )
    .addOption(
      choice("--order <order>", "of a log's jobs", ["fifo", "fair", "short-first"]).default("fifo").conflicts("usage"),
    )
    .addOption(
      choice("--execution <type>", "of a log's jobs", ["guaranteed", "any"]).default("guaranteed").conflicts("usage"),
    )
    .option("--usage <file>", "CSV with series, step, cpu_pct and mem_pct; may be gzipped", somePath)
    .option("--requests <file>", "CSV with series, cores and memory_mib; may be gzipped", somePath)
    .option("--config <file>", "the configuration to try, as for `config apply`", somePath)
    .option("--html <file>", "also write a report with plots", somePath)
    .option(
      "--nodes <count>",
      `the size of the fleet (default: ${USAGE_NODES}, or a log's processors)`,
      wholeNumber(1, LIMITS.nodes),
    )
    .addOption(positive("--cpu <amount>", "of each node", parseCpu, "32"))
    .addOption(positive("--memory <amount>", "of each node", parseMemory, "128Gi"))
    .option("--steps <count>", "how many steps to replay", wholeNumber(1, 1_000_000), 2000)
    .addOption(positive("--step-time <duration>", "how long a step of the trace is", parseDuration, "5m"))
    .option("--backlog <count>", "how many tasks wait at any time", wholeNumber(1, LIMITS.liveApps), 100)
    .option("--seed <number>", "chooses the tasks", wholeNumber(1, 2 ** 32 - 1), 1)
    .option("--tenant <name>", "whose tasks they are", trimmed, "default")
    .option("--queue <path>", "their queue (default: the tenant's default)", trimmed)
    .addOption(choice("--promote <policy>", "of the tasks (default: in-place)", ["in-place", "relocate", "never"]))
    .addOption(choice("--on-preempt <action>", "of the tasks (default: stop)", ["stop", "pause", "demote"]))
    .action(simulate);
}

function positive(flags: string, description: string, parse: (text: string) => Parsed, fallback: string): Option {
  const read = amount((text) => (parse(text).value === 0 ? { error: "It must be more than zero." } : parse(text)));
  return new Option(flags, description).argParser(read).default(read(fallback), fallback);
}

interface Result {
  data: object;
  report: Report;
}

async function simulateUsage(flags: Flags, config: ConfigDocument): Promise<Result> {
  const {
    usage,
    requests,
    nodes = USAGE_NODES,
    cpu,
    memory,
    steps,
    stepTime,
    backlog,
    seed,
    tenant,
    queue,
    promote,
    onPreempt,
  } = flags;
  if (usage === undefined || requests === undefined)
    throw new Error("Give a trace: --usage with --requests, or --swf.");
  const { readTrace, replayUsage, reportOn } = await import("../../simulator/index.ts");
  const fleet = { nodes, capacity: { cpuMillis: cpu, memoryMiB: memory, gpus: 0 } };
  const settings = { fleet, config, steps, stepMs: stepTime, backlog, seed, tenant, queue, promote, onPreempt };
  const trace = await readTrace(usage, requests);
  const replay = withProgressBar((onProgress) => replayUsage(trace, settings, onProgress));
  return { data: { ...replay.summary, settings }, report: reportOn(replay, settings, basename(usage)) };
}

async function simulateLog(file: string, { nodes, order, execution }: Flags, config: ConfigDocument): Promise<Result> {
  const { readLog, replayLog, reportOnLog } = await import("../../simulator/index.ts");
  const settings = { config, nodes, order, execution };
  const log = await readLog(file);
  const replay = withProgressBar((onProgress) => replayLog(log, settings, onProgress));
  return { data: { ...replay.summary, settings }, report: reportOnLog(replay, settings, basename(file)) };
}

async function simulate(flags: Flags): Promise<void> {
  const { html, swf, usage, requests } = flags;
  const input =
    html && [swf, usage, requests, flags.config].find((file) => file !== undefined && isSameFile(file, html));
  if (input) throw new Error(`--html would overwrite ${input}, which is being replayed.`);
  const { config, text } = await readConfig(flags.config);
  const { data, report } = await (flags.swf === undefined
    ? simulateUsage(flags, config)
    : simulateLog(flags.swf, flags, config));
  const [names = [], ...rows] = report.table;
  show(flags, data, () => [
    fields(report.setting),
    "",
    table(rows, Object.fromEntries(names.map((name, i) => [name, (row: readonly string[]) => row[i]])), {
      amounts: names.slice(1),
    }),
    "",
    `${report.headlines.map(({ value, meaning }) => `${value} ${meaning}`).join(", ")}.`,
  ]);
  // After the summary, so that a path which cannot be written does not cost the whole replay.
  if (flags.html === undefined) return;
  const { renderPage } = await import("../../simulator/index.ts");
  const { writeFile } = await import("node:fs/promises");
  await writeFile(flags.html, renderPage(report, text)).catch((error: Error) => {
    throw new Error(`Cannot write the report: ${error.message}`);
  });
  note(`Wrote ${flags.html}.`);
}

function isSameFile(...paths: [string, string]): boolean {
  const [a, b] = paths.map((path) => statSync(path, { throwIfNoEntry: false }));
  return a !== undefined && a.ino === b?.ino && a.dev === b.dev;
}

async function readConfig(file: string | undefined): Promise<{ config: ConfigDocument; text: string }> {
  if (file === undefined) return { config: {}, text: "The defaults." };
  const [{ readConfigFile }, { yamlLines }] = await Promise.all([
    import("../config-file.ts"),
    import("../document.ts"),
  ]);
  const { config } = await readConfigFile(file);
  return { config, text: yamlLines(config).join("\n") };
}

function withProgressBar<T>(work: (onProgress?: (part: number) => void) => T): T {
  if (!canDrawProgress()) return work();
  try {
    return work((part) => drawProgress(part, `${Math.floor(part * 100)}%`));
  } finally {
    endProgress();
  }
}

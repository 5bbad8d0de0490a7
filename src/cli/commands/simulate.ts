import { writeFile } from "node:fs/promises";
import { basename } from "node:path";
import { type Command, Option } from "commander";
import type { ConfigDocument } from "../../client/index.ts";
import { LIMITS } from "../../protocol/limits.ts";
import { type Parsed, parseCpu, parseDuration, parseMemory } from "../../protocol/units.ts";
import { amount, choice, trimmed, wholeNumber } from "../flags.ts";
import { type Format, fields, note, show, table } from "../terminal.ts";

const BAR_WIDTH = 30;

interface Flags extends Format {
  usage: string;
  requests: string;
  config?: string;
  html?: string;
  nodes: number;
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
    .description("replay a trace through the real scheduler, to see what a policy is worth")
    .requiredOption("--usage <file>", "CSV with series, step, cpu_pct and mem_pct; may be gzipped")
    .requiredOption("--requests <file>", "CSV with series, cores and memory_mib; may be gzipped")
    .option("--config <file>", "the configuration to try, as for `config apply`")
    .option("--html <file>", "also write a report with plots")
    .option("--nodes <count>", "the size of the fleet", wholeNumber(1, LIMITS.nodes), 20)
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

async function simulate(flags: Flags): Promise<void> {
  const { readTrace, renderPage, replayUsage, reportOn } = await import("../../simulator/index.ts");
  const { nodes, cpu, memory, steps, stepTime, backlog, seed, tenant, queue, promote, onPreempt } = flags;
  const { config, text } = await readConfig(flags.config);
  const fleet = { nodes, capacity: { cpuMillis: cpu, memoryMiB: memory, gpus: 0 } };
  const settings = { fleet, config, steps, stepMs: stepTime, backlog, seed, tenant, queue, promote, onPreempt };
  const trace = await readTrace(flags.usage, flags.requests);
  const replay = withProgressBar((onProgress) => replayUsage(trace, settings, onProgress));
  const report = reportOn(replay, settings, basename(flags.usage));
  const [names = [], ...rows] = report.table;
  show(flags, { ...replay.summary, settings }, () => [
    ...fields(report.setting),
    "",
    ...table(rows, Object.fromEntries(names.map((name, i) => [name, (row: readonly string[]) => row[i]]))),
    "",
    `${report.headlines.map(({ value, meaning }) => `${value} ${meaning}`).join(", ")}.`,
  ]);
  // After the summary, so that a path which cannot be written does not cost the whole replay.
  if (flags.html === undefined) return;
  await writeFile(flags.html, renderPage(report, text)).catch((error: Error) => {
    throw new Error(`Cannot write the report: ${error.message}`);
  });
  note(`Wrote ${flags.html}.`);
}

async function readConfig(file: string | undefined): Promise<{ config: ConfigDocument; text: string }> {
  if (file === undefined) return { config: {}, text: "The defaults." };
  const [{ UserDocument, yamlLines }, { Config }] = await Promise.all([
    import("../document.ts"),
    import("../../protocol/schemas/config.ts"),
  ]);
  const document = await UserDocument.read(file);
  document.check(Config);
  return { config: document.value as ConfigDocument, text: yamlLines(document.value).join("\n") };
}

function withProgressBar<T>(work: (onProgress?: (part: number) => void) => T): T {
  const { stderr } = process;
  if (!stderr.isTTY) return work();
  let shown = "";
  try {
    return work((part) => {
      const bar = `[${"#".repeat(part * BAR_WIDTH).padEnd(BAR_WIDTH)}] ${Math.floor(part * 100)}%`;
      if (bar !== shown) stderr.write(`\r${bar}`);
      shown = bar;
    });
  } finally {
    stderr.write(`\r${" ".repeat(shown.length)}\r`);
  }
}

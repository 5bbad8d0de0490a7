/** Replays a batch log: a node for each processor, and each job a gang whose lease is the time that it requested. */
import { max, mean, sum } from "d3-array";
import { LIMITS } from "../../protocol/limits.ts";
import type { AskRequest } from "../../protocol/schemas/asks.ts";
import type { ConfigDocument } from "../../protocol/schemas/config.ts";
import type { Order } from "../../protocol/schemas/queues.ts";
import type { Program } from "../engine/machine.ts";
import { LAUNCH, Simulation } from "../engine/simulation.ts";
import type { Job, Log } from "./swf.ts";

const PROCESSOR = { cpuMillis: 1000, memoryMiB: 0, gpus: 0 };
/** Slowdown counts a shorter job as this long, or jobs of a second would decide the mean. */
const SHORTEST_MS = 10_000;
const HOUR_MS = 3_600_000;
const TENANT = "default";

export interface LogSettings {
  readonly config: ConfigDocument;
  /** The log's own, if absent. */
  readonly nodes: number | undefined;
  readonly order: Order;
  readonly execution: NonNullable<AskRequest["execution"]>;
}

interface LogSummary {
  readonly jobs: number;
  readonly dropped: number;
  /** Those that their lease stopped. It counts from the grant, which may be a moment before they can start. */
  readonly cutShort: number;
  readonly nodes: number;
  readonly meanWaitSeconds: number;
  readonly maxWaitSeconds: number;
  readonly meanBoundedSlowdown: number;
  readonly workCpuHours: number;
  readonly lostCpuHours: number;
}

export interface LogReplay {
  readonly summary: LogSummary;
  /** Of each job, in the log's order. Attempts that were lost count as waiting. */
  readonly waitsMs: readonly number[];
}

interface Running extends Program {
  readonly job: Job;
  endedAt?: number;
  isCutShort?: boolean;
}

export function replayLog(log: Log, settings: LogSettings, onProgress?: (part: number) => void): LogReplay {
  const { jobs, dropped } = log;
  const nodes = fleetFor(log, settings);
  const runs = jobs.map((job): Running => ({ job, durationMs: job.runMs, demand: () => PROCESSOR }));
  let lostMs = 0;
  const simulation: Simulation<Running> = new Simulation(
    { fleet: { nodes, capacity: PROCESSOR }, config: configFor(settings), forecasts: false },
    {
      onExit: (run, { doneMs }, { reason }) => {
        run.isCutShort ||= reason === "lease-expired";
        if (reason !== "exited" && !run.isCutShort) lostMs += doneMs;
      },
      onEvent: (run, { what }) => {
        if (what.type === "app.finished" && (what.state === "succeeded" || run.isCutShort))
          run.endedAt = simulation.clock.now;
      },
    },
  );
  for (const [i, run] of runs.entries()) {
    simulation.runUntil(run.job.submitMs);
    simulation.submit(TENANT, { name: `job-${i}`, asks: [askFor(run.job, settings)] }, run);
    onProgress?.(i / runs.length);
  }
  // Even one after another, they would be done in the sum of their times.
  const giveUpAt = simulation.clock.now + 2 * sum(jobs, ({ runMs }) => runMs);
  while (simulation.cluster.apps.size > 0 && simulation.clock.now < giveUpAt)
    simulation.runUntil(simulation.clock.now + HOUR_MS);
  const unfinished = runs.filter(({ endedAt }) => endedAt === undefined).length;
  if (unfinished > 0) throw new Error(`${unfinished} of the jobs did not succeed under this configuration`);

  const waitsMs = runs.map(({ job, endedAt = 0 }) => endedAt - job.submitMs - job.runMs);
  const slowdownOf = ({ job, endedAt = 0 }: Running): number =>
    Math.max((endedAt - job.submitMs) / Math.max(job.runMs, SHORTEST_MS), 1);
  const summary = {
    jobs: jobs.length,
    dropped,
    cutShort: runs.filter(({ isCutShort }) => isCutShort).length,
    nodes,
    meanWaitSeconds: (mean(waitsMs) ?? 0) / 1000,
    maxWaitSeconds: (max(waitsMs) ?? 0) / 1000,
    meanBoundedSlowdown: mean(runs, slowdownOf) ?? 1,
    workCpuHours: sum(jobs, ({ runMs, processors }) => runMs * processors) / HOUR_MS,
    lostCpuHours: lostMs / HOUR_MS,
  };
  return { summary, waitsMs };
}

function fleetFor({ jobs, processors }: Log, settings: LogSettings): number {
  const widest = max(jobs, (job) => job.processors) ?? 1;
  const nodes = settings.nodes ?? processors ?? widest;
  if (widest > nodes) throw new Error(`A job needs ${widest} processors, and there are ${nodes}. Give more --nodes.`);
  if (nodes > LIMITS.nodes) throw new Error(`The log needs ${nodes} nodes, and a cluster has at most ${LIMITS.nodes}.`);
  return nodes;
}

function configFor({ config, order }: LogSettings): ConfigDocument {
  return { ...config, tenants: { ...config.tenants, [TENANT]: { ...config.tenants?.[TENANT], order } } };
}

function askFor({ processors, requestedMs }: Job, { execution }: LogSettings): AskRequest {
  const lease = requestedMs === undefined ? undefined : { durationMs: requestedMs };
  return { name: "main", count: processors, resources: PROCESSOR, gang: true, lease, execution, launch: LAUNCH };
}

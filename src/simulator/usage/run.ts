/** One run of a trace's tasks through a simulated cluster. `docs/simulate.md` defines its figures. */
import { max, mean, sum } from "d3-array";
import type { EventRecord } from "../../core/cluster/records.ts";
import { succeeded } from "../../protocol/outcomes.ts";
import type { AskRequest } from "../../protocol/schemas/asks.ts";
import type { Usage } from "../../protocol/schemas/common.ts";
import type { ConfigDocument } from "../../protocol/schemas/config.ts";
import type { Outcome, OutcomeReason } from "../../protocol/schemas/containers.ts";
import type { Process, Program } from "../engine/machine.ts";
import { type Fleet, LAUNCH, Simulation } from "../engine/simulation.ts";
import { type Drawn, drawTasks } from "./tasks.ts";
import type { Series } from "./trace.ts";

const CPU_HOUR = 1000 * 3_600_000;

export interface UsageSettings extends Pick<AskRequest, "promote" | "onPreempt"> {
  readonly fleet: Fleet;
  readonly config: ConfigDocument;
  readonly tenant: string;
  readonly queue?: string;
  readonly steps: number;
  readonly stepMs: number;
  /** How many tasks wait for their first container at any time. */
  readonly backlog: number;
  readonly seed: number;
}

/** The fleet just after use has changed, before anything has reacted. Shares are of the fleet's capacity. */
export interface Moment {
  readonly atMs: number;
  readonly workCpuHours: number;
  readonly lostCpuHours: number;
  readonly cpuAllocated: number;
  readonly cpuUsed: number;
  readonly memoryAllocated: number;
  readonly memoryUsed: number;
  /** Of the one node that uses most. */
  readonly peakNodeMemory: number;
  /** The share of the nodes on which demand passes the CPU. */
  readonly cpuOverload: number;
}

interface Counts {
  tasksFinished: number;
  workCpuHours: number;
  lostCpuHours: number;
  evictions: Partial<Record<OutcomeReason, number>>;
  guaranteedEvictions: number;
  promotions: number;
}

export interface Figures extends Readonly<Counts>, Omit<Moment, "atMs"> {
  readonly meanSlowdown: number;
}

export interface Run {
  readonly figures: Figures;
  readonly timeline: readonly Moment[];
}

interface Task extends Program {
  hasBeenGranted: boolean;
}

export class UsageRun {
  readonly #settings: UsageSettings;
  readonly #execution: "guaranteed" | "any";
  readonly #tasks: Iterator<Drawn, never>;
  readonly #simulation: Simulation<Task>;
  readonly #timeline: Moment[] = [];
  readonly #counts: Counts = {
    tasksFinished: 0,
    workCpuHours: 0,
    lostCpuHours: 0,
    evictions: {},
    guaranteedEvictions: 0,
    promotions: 0,
  };
  #slowdowns = 0;
  #step = 0;

  constructor(series: readonly Series[], settings: UsageSettings, execution: "guaranteed" | "any") {
    const { fleet, config, seed, backlog } = settings;
    this.#settings = settings;
    this.#execution = execution;
    this.#tasks = drawTasks(series, seed);
    this.#simulation = new Simulation(
      { fleet, config, forecasts: execution === "any" },
      {
        onEvent: (task, event) => this.#onEvent(task, event),
        onExit: (_, process, outcome) => this.#onExit(process, outcome),
      },
    );
    for (let waiting = 0; waiting < backlog; waiting++) this.#submitNext();
  }

  /** Runs to the end of the present step, where use changes whether or not any forecast saw it coming. */
  runStep(): void {
    this.#simulation.runUntil((this.#step + 1) * this.#settings.stepMs);
    this.#step += 1;
    this.#simulation.onDemandChanged();
    this.#timeline.push(this.#moment());
  }

  result(): Run {
    const timeline = this.#timeline;
    const average = (key: keyof Moment): number => mean(timeline, (moment) => moment[key]) ?? 0;
    const figures = {
      ...this.#counts,
      meanSlowdown: this.#slowdowns / this.#counts.tasksFinished,
      cpuAllocated: average("cpuAllocated"),
      cpuUsed: average("cpuUsed"),
      cpuOverload: average("cpuOverload"),
      memoryAllocated: average("memoryAllocated"),
      memoryUsed: average("memoryUsed"),
      peakNodeMemory: max(timeline, (moment) => moment.peakNodeMemory) ?? 0,
    };
    return { figures, timeline };
  }

  #submitNext(): void {
    const { tenant, queue, promote, onPreempt, stepMs } = this.#settings;
    const { series, steps } = this.#tasks.next().value;
    const demand = (): Usage => {
      const step = this.#step % series.cpuMillis.length;
      return { cpuMillis: series.cpuMillis[step] as number, memoryMiB: series.memoryMiB[step] as number };
    };
    const ask = { name: "main", resources: series.request, execution: this.#execution, promote, onPreempt };
    this.#simulation.submit(
      tenant,
      { name: "task", queue, asks: [{ ...ask, launch: LAUNCH }] },
      { durationMs: steps * stepMs, demand, hasBeenGranted: false },
    );
  }

  #onEvent(task: Task, { what }: EventRecord): void {
    if (what.type === "container.updated" && what.cause === "promotion") this.#counts.promotions += 1;
    if (what.type !== "container.allocated" || task.hasBeenGranted) return;
    // A large task keeps its place until it is granted, so those that run are a fair sample of the stream.
    task.hasBeenGranted = true;
    this.#submitNext();
  }

  #onExit({ program, standing, startedAt, doneMs }: Process, outcome: Outcome): void {
    const counts = this.#counts;
    const { cpuMillis } = standing.resources;
    if (succeeded(outcome)) {
      counts.tasksFinished += 1;
      counts.workCpuHours += (cpuMillis * program.durationMs) / CPU_HOUR;
      this.#slowdowns += (this.#simulation.clock.now - startedAt) / program.durationMs;
      return;
    }
    counts.lostCpuHours += (cpuMillis * doneMs) / CPU_HOUR;
    counts.evictions[outcome.reason] = (counts.evictions[outcome.reason] ?? 0) + 1;
    if (standing.execution === "guaranteed") counts.guaranteedEvictions += 1;
  }

  #moment(): Moment {
    const { clock, cluster, machines } = this.#simulation;
    const { capacity, root } = cluster;
    const node = this.#settings.fleet.capacity;
    const loads = machines.map(({ load }) => load);
    const allocated = (key: keyof Usage): number => (root.guaranteed[key] + root.opportunistic[key]) / capacity[key];
    return {
      atMs: clock.now,
      workCpuHours: this.#counts.workCpuHours,
      lostCpuHours: this.#counts.lostCpuHours,
      cpuAllocated: allocated("cpuMillis"),
      cpuUsed: sum(loads, (load) => load.cpuUsedMillis) / capacity.cpuMillis,
      memoryAllocated: allocated("memoryMiB"),
      memoryUsed: sum(loads, (load) => load.memoryUsedMiB) / capacity.memoryMiB,
      peakNodeMemory: (max(loads, (load) => load.memoryUsedMiB) ?? 0) / node.memoryMiB,
      cpuOverload: loads.filter((load) => load.cpuDemandMillis > node.cpuMillis).length / loads.length,
    };
  }
}

/** Measures the machine and its containers in one pass. */
import type { Sample } from "../../protocol/schemas/agent.ts";
import type { Usage } from "../../protocol/schemas/common.ts";
import type { Interval } from "../driver.ts";
import { MiB } from "./enclosure.ts";
import type { ProcessTable } from "./process-table.ts";
import type { Run } from "./run.ts";

/** Finding a thread that is ready to run takes a read for each, so it is not done with every sample. */
const RUNNABLE_EVERY_MS = 3000;

export class Meter {
  readonly #table: ProcessTable;
  readonly #runCpuMs = new WeakMap<Run, number>();
  #atMs = performance.now();
  #runnableAtMs = this.#atMs;
  #machineCpuMs: number;
  #unseen = 0;
  #latest: Sample;

  constructor(table: ProcessTable) {
    this.#table = table;
    this.#machineCpuMs = table.machine().cpuMs;
    this.#latest = { cpuMillis: 0, memoryMiB: this.machineMemoryMiB(), containers: [] };
  }

  get latest(): Sample {
    return this.#latest;
  }

  machineMemoryMiB(): number {
    return Math.ceil(this.#table.machine().memoryBytes / MiB);
  }

  onEnd(run: Run): void {
    if (!this.#runCpuMs.has(run)) this.#unseen += 1;
  }

  /** The runs must have just been looked at. */
  measure(runs: Run[]): { sample: Sample; interval: Interval } {
    const now = performance.now();
    const elapsedMs = now - this.#atMs;
    const { cpuMs, memoryBytes } = this.#table.machine();
    this.#latest = {
      cpuMillis: rate(cpuMs - this.#machineCpuMs, elapsedMs),
      memoryMiB: Math.ceil(memoryBytes / MiB),
      containers: runs.map((run) => ({ id: run.id, ...this.#measureRun(run, elapsedMs) })),
    };
    const interval = { elapsedMs, unseen: this.#unseen, runnable: this.#runnable(runs, now) };
    this.#atMs = now;
    this.#machineCpuMs = cpuMs;
    this.#unseen = 0;
    return { sample: this.#latest, interval };
  }

  #measureRun(run: Run, elapsedMs: number): Usage {
    const { cpuMs, memoryMiB } = run.sample();
    const cpuMillis = rate(cpuMs - (this.#runCpuMs.get(run) ?? 0), elapsedMs);
    this.#runCpuMs.set(run, cpuMs);
    return { cpuMillis, memoryMiB };
  }

  #runnable(runs: Run[], now: number): string[] | undefined {
    if (now - this.#runnableAtMs < RUNNABLE_EVERY_MS) return undefined;
    this.#runnableAtMs = now;
    return runs
      .filter(({ occupant }) => occupant.execution === "opportunistic")
      .filter(({ enclosure }) => enclosure.processes().some((pid) => this.#table.isRunnable(pid)))
      .map(({ id }) => id);
  }
}

/** A tree's total falls when an orphan ends, for nobody in the tree inherits its time. */
function rate(cpuMs: number, elapsedMs: number): number {
  return Math.max(0, Math.round((1000 * cpuMs) / elapsedMs));
}

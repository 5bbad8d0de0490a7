/** Measures the machine and its containers in one pass. */
import type { Sample } from "../../protocol/schemas/agent.ts";
import type { Usage } from "../../protocol/schemas/common.ts";
import { MiB } from "./enclosure.ts";
import type { ProcessTable } from "./process-table.ts";
import type { Run } from "./run.ts";

export class Meter {
  readonly #table: ProcessTable;
  readonly #runCpuMs = new WeakMap<Run, number>();
  #atMs = performance.now();
  #machineCpuMs: number;
  #latest: Sample;

  constructor(table: ProcessTable) {
    const { cpuMs, memoryBytes } = table.machine();
    this.#table = table;
    this.#machineCpuMs = cpuMs;
    this.#latest = { cpuMillis: 0, memoryMiB: Math.ceil(memoryBytes / MiB), containers: [] };
  }

  get latest(): Sample {
    return this.#latest;
  }

  /** The runs must have just been looked at. */
  measure(runs: Run[]): Sample {
    const now = performance.now();
    const elapsedMs = now - this.#atMs;
    const { cpuMs, memoryBytes } = this.#table.machine();
    this.#latest = {
      cpuMillis: rate(cpuMs - this.#machineCpuMs, elapsedMs),
      memoryMiB: Math.ceil(memoryBytes / MiB),
      containers: runs.map((run) => ({ id: run.id, ...this.#measureRun(run, elapsedMs) })),
    };
    this.#atMs = now;
    this.#machineCpuMs = cpuMs;
    return this.#latest;
  }

  #measureRun(run: Run, elapsedMs: number): Usage {
    const { cpuMs, memoryMiB } = run.sample();
    const cpuMillis = rate(cpuMs - (this.#runCpuMs.get(run) ?? 0), elapsedMs);
    this.#runCpuMs.set(run, cpuMs);
    return { cpuMillis, memoryMiB };
  }
}

/** A tree's total falls when an orphan ends, for nobody in the tree inherits its time. */
function rate(cpuMs: number, elapsedMs: number): number {
  return Math.max(0, Math.round((1000 * cpuMs) / elapsedMs));
}

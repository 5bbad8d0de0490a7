/** Measures the machine and its containers in one pass, and dooms those that are over their bounds. */
import type { Sample } from "../../protocol/schemas/agent.ts";
import type { Usage } from "../../protocol/schemas/common.ts";
import type { ProcessTable } from "./process-table.ts";
import type { Run } from "./run.ts";

const MiB = 1024 * 1024;

interface Reading {
  cpuMs: number;
  wasOverMemory: boolean;
}

export class Meter {
  readonly #table: ProcessTable;
  readonly #readings = new WeakMap<Run, Reading>();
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

  /** The runs' trees must have just been looked at. */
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
    const { memoryMiB: limitMiB = Number.POSITIVE_INFINITY, maxProcesses = Number.POSITIVE_INFINITY } =
      run.bounds ?? {};
    const members = [...run.tree.members.values()];
    const totalMiB = (bytesOf: (pid: number) => number): number =>
      Math.ceil(members.reduce((total, { pid }) => total + bytesOf(pid), 0) / MiB);

    let memoryMiB = totalMiB((pid) => this.#table.memoryBytes(pid));
    if (members.length > maxProcesses) {
      run.doom({ reason: "exited", message: `killed for running more than ${maxProcesses} processes` });
    } else if (memoryMiB > limitMiB && members.length > 1) {
      memoryMiB = totalMiB((pid) => this.#table.memoryShareBytes(pid, run.tree.user));
    }

    const before = this.#readings.get(run);
    const isOver = memoryMiB > limitMiB;
    // Until it execs, a child of vfork shows all of its parent's memory as its own. That does not last two samples.
    if (isOver && (members.length === 1 || before?.wasOverMemory)) {
      const message = `used ${memoryMiB} MiB of memory, over its limit of ${limitMiB} MiB`;
      run.doom({ reason: "out-of-memory", message, peakMemoryMiB: memoryMiB });
    }
    const cpuMs = members.reduce((total, member) => total + member.cpuMs, 0);
    this.#readings.set(run, { cpuMs, wasOverMemory: isOver });
    return { cpuMillis: rate(cpuMs - (before?.cpuMs ?? 0), elapsedMs), memoryMiB };
  }
}

/** A tree's total falls when an orphan ends, for nobody in the tree inherits its time. */
function rate(cpuMs: number, elapsedMs: number): number {
  return Math.max(0, Math.round((1000 * cpuMs) / elapsedMs));
}

/** The enclosure of the `cgroup` driver: the kernel knows a container's processes, and holds them to its limits. */
import { mkdirSync, rmdirSync } from "node:fs";
import { cpus } from "node:os";
import { dirname } from "node:path";
import { ifPresent } from "../data-directory.ts";
import type { Allotment, Denial } from "../driver.ts";
import { type Enclosure, MiB, type Reading, type Verdict } from "../keeper/enclosure.ts";
import { setKillOrder } from "../keeper/precedence.ts";
import type { ProcessTable } from "../keeper/process-table.ts";
import { logAsJson } from "../log.ts";
import { move, read, readCounters, readProcesses, write } from "./files.ts";
import { markForGuard, wasEvictedByGuard } from "./guard.ts";
import { lowerLimit, usedBytes } from "./memory.ts";

const PERIOD_MICROS = 100_000;
const LEAST_QUOTA_MICROS = 1000;
const MOST_WEIGHT = 10_000;
/** The kernel's usual 100, unless the machine has so many CPUs that large containers would all weigh the same. */
const WEIGHT_PER_CPU = Math.min(100, MOST_WEIGHT / cpus().length);
/** The kernel's cap counts threads. */
const THREADS_PER_PROCESS = 4;
const EVICTED_BY_GUARD: Verdict = {
  reason: "pressure",
  message: "evicted with all other opportunistic work, because the node's memory was about to run out",
};

/** After the machine has restarted the group is gone, which reads as empty. */
export class Group implements Enclosure {
  readonly subtree: string;
  readonly #path: string;
  /** Where processes that were in the idle class go to die. */
  readonly #exitPath: string;
  readonly #table: ProcessTable;
  #hasBeenIdle = false;

  constructor(path: string, table: ProcessTable) {
    this.subtree = dirname(path);
    this.#path = path;
    this.#exitPath = `${path}.exit`;
    this.#table = table;
  }

  /** Makes the group, with this process in it. The process must wait, without forking, until this has returned. */
  create(pid: number, allotment: Allotment, maxProcesses: number): void {
    const path = this.#path;
    mkdirSync(path);
    try {
      write(path, "cgroup.max.descendants", 0);
      write(path, "pids.max", maxProcesses * THREADS_PER_PROCESS);
      write(path, "memory.oom.group", 1);
      // A kernel without swap has no such file.
      ifPresent(() => write(path, "memory.swap.max", 0));
      this.#setMemory(allotment);
      this.#setCpu(allotment);
      this.#mark(allotment);
      if (allotment.paused) this.setPaused(true);
      write(path, "cgroup.procs", pid);
    } catch (error) {
      this.close();
      throw error;
    }
    setKillOrder([pid], allotment.execution);
  }

  processes(): number[] {
    return ifPresent(() => readProcesses(this.#path)) ?? [];
  }

  isAlive(leader: number): boolean {
    return this.#table.info(leader) !== undefined;
  }

  isEmpty(): boolean {
    return [this.#path, this.#exitPath].every(
      (path) => ifPresent(() => readCounters(path, "cgroup.events").populated) !== 1,
    );
  }

  measure(): Reading {
    const measure = (): Reading => ({
      cpuMs: (readCounters(this.#path, "cpu.stat").usage_usec ?? 0) / 1000,
      memoryMiB: Math.ceil(usedBytes(this.#path) / MiB),
    });
    return ifPresent(measure) ?? { cpuMs: 0, memoryMiB: 0 };
  }

  /** Lower memory comes first, as only it can be denied. More memory comes last, as only it cannot be taken back. */
  async change(from: Allotment, to: Allotment): Promise<Denial | undefined> {
    const growthMiB = to.resources.memoryMiB - from.resources.memoryMiB;
    try {
      // One that is being promoted counts as guaranteed already.
      if (to.execution === "guaranteed") this.#mark(to);
      const denial =
        growthMiB < 0 ? await lowerLimit(this.#path, to.resources.memoryMiB, () => this.#hurry()) : undefined;
      this.#setCpu(denial === undefined ? to : from);
      this.#mark(denial === undefined ? to : from);
      if (growthMiB > 0) this.#setMemory(to);
      return denial;
    } catch (error) {
      this.#setMemory(from);
      this.#setCpu(from);
      this.#mark(from);
      throw error;
    }
  }

  rank({ execution }: Allotment): void {
    setKillOrder(this.processes(), execution);
  }

  schedule(allotment: Allotment): void {
    ifPresent(() => this.#setCpu(allotment));
  }

  setPaused(isPaused: boolean): void {
    ifPresent(() => write(this.#path, "cgroup.freeze", isPaused ? 1 : 0));
  }

  kill(): void {
    if (this.isEmpty()) return;
    ifPresent(() => {
      this.#hurry();
      write(this.#path, "cgroup.kill", 1);
    });
    if (this.#hasBeenIdle) this.#escapeDebt();
  }

  verdict(): Verdict | undefined {
    const { oom, oom_kill } = ifPresent(() => readCounters(this.#path, "memory.events")) ?? {};
    if (!oom_kill) return wasEvictedByGuard(this.#path) ? EVICTED_BY_GUARD : undefined;
    if (!oom) return { reason: "pressure", message: "killed by the kernel because the machine ran out of memory" };
    const limitMiB = Math.round(Number(read(this.#path, "memory.max")) / MiB);
    return {
      reason: "out-of-memory",
      message: `needed more than its ${limitMiB} MiB of memory`,
      peakMemoryMiB: limitMiB,
    };
  }

  close(): void {
    try {
      for (const path of [this.#exitPath, this.#path]) ifPresent(() => rmdirSync(path));
    } catch (error) {
      logAsJson({ event: "cgroup.failed", message: `Cannot remove a cgroup: ${error}` });
    }
  }

  #mark({ execution }: Allotment): void {
    markForGuard(this.#path, execution === "opportunistic" ? "borrower" : "owner");
  }

  #setMemory({ resources }: Allotment): void {
    write(this.#path, "memory.max", resources.memoryMiB * MiB);
  }

  #setCpu({ resources: { cpuMillis }, execution }: Allotment): void {
    const quota = Math.max(LEAST_QUOTA_MICROS, (cpuMillis * PERIOD_MICROS) / 1000);
    write(this.#path, "cpu.max", `${quota} ${PERIOD_MICROS}`);
    this.#hasBeenIdle ||= execution === "opportunistic";
    write(this.#path, "cpu.idle", execution === "opportunistic" ? 1 : 0);
    // An idle group takes no weight, and one that has just stopped being idle has lost its own.
    if (execution === "opportunistic") return;
    const weight = Math.round((cpuMillis * WEIGHT_PER_CPU) / 1000);
    write(this.#path, "cpu.weight", Math.min(Math.max(weight, 1), MOST_WEIGHT));
  }

  /**
   * Before Linux 6.6, a group that leaves the idle class waits for seconds, until others have caught up with the CPU
   * time that it had there. A new group owes nothing. The processes are killed already, so they escape no limit.
   */
  #escapeDebt(): void {
    this.#hasBeenIdle = false;
    try {
      markForGuard(this.#path, "dying");
      mkdirSync(this.#exitPath);
      markForGuard(this.#exitPath, "dying");
      write(this.#exitPath, "cpu.weight", MOST_WEIGHT);
      for (const pid of this.processes()) move(pid, this.#exitPath);
    } catch (error) {
      logAsJson({ event: "cgroup.failed", message: `Cannot hurry a killed container: ${error}` });
    }
  }

  /** A process needs CPU even to freeze or to die, and others may be waiting for its memory. */
  #hurry(): void {
    write(this.#path, "cpu.max", "max");
    write(this.#path, "cpu.idle", 0);
    write(this.#path, "cpu.weight", MOST_WEIGHT);
  }
}

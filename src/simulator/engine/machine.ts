/**
 * A simulated machine: what its kernel does with the processes on it. Guaranteed ones get the CPU that they want.
 * Opportunistic ones share what is left equally, and one that gets a part of what it wants runs at that part of its speed.
 */
import type { Standing } from "../../core/node/forecast.ts";
import type { Sample } from "../../protocol/schemas/agent.ts";
import type { Usage } from "../../protocol/schemas/common.ts";

/** What a container runs. */
export interface Program {
  /** How long it takes if it gets all the CPU that it wants. */
  readonly durationMs: number;
  /** What it wants now. Whoever changes that calls the simulation's `onDemandChanged`. */
  demand(): Usage;
}

export interface Process {
  readonly id: string;
  readonly program: Program;
  readonly startedAt: number;
  standing: Standing;
  demand: Usage;
  /** How much of its program's duration it has done. */
  doneMs: number;
}

export interface Load {
  readonly cpuDemandMillis: number;
  readonly cpuUsedMillis: number;
  readonly memoryUsedMiB: number;
}

export class Machine {
  readonly capacity: Usage;
  readonly processes = new Map<string, Process>();
  load: Load = { cpuDemandMillis: 0, cpuUsedMillis: 0, memoryUsedMiB: 0 };
  /** When the next process ends by itself, if nothing changes until then. */
  nextExitAt = Infinity;
  /** The most CPU that one opportunistic process gets. */
  #rationMillis = Infinity;
  #changedAt = 0;
  #sample: Sample | undefined;

  constructor(capacity: Usage) {
    this.capacity = capacity;
  }

  /** Every change to the processes goes through here, so that each has run at the old rate until now. */
  change(now: number, apply: () => void): void {
    const elapsedMs = now - this.#changedAt;
    if (elapsedMs > 0)
      for (const process of this.processes.values()) process.doneMs += elapsedMs * this.#rateOf(process);
    this.#changedAt = now;
    apply();
    this.#share();
    this.#sample = undefined;
    this.nextExitAt = Infinity;
    for (const process of this.processes.values()) {
      const leftMs = isDone(process) ? 0 : (process.program.durationMs - process.doneMs) / this.#rateOf(process);
      this.nextExitAt = Math.min(this.nextExitAt, now + Math.ceil(leftMs));
    }
  }

  /** What a meter would show: the CPU that each process gets, which may be less than it wants. */
  sample(): Sample {
    this.#sample ??= {
      cpuMillis: this.load.cpuUsedMillis,
      memoryMiB: this.load.memoryUsedMiB,
      containers: Array.from(this.processes.values(), (process) => ({
        id: process.id,
        cpuMillis: process.demand.cpuMillis * this.#rateOf(process),
        memoryMiB: process.demand.memoryMiB,
      })),
    };
    return this.#sample;
  }

  waitingForCpu(): string[] {
    if (this.#rationMillis === Infinity) return [];
    const waiting = this.processes.values().filter((process) => !process.standing.paused && this.#rateOf(process) < 1);
    return Array.from(waiting, ({ id }) => id);
  }

  #share(): void {
    let [guaranteedMillis, cpuDemandMillis, memoryUsedMiB] = [0, 0, 0];
    const borrowed: number[] = [];
    for (const { standing, demand } of this.processes.values()) {
      memoryUsedMiB += demand.memoryMiB;
      if (standing.paused) continue;
      cpuDemandMillis += demand.cpuMillis;
      if (standing.execution === "guaranteed") guaranteedMillis += demand.cpuMillis;
      else borrowed.push(demand.cpuMillis);
    }
    const { cpuMillis } = this.capacity;
    this.#rationMillis =
      cpuDemandMillis > cpuMillis ? rationOf(Math.max(cpuMillis - guaranteedMillis, 0), borrowed) : Infinity;
    this.load = { cpuDemandMillis, cpuUsedMillis: Math.min(cpuDemandMillis, cpuMillis), memoryUsedMiB };
  }

  #rateOf({ standing, demand }: Process): number {
    if (standing.paused) return 0;
    const isRationed = demand.cpuMillis > this.#rationMillis && standing.execution === "opportunistic";
    return isRationed ? this.#rationMillis / demand.cpuMillis : 1;
  }
}

/** An equal share of `supply`, after those that want less than that have had what they want. */
function rationOf(supply: number, demands: number[]): number {
  let left = supply;
  for (const [served, demand] of demands.sort((a, b) => a - b).entries()) {
    const share = left / (demands.length - served);
    if (demand > share) return share;
    left -= demand;
  }
  return Infinity;
}

/** The allowance is for rounding in the sum of its progress. */
export function isDone({ program, doneMs }: Process): boolean {
  return doneMs >= program.durationMs - 1e-3;
}

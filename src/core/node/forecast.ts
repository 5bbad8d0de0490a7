/**
 * Turns samples into a forecast. Whoever sees every sample runs it: the agent, or the simulator.
 *
 * Memory is forecast at its true peak. The kernel can take CPU back at no cost, so that is forecast at the peak of
 * averages over a few seconds, and a passing burst does not stop lending for a whole window.
 */
import type { Forecast, Sample } from "../../protocol/schemas/agent.ts";
import type { Execution, Usage } from "../../protocol/schemas/common.ts";
import { CpuPeak, Peak } from "./peak.ts";

/** What a container that has ended may have used unseen, at the least. */
const ONE_CPU_MILLIS = 1000;

export interface Host {
  /** What the node offers. */
  readonly capacity: Usage;
  /** What the machine has. */
  readonly whole: Usage;
  readonly lendsMemory: boolean;
}

export interface Timing {
  readonly warmupMs: number;
  readonly windowMs: number;
}

/** What is in force for a container. */
export interface Standing {
  readonly resources: Usage;
  readonly execution: Execution;
  readonly paused?: boolean;
}

interface Track {
  readonly cpu: CpuPeak;
  readonly memory: Peak;
  standing: Standing;
  /** When its warm-up began. */
  sinceMs: number;
  seenMs: number;
  last: Usage;
}

/**
 * @example
 * const forecaster = new Forecaster({ capacity, whole: capacity, lendsMemory: true }, policy);
 * forecaster.observe(nowMs, sample, (id) => containers.get(id));
 * const forecast = forecaster.forecast();
 */
export class Forecaster {
  /** Either may be replaced at any time. */
  timing: Timing;
  host: Host;
  readonly #tracks = new Map<string, Track>();
  readonly #systemCpu = new CpuPeak();
  readonly #systemMemory = new Peak();
  #system: Usage | undefined;
  #atMs: number | undefined;

  constructor(host: Host, timing: Timing) {
    this.host = host;
    this.timing = timing;
  }

  /**
   * The sample must measure the machine and its containers together, with CPU averaged since the sample before.
   * `unseen` counts the containers that both began and ended between the two.
   */
  observe(atMs: number, sample: Sample, standingOf: (id: string) => Standing | undefined, unseen = 0): void {
    const { windowMs } = this.timing;
    const elapsedMs = atMs - (this.#atMs ?? atMs);
    const rest = { cpuMillis: sample.cpuMillis, memoryMiB: sample.memoryMiB };
    // The machine's figure may still hold what a container used before it ended, or has only just given back.
    const doubt = { cpuMillis: unseen * ONE_CPU_MILLIS, memoryMiB: 0 };
    for (const use of sample.containers ?? []) {
      rest.cpuMillis -= use.cpuMillis;
      rest.memoryMiB -= use.memoryMiB;
      const standing = standingOf(use.id);
      if (standing === undefined) continue;
      const track = this.#trackOf(use.id, standing, atMs);
      doubt.memoryMiB += Math.max(0, track.last.memoryMiB - use.memoryMiB);
      track.cpu.add(atMs, elapsedMs, use.cpuMillis, windowMs);
      track.memory.add(atMs, use.memoryMiB, windowMs);
      track.last = use;
    }
    for (const [id, { seenMs, last }] of this.#tracks) {
      if (seenMs === atMs) continue;
      doubt.cpuMillis += Math.max(last.cpuMillis, ONE_CPU_MILLIS);
      doubt.memoryMiB += last.memoryMiB;
      this.#tracks.delete(id);
    }
    // A rise counts only as far as the doubt does not explain it.
    const settle = (key: keyof Usage): number =>
      Math.max(0, Math.min(rest[key], this.#system?.[key] ?? rest[key]), rest[key] - doubt[key]);
    this.#system = { cpuMillis: settle("cpuMillis"), memoryMiB: settle("memoryMiB") };
    this.#systemCpu.add(atMs, elapsedMs, this.#system.cpuMillis, windowMs);
    this.#systemMemory.add(atMs, this.#system.memoryMiB, windowMs);
    this.#atMs = atMs;
  }

  /** Nothing before the first sample. `standingOf` leaves out containers that have ended or grown since the latest. */
  forecast(standingOf?: (id: string) => Standing | undefined): Forecast | undefined {
    const atMs = this.#atMs;
    if (atMs === undefined) return undefined;
    const { capacity, whole, lendsMemory } = this.host;
    const spareMiB = whole.memoryMiB - capacity.memoryMiB;
    const system = {
      cpuMillis: Math.max(0, this.#systemCpu.value - Math.max(0, whole.cpuMillis - capacity.cpuMillis)),
      // Memory that the node offers and the machine lacks must never be lent, so it counts as taken.
      memoryMiB: Math.max(0, this.#systemMemory.value - (lendsMemory ? spareMiB : Math.max(0, spareMiB))),
    };
    const containers: Forecast["containers"] = [];
    for (const [id, { cpu, memory, standing, sinceMs }] of this.#tracks) {
      const now = standingOf === undefined ? standing : standingOf(id);
      if (atMs - sinceMs < this.timing.warmupMs || now === undefined || mayUseMore(standing, now)) continue;
      containers.push({ id, cpuMillis: cpu.value, memoryMiB: Math.min(memory.value, standing.resources.memoryMiB) });
    }
    return { system, containers, lendsMemory };
  }

  #trackOf(id: string, standing: Standing, atMs: number): Track {
    let track = this.#tracks.get(id);
    if (track === undefined) {
      const last = { cpuMillis: 0, memoryMiB: 0 };
      track = { cpu: new CpuPeak(), memory: new Peak(), standing, sinceMs: atMs, seenMs: atMs, last };
      this.#tracks.set(id, track);
    }
    if (mayUseMore(track.standing, standing)) track.sinceMs = atMs;
    track.standing = standing;
    track.seenMs = atMs;
    return track;
  }
}

/** If so, what it used before says little about what it will use. */
function mayUseMore(before: Standing, now: Standing): boolean {
  return (
    now.resources.cpuMillis > before.resources.cpuMillis ||
    now.resources.memoryMiB > before.resources.memoryMiB ||
    (before.execution === "opportunistic" && now.execution === "guaranteed") ||
    (before.paused === true && now.paused !== true)
  );
}

/** The machine's other processes and its warm containers together. */
export function totalOf({ system, containers }: Forecast): Usage {
  const total = (key: keyof Usage): number => containers.reduce((sum, use) => sum + use[key], system[key]);
  return { cpuMillis: total("cpuMillis"), memoryMiB: total("memoryMiB") };
}

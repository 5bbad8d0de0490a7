/** When the keeper samples: a few times a second, and at once when memory runs short. */
import type { Sample } from "../../protocol/schemas/agent.ts";
import type { Interval, Lending } from "../driver.ts";
import { Defence } from "./defence.ts";
import { Meter } from "./meter.ts";
import type { ProcessTable } from "./process-table.ts";
import type { Run } from "./run.ts";

const SAMPLE_EVERY_MS = 250;
/** With very many processes, samples come less often rather than take more than this share of a CPU. */
const SAMPLING_SHARE = 0.05;
/** About as fast as a process can fill memory. It says how long the headroom is sure to last. */
const GROWTH_MIB_PER_MS = 4;
const LEAST_GLANCE_MS = 20;

export interface Subject {
  /** Gives the runs, just looked at. */
  look(): Run[];
  lending(): Lending | undefined;
  /** Some of the runs may have been doomed. */
  onSample(sample: Sample, interval: Interval): void;
}

export class Sampler {
  readonly meter: Meter;
  readonly #subject: Subject;
  readonly #defence = new Defence(() => this.#brake());
  #sampleAtMs = performance.now() + SAMPLE_EVERY_MS;
  /** The machine's use at which there would be something to evict. */
  #alarmMiB = Number.POSITIVE_INFINITY;

  constructor(table: ProcessTable, subject: Subject) {
    this.meter = new Meter(table);
    this.#subject = subject;
    setTimeout(() => this.#round(), SAMPLE_EVERY_MS);
  }

  /** For one that is new, or of a new type. The first borrower could fill much of the memory before a sample is due. */
  notice(run: Run): void {
    if (this.#subject.lending() !== undefined && !this.#defence.covers(run)) this.#brake();
  }

  #brake(): void {
    const glance = { cpuMillis: 0, memoryMiB: this.meter.machineMemoryMiB() };
    this.#defence.brake(this.#subject.lending(), glance, this.#subject.look());
  }

  /** Near the limit it glances at the machine's memory between samples, which costs the same however much runs. */
  #round(): void {
    const beganMs = performance.now();
    let usedMiB = this.meter.machineMemoryMiB();
    const glanceMs = Math.max(LEAST_GLANCE_MS, (performance.now() - beganMs) / SAMPLING_SHARE);
    if (beganMs >= this.#sampleAtMs - 1 || usedMiB > this.#alarmMiB) {
      usedMiB = this.#sample().memoryMiB;
      const nowMs = performance.now();
      this.#sampleAtMs = nowMs + Math.max(SAMPLE_EVERY_MS, (nowMs - beganMs) / SAMPLING_SHARE);
    }
    const safeMs = Math.max(glanceMs, (this.#alarmMiB - usedMiB) / GROWTH_MIB_PER_MS);
    setTimeout(() => this.#round(), Math.max(1, Math.min(safeMs, this.#sampleAtMs - performance.now())));
  }

  #sample(): Sample {
    const runs = this.#subject.look();
    const { sample, interval } = this.meter.measure(runs);
    this.#alarmMiB = this.#defence.act(this.#subject.lending(), sample, runs);
    this.#subject.onSample(sample, interval);
    return sample;
  }
}

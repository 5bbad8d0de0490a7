/** The greatest of the recent values of one figure, in constant time and bounded memory. */
import type { Usage } from "../../protocol/schemas/common.ts";

/** Values expire together in this many steps, so a peak is remembered for up to one step longer than the window. */
const STEPS = 12;
const CPU_AVERAGE_MS = 5000;

export function greaterUsage(a: Usage, b: Usage): Usage {
  return { cpuMillis: Math.max(a.cpuMillis, b.cpuMillis), memoryMiB: Math.max(a.memoryMiB, b.memoryMiB) };
}

export class Peak {
  /** Each is lower than the one before it, and lasts longer. */
  readonly #candidates: { value: number; untilMs: number }[] = [];

  get value(): number {
    return this.#candidates[0]?.value ?? 0;
  }

  add(atMs: number, value: number, windowMs: number): void {
    const candidates = this.#candidates;
    const stepMs = Math.max(1, Math.ceil(windowMs / STEPS));
    const untilMs = Math.ceil(atMs / stepMs) * stepMs + windowMs;
    // The second test drops what was kept under a longer window than the present one.
    const hasExpired = (oldest = candidates[0]): boolean =>
      oldest !== undefined && (oldest.untilMs < atMs || oldest.untilMs > untilMs);
    while (hasExpired()) candidates.shift();
    while ((candidates.at(-1)?.value ?? Infinity) <= value) candidates.pop();
    if (candidates.at(-1)?.untilMs !== untilMs) candidates.push({ value, untilMs });
  }
}

/** The peak of averages over a few seconds each. */
export class CpuPeak {
  readonly #peak = new Peak();
  #hasAverage = false;
  #spanMs = 0;
  /** Millis times milliseconds, over the span so far. */
  #work = 0;
  #unfinished = 0;

  get value(): number {
    return Math.round(Math.max(this.#peak.value, this.#unfinished));
  }

  add(atMs: number, elapsedMs: number, cpuMillis: number, windowMs: number): void {
    const fullMs = Math.min(CPU_AVERAGE_MS, windowMs);
    this.#spanMs += elapsedMs;
    this.#work += cpuMillis * elapsedMs;
    const average = this.#spanMs === 0 ? cpuMillis : this.#work / this.#spanMs;
    if (this.#spanMs < fullMs) {
      // An unfinished span counts for the least that it can come to, unless it is all that is known.
      this.#unfinished = this.#hasAverage ? this.#work / fullMs : average;
      return;
    }
    this.#peak.add(atMs, average, windowMs);
    this.#hasAverage = true;
    this.#spanMs = this.#work = this.#unfinished = 0;
  }
}

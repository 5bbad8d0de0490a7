/** Finds opportunistic containers that have wanted CPU for a whole minute and got next to none. */
import type { Sample } from "../../protocol/schemas/agent.ts";
import type { Standing } from "./forecast.ts";

const PERIOD_MS = 60_000;
/** Of its size, or of one CPU if that is less: a single thread could use no more. */
const NEXT_TO_NONE = 0.05;
/** Work that mostly sleeps is now and then caught awake. Starved work is caught waiting nearly every time. */
const WAITING_SHARE = 0.75;

interface Period {
  elapsedMs: number;
  /** Millis times milliseconds. */
  work: number;
  checks: number;
  waits: number;
}

export class Starvation {
  #periods = new Map<string, Period>();

  /**
   * Gives those whose starved minute ends with this sample. `runnable` comes with only some samples, and lists the
   * containers that had a thread ready to run.
   */
  observe(
    elapsedMs: number,
    { containers = [] }: Sample,
    standingOf: (id: string) => Standing | undefined,
    runnable?: readonly string[],
  ): string[] {
    const waiting = new Set(runnable);
    const periods = new Map<string, Period>();
    const starved: string[] = [];
    for (const { id, cpuMillis } of containers) {
      const standing = standingOf(id);
      if (standing?.execution !== "opportunistic" || standing.paused) continue;
      const period = this.#periods.get(id) ?? { elapsedMs: 0, work: 0, checks: 0, waits: 0 };
      period.elapsedMs += elapsedMs;
      period.work += cpuMillis * elapsedMs;
      if (runnable !== undefined) period.checks += 1;
      if (waiting.has(id)) period.waits += 1;
      // Once it has had more than a starved minute would bring, the count starts again.
      if (period.work >= NEXT_TO_NONE * Math.min(standing.resources.cpuMillis || 1000, 1000) * PERIOD_MS) continue;
      if (period.elapsedMs < PERIOD_MS) periods.set(id, period);
      else if (period.waits > WAITING_SHARE * period.checks) starved.push(id);
    }
    this.#periods = periods;
    return starved;
  }
}

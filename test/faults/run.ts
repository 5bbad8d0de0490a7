/** The run of one seed. There is one at a time, since the clock and the randomness that it replaces are global. */
import { Chance } from "./platform/chance.ts";
import { EPOCH, Timeline } from "./platform/timeline.ts";

/** The greatest chance of each fault at each opportunity for it. A seed has some of them, each at a part of this. */
const HAZARDS = {
  "request lost": 0.05,
  "reply lost": 0.05,
  "request repeated": 0.05,
  "message delayed": 0.05,
  "object overloaded": 0.03,
  "socket cut": 0.02,
  "socket message repeated": 0.03,
  "crash before commit": 0.03,
  "crash after commit": 0.03,
  "commit delayed": 0.05,
  "write failed": 0.004,
  "object evicted": 0.3,
  "alarm late": 0.2,
  "alarm repeated": 0.1,
  "alarm dropped": 0.05,
  "agent crash before write": 0.03,
  "agent crash after write": 0.03,
  "update not applied": 0.2,
};

export type Hazard = keyof typeof HAZARDS;

export class Run {
  readonly time = new Timeline();
  readonly seed: number;
  readonly chance: Chance;
  /** How often each feature was used and each fault struck. */
  readonly counts: Record<string, number> = {};
  readonly trace: string[] | undefined;
  /** The first thing that went wrong, which ends the run. */
  violation: string | undefined;
  #hazards: Partial<Record<Hazard, number>> = {};

  constructor(seed: number, isTraced: boolean) {
    this.seed = seed;
    this.chance = new Chance(seed);
    this.trace = isTraced ? [] : undefined;
  }

  /** With every fault at once, the common ones would hide what only the rare ones can show. */
  chooseHazards(): void {
    const share = this.chance.pick([0.2, 0.5, 0.9]);
    for (const [hazard, most] of Object.entries(HAZARDS))
      if (this.chance.odds(share)) this.#hazards[hazard as Hazard] = most * this.chance.next();
  }

  endHazards(): void {
    this.#hazards = {};
  }

  strikes(hazard: Hazard, victim: string): boolean {
    const probability = this.#hazards[hazard];
    if (probability === undefined || !this.chance.odds(probability)) return false;
    this.fault(hazard, victim);
    return true;
  }

  fault(name: string, victim: string): void {
    this.count(name);
    this.note(() => `FAULT ${name}: ${victim}`);
  }

  count(name: string): void {
    this.counts[name] = (this.counts[name] ?? 0) + 1;
  }

  note(text: () => string): void {
    const { now, party } = this.time;
    this.trace?.push(`${((now - EPOCH) / 1000).toFixed(3).padStart(9)}  ${party.site.padEnd(14)} ${text()}`);
  }

  violate(promise: string, how: string): void {
    if (this.violation !== undefined) return;
    this.violation = `${promise}: ${how}`;
    this.note(() => `VIOLATION ${this.violation}`);
  }

  /** For whoever's step this is. */
  sleep(delayMs: number): Promise<void> {
    return new Promise((resolve) => setTimeout(resolve, delayMs));
  }
}

export let run: Run;

export function beginRun(seed: number, isTraced: boolean): void {
  run = new Run(seed, isTraced);
}

/** For a trace: without tokens, empty lists and quotes, and with instants as seconds of the run. */
export function brief(value: unknown): string {
  return (typeof value === "string" ? value : (JSON.stringify(value) ?? ""))
    .replace(/eyJ[\w.-]+/g, "…")
    .replace(/"\w+":\[\],?|"/g, "")
    .replace(/\b1\d{12}\b/g, (at) => `@${(Number(at) - EPOCH) / 1000}`);
}

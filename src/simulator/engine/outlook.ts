/**
 * What a simulated agent makes of its machine's use, and what its node's object passes on. The rules are the real ones.
 * A real agent samples four times a second. Here use is constant between changes, so only the samples that can alter
 * the forecast are taken.
 */
import { Forecaster, type Standing, type Timing } from "../../core/node/forecast.ts";
import type { Report } from "../../core/node/messages.ts";
import { gistOf, type Relay, type RelayPolicy, relayForecast } from "../../core/node/relay.ts";
import { Starvation } from "../../core/node/starvation.ts";
import type { Clock } from "./clock.ts";
import type { Machine } from "./machine.ts";

/** From a change to the sample that first shows it. */
export const SAMPLE_MS = 250;
/** A new level of CPU use counts in full once it has lasted this long. */
const CPU_SETTLES_MS = 5000;
/** A peak is forgotten a little after its window has passed. */
const FORGOTTEN_AFTER_WINDOWS = 1.1;

type Tell = (news: Pick<Report, "forecast" | "starved">) => void;

export class Outlook {
  readonly #clock: Clock;
  readonly #machine: Machine;
  readonly #tell: Tell;
  readonly #forecaster: Forecaster;
  readonly #plannedAt = new Set<number>();
  readonly #starved: string[] = [];
  #policy: RelayPolicy = { unreachableAfterMs: Infinity };
  #relay: Relay = {};
  #starvation: Starvation | undefined;
  #sampledAt = -Infinity;

  constructor(clock: Clock, machine: Machine, tell: Tell) {
    const { capacity } = machine;
    this.#clock = clock;
    this.#machine = machine;
    this.#tell = tell;
    this.#forecaster = new Forecaster({ capacity, whole: capacity, lendsMemory: true }, { warmupMs: 0, windowMs: 0 });
  }

  adopt(timing: Timing, { deadBand, unreachableAfterMs }: RelayPolicy): void {
    this.#forecaster.timing = timing;
    this.#policy = { deadBand, unreachableAfterMs };
  }

  /** A container has started, or its terms have changed. */
  onWarmupBegun(): void {
    this.#plan(SAMPLE_MS);
    this.#plan(SAMPLE_MS + this.#forecaster.timing.warmupMs);
  }

  /** The use until now has to be on record, or its peak would be forgotten too soon. */
  beforeUseChanges(): void {
    this.#observe();
    this.#plan(CPU_SETTLES_MS);
    this.#plan(Math.round(this.#forecaster.timing.windowMs * FORGOTTEN_AFTER_WINDOWS));
  }

  #plan(inMs: number): void {
    const at = this.#clock.now + inMs;
    if (this.#plannedAt.has(at)) return;
    this.#plannedAt.add(at);
    this.#clock.at(at, () => {
      this.#plannedAt.delete(at);
      this.sample();
    });
  }

  readonly #standingOf = (id: string): Standing | undefined => this.#machine.processes.get(id)?.standing;

  /** Measures now, and passes on what is worth it. */
  sample(): void {
    this.#observe();
    const starved = this.#starved.splice(0);
    const { relay, report } = relayForecast(this.#relay, this.#forecaster.forecast(), this.#clock.now, this.#policy);
    this.#relay = report === undefined ? relay : { ...relay, acknowledged: gistOf(report) };
    if (report !== undefined || starved.length > 0) this.#tell({ forecast: report, starved });
  }

  #observe(): void {
    const { now } = this.#clock;
    const elapsedMs = now - this.#sampledAt;
    if (elapsedMs === 0) return;
    this.#sampledAt = now;
    const sample = this.#machine.sample();
    this.#forecaster.observe(now, sample, this.#standingOf);
    const waiting = this.#machine.waitingForCpu();
    this.#starved.push(...(this.#starvation?.observe(elapsedMs, sample, this.#standingOf, waiting) ?? []));
    this.#starvation = waiting.length > 0 ? (this.#starvation ?? new Starvation()) : undefined;
    // While CPU is short, any start or exit changes what the others get, so it is watched throughout.
    if (waiting.length > 0) this.#plan(CPU_SETTLES_MS - (now % CPU_SETTLES_MS));
  }
}

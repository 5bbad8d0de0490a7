/** What the agent makes of its samples: the forecast, who is starved, and whether either is worth a heartbeat now. */
import { EventEmitter } from "node:events";
import { Forecaster, type Host, type Standing, type Timing, totalOf } from "../core/node/forecast.ts";
import { Starvation } from "../core/node/starvation.ts";
import type { Forecast, Heartbeat, Sample } from "../protocol/schemas/agent.ts";
import type { Usage } from "../protocol/schemas/common.ts";
import type { Driver, Interval } from "./driver.ts";

/** Until the server has given its policy, nothing is warm. */
const NO_POLICY: Timing = { warmupMs: Number.POSITIVE_INFINITY, windowMs: 60_000 };
/** Containers that become warm within this time of the last forecast share the next heartbeat. */
const COALESCE_MS = 1000;
/** A rise of this part of the node's capacity is news. A fall can wait, as it endangers nothing. */
const JUMP = 0.05;
const STALE_MS = 10_000;

export class Outlook extends EventEmitter<{ news: [] }> {
  readonly #driver: Driver;
  readonly #forecaster: Forecaster;
  readonly #starvation = new Starvation();
  readonly #starved = new Set<string>();
  /** The sum of the samples' own intervals, which stay true when several arrive at once. */
  #clockMs = 0;
  #sampledAtMs = 0;
  #told: { atMs: number; warm: Set<string>; total: Usage } | undefined;

  constructor(driver: Driver, host: Host) {
    super();
    this.#driver = driver;
    this.#forecaster = new Forecaster(host, NO_POLICY);
    this.#observe(driver.sample);
    driver.on("sample", (sample, interval) => this.#observe(sample, interval));
  }

  /** For a heartbeat that is about to be sent. Starvation is told once; if that is lost, the next minute's is not. */
  take(): Pick<Heartbeat, "forecast" | "starved"> {
    const isFresh = performance.now() - this.#sampledAtMs < STALE_MS;
    const forecast = isFresh ? this.#forecaster.forecast(this.#standingOf) : undefined;
    const starved = [...this.#starved].filter(this.#standingOf);
    this.#starved.clear();
    const warm = new Set(forecast?.containers.map(({ id }) => id));
    this.#told = forecast && { atMs: this.#clockMs, warm, total: totalOf(forecast) };
    return { forecast, starved: starved.length > 0 ? starved : undefined };
  }

  readonly #standingOf = (id: string): Standing | undefined => this.#driver.containers.get(id)?.allotment;

  #observe(sample: Sample, { elapsedMs, unseen, runnable }: Interval = { elapsedMs: 0, unseen: 0 }): void {
    this.#clockMs += elapsedMs;
    this.#sampledAtMs = performance.now();
    this.#forecaster.timing = this.#driver.lending ?? NO_POLICY;
    const { host } = this.#forecaster;
    this.#forecaster.host = { ...host, capacity: this.#driver.lending?.capacity ?? host.capacity };
    this.#forecaster.observe(this.#clockMs, sample, this.#standingOf, unseen);
    for (const id of this.#starvation.observe(elapsedMs, sample, this.#standingOf, runnable)) this.#starved.add(id);
    // Offline, nobody takes them.
    for (const id of this.#starved) if (this.#standingOf(id) === undefined) this.#starved.delete(id);
    if (this.#driver.lending === undefined || this.#clockMs - (this.#told?.atMs ?? 0) < COALESCE_MS) return;
    if (this.#starved.size > 0 || this.#isNews(this.#forecaster.forecast())) this.emit("news");
  }

  #isNews(forecast: Forecast | undefined): boolean {
    const told = this.#told;
    if (told === undefined || forecast === undefined) return forecast !== undefined;
    const total = totalOf(forecast);
    const hasJumped = (key: keyof Usage): boolean =>
      total[key] - told.total[key] > JUMP * this.#forecaster.host.capacity[key];
    return forecast.containers.some(({ id }) => !told.warm.has(id)) || hasJumped("cpuMillis") || hasJumped("memoryMiB");
  }
}

/** Keeps the driver's containers in line with the newest wanted set, with or without a connection. */
import { EventEmitter, once } from "node:events";
import { isDeepStrictEqual } from "node:util";
import { isCurrent, news, reconcile } from "../core/node/reconcile.ts";
import { LIMITS } from "../protocol/limits.ts";
import { succeeded } from "../protocol/outcomes.ts";
import type { ContainerStatus, LogChunk, WantedSet } from "../protocol/schemas/agent.ts";
import type { Outcome } from "../protocol/schemas/containers.ts";
import type { ContainerRecord, Driver } from "./driver.ts";
import { prepare, type Site } from "./launches.ts";
import { STREAMS } from "./logs/ring.ts";
import type { LogStore } from "./logs/store.ts";

export class Supervisor extends EventEmitter<{ change: []; wanted: [] }> {
  readonly driver: Driver;
  readonly logs: LogStore;
  wanted: WantedSet | undefined;
  hasStrays = false;
  lacksLaunches = false;
  readonly #site: Site;
  /** As of the wanted set's arrival. Its time in transit counts too, so no deadline comes early. */
  #clockLeadMs = 0;

  constructor(driver: Driver, logs: LogStore, site: Site) {
    super();
    this.driver = driver;
    this.logs = logs;
    this.#site = site;
    driver.on("change", () => this.#reconcile());
  }

  get generation(): number {
    return this.wanted?.generation ?? this.driver.generation;
  }

  take(wanted: WantedSet, sentAt: number): void {
    if (!isCurrent(wanted, this.generation)) return;
    this.wanted = wanted;
    this.#clockLeadMs = Date.now() - sentAt;
    this.emit("wanted");
    this.#reconcile();
  }

  /** Stops and forgets everything, for an enrolment that has ended: the next may use the same ids. */
  async abandon(signal: AbortSignal): Promise<void> {
    this.wanted = { generation: 0, starting: [], running: [], stopping: [], launches: [] };
    this.#reconcile();
    while (this.driver.containers.size > 0) await once(this, "change", { signal });
    this.wanted = undefined;
    this.logs.clear();
  }

  holding(): string[] {
    return [...this.driver.containers.values()].filter(({ state }) => state !== "finished").map(({ id }) => id);
  }

  news(): ContainerRecord[] {
    return news(this.wanted, this.driver.containers);
  }

  statusOf({ id, startedAt, ports, finishedAt, outcome, update, renewal }: ContainerRecord): ContainerStatus {
    const hasTails = outcome !== undefined && hasFailed(outcome);
    return {
      id,
      startedAt,
      ports,
      finishedAt,
      outcome,
      update,
      renewal,
      tails: hasTails ? this.#tailsOf(id) : undefined,
    };
  }

  logStateOf(id: string): LogChunk["state"] {
    const record = this.driver.containers.get(id);
    if (record !== undefined) return record.state === "finished" ? "closed" : "open";
    if (this.wanted?.starting.includes(id)) return "open";
    return this.logs.has(id) ? "closed" : "unknown";
  }

  #reconcile(): void {
    if (this.wanted !== undefined) this.#carryOut(this.wanted);
    this.emit("change");
  }

  #carryOut(wanted: WantedSet): void {
    const { containers } = this.driver;
    const { generation } = wanted;
    const { terms, forget, ...plan } = reconcile(wanted, containers);
    const { start, refused } = prepare(plan.start, terms, containers.values(), this.#site);
    const stop = [...plan.stop, ...refused];
    this.hasStrays = plan.hasStrays;
    this.lacksLaunches = plan.lacksLaunches;
    const isSettled = [start, stop, terms, forget].every(({ length }) => length === 0);
    // Who goes when a node is shrunk, and when, is for the server to say. It is no reason to kill without notice.
    const capacityMiB = Math.max(this.#site.memoryMiB, wanted.lending?.capacity?.memoryMiB ?? 0);
    const given = wanted.lending && { ...wanted.lending, capacityMiB };
    const lending = isDeepStrictEqual(given, this.driver.lending) ? undefined : given;
    if (isSettled && lending === undefined && generation === this.driver.generation) return;
    this.driver.apply({ generation, start, stop, terms, clockLeadMs: this.#clockLeadMs, forget, lending });
    this.logs.retire(forget);
  }

  #tailsOf(id: string): ContainerStatus["tails"] {
    const tails = STREAMS.flatMap((stream) => {
      const tail = this.logs.read(id, stream, "tail", LIMITS.tailBytes);
      return tail?.data.length ? [[stream, { offset: tail.offset, data: tail.data.toString("base64") }]] : [];
    });
    return tails.length > 0 ? Object.fromEntries(tails) : undefined;
  }
}

function hasFailed(outcome: Outcome): boolean {
  return !succeeded(outcome) && outcome.reason !== "released" && outcome.reason !== "cancelled";
}

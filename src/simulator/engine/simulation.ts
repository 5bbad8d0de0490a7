/**
 * A cluster on a virtual clock. It drives the real core as the coordinator does, over a network that loses nothing and
 * takes no time. It knows no workload: one submits jobs, sets timers on the clock and watches what becomes of them.
 */

import { submit } from "../../core/cluster/apps/submit.ts";
import { configure } from "../../core/cluster/configure.ts";
import { deadBandOf } from "../../core/cluster/ledger/lending.ts";
import { enrol } from "../../core/cluster/nodes/nodes.ts";
import { onReport } from "../../core/cluster/nodes/reports.ts";
import { takeWanted } from "../../core/cluster/nodes/wanted.ts";
import { type EventRecord, emptySnapshot } from "../../core/cluster/records.ts";
import { restore } from "../../core/cluster/snapshot.ts";
import { type Cluster, type Node, present } from "../../core/cluster/state.ts";
import { advance, nextStepAt, settle, takeChanges } from "../../core/cluster/step.ts";
import { appSerial } from "../../protocol/ids.ts";
import { isRefusal, type Refusal } from "../../protocol/problems.ts";
import type { Resources } from "../../protocol/resources.ts";
import type { Submission } from "../../protocol/schemas/apps.ts";
import type { Launch } from "../../protocol/schemas/asks.ts";
import type { ConfigDocument } from "../../protocol/schemas/config.ts";
import type { Outcome } from "../../protocol/schemas/containers.ts";
import { Agent, type News } from "./agent.ts";
import { Clock } from "./clock.ts";
import type { Machine, Process, Program } from "./machine.ts";

/** For the asks of a simulated job, whose containers run its `Program` instead. */
export const LAUNCH: Launch = { command: ["simulated"] };

const ALIVE = { epoch: 1, alive: true } as const;

export interface Fleet {
  /** They are named `node-1`, `node-2` and so on. */
  readonly nodes: number;
  readonly capacity: Resources;
}

export interface Setup {
  readonly fleet: Fleet;
  readonly config: ConfigDocument;
  /** Whether agents measure use. Without that a replay is much quicker, and only room that nobody holds is lent. */
  readonly forecasts: boolean;
}

/** Either may submit more work. */
export interface Observer<P extends Program> {
  onEvent?(program: P, event: EventRecord): void;
  /** A container's process has ended, by itself or not. */
  onExit?(program: P, process: Process, outcome: Outcome): void;
}

export class Simulation<P extends Program> {
  readonly clock = new Clock();
  /** To read only. */
  readonly cluster: Cluster = restore(emptySnapshot(), 0);
  readonly #observer: Observer<P>;
  readonly #agents = new Map<string, Agent>();
  /** By application. */
  readonly #programs = new Map<number, P>();
  readonly #reports: { node: Node; news: News }[] = [];
  #owesStep = false;

  constructor({ fleet, config, forecasts }: Setup, observer: Observer<P>) {
    this.#observer = observer;
    // A replay measures how long work waits, so none may give up.
    this.operate((cluster) => configure(cluster, { ...config, policy: { ...config.policy, askTimeout: undefined } }));
    for (let serial = 1; serial <= fleet.nodes; serial++) this.#addNode(`node-${serial}`, fleet.capacity, forecasts);
    this.runUntil(0);
  }

  get machines(): Machine[] {
    return Array.from(this.#agents.values(), ({ machine }) => machine);
  }

  /** Any operation of the core, at the present time. A refusal ends the simulation. */
  operate<T>(operation: (cluster: Cluster) => T | Refusal): T {
    advance(this.cluster, this.clock.now);
    this.#owesStep = true;
    const result = operation(this.cluster);
    if (isRefusal(result)) throw new Error(`The simulated cluster refused: ${result.detail}`);
    return result;
  }

  /** Each container of the job runs `program`. */
  submit(tenant: string, submission: Submission, program: P): void {
    this.#programs.set(this.operate((cluster) => submit(cluster, tenant, submission)).record.id, program);
  }

  onDemandChanged(): void {
    for (const agent of this.#agents.values()) agent.onDemandChanged();
  }

  /** Does all that is due by then, and what follows from it. */
  runUntil(untilMs: number): void {
    const { clock, cluster } = this;
    for (;;) {
      while (this.#owesStep || this.#reports.length > 0 || nextStepAt(cluster) <= clock.now) this.#step();
      const limitMs = Math.min(nextStepAt(cluster), untilMs);
      if (!clock.tick(limitMs) && nextStepAt(cluster) > untilMs) return;
      // The members of a gang end together, and the scheduler is not to act on half of that.
      while (clock.tick(clock.now));
    }
  }

  #addNode(name: string, capacity: Resources, forecasts: boolean): void {
    const node = this.operate((cluster) => enrol(cluster, name, { name, capacity }, "*"));
    const agent = new Agent(capacity, {
      clock: this.clock,
      forecasts,
      report: (news) => this.#reports.push({ node, news }),
      programOf: ({ app }) => present(this.#programs.get(appSerial(app))),
      onExit: (process, outcome) => this.#observer.onExit?.(process.program as P, process, outcome),
    });
    this.#agents.set(name, agent);
    this.#reports.push({ node, news: {} });
    this.cluster.undelivered.add(name);
  }

  #step(): void {
    const { cluster } = this;
    advance(cluster, this.clock.now);
    for (const { node, news } of this.#reports.splice(0)) onReport(cluster, node, { ...ALIVE, ...news });
    settle(cluster);
    this.#owesStep = false;
    const changes = takeChanges(cluster);
    for (const id of cluster.undelivered) this.#deliver(present(cluster.nodes.get(id)));
    for (const { app, events } of changes?.runs.values() ?? []) {
      const program = present(this.#programs.get(app));
      for (const event of events) this.#observer.onEvent?.(program, event);
      if (!cluster.apps.has(app)) this.#programs.delete(app);
    }
  }

  #deliver(node: Node): void {
    const { cluster } = this;
    present(this.#agents.get(node.record.id)).receive({
      wanted: takeWanted(cluster, node, () => JSON.stringify(LAUNCH)).set,
      unreachableAfterMs: cluster.config.policy.unreachableAfter,
      deadBand: deadBandOf(node),
    });
  }
}

/** A simulated agent. It obeys at once, and defends its machine's memory by the real rule. */
import type { Delivery, Report } from "../../core/node/messages.ts";
import { headroomMiB, type MemoryBounds, pressureVictims } from "../../core/node/pressure.ts";
import type { ContainerStatus, LaunchOrder, WantedSet } from "../../protocol/schemas/agent.ts";
import type { Usage } from "../../protocol/schemas/common.ts";
import type { Outcome } from "../../protocol/schemas/containers.ts";
import type { Clock } from "./clock.ts";
import { isDone, Machine, type Process, type Program } from "./machine.ts";
import { Outlook, SAMPLE_MS } from "./outlook.ts";

const SUCCESS: Outcome = { reason: "exited", exitCode: 0, message: "exited with code 0" };
const PRESSURE: Outcome = { reason: "pressure", message: "its machine ran short of memory" };

export type News = Pick<Report, "containers" | "forecast" | "starved">;

export interface Surroundings {
  readonly clock: Clock;
  readonly forecasts: boolean;
  readonly report: (news: News) => void;
  programOf(order: LaunchOrder): Program;
  onExit(process: Process, outcome: Outcome): void;
}

export class Agent {
  readonly machine: Machine;
  readonly #around: Surroundings;
  readonly #outlook: Outlook | undefined;
  readonly #statuses: ContainerStatus[] = [];
  #bounds: MemoryBounds;
  #cancelExit: (() => void) | undefined;
  #isAlarmed = false;

  constructor(capacity: Usage, around: Surroundings) {
    this.machine = new Machine(capacity);
    this.#around = around;
    this.#outlook = around.forecasts ? new Outlook(around.clock, this.machine, around.report) : undefined;
    this.#bounds = { capacityMiB: capacity.memoryMiB, wholeMiB: capacity.memoryMiB, evictAt: 1 };
  }

  receive(delivery: Delivery): void {
    const { launches, stopping, terms = [], lending } = delivery.wanted;
    if (lending !== undefined) {
      this.#outlook?.adopt(lending, delivery);
      this.#bounds = { ...this.#bounds, evictAt: lending.evictAt };
    }
    const hasUpdates = terms.some(({ update }) => update !== undefined);
    if (launches.length > 0 || hasUpdates) this.#outlook?.onWarmupBegun();
    if (launches.length > 0 || hasUpdates || stopping.length > 0) this.#change(() => this.#obey(delivery.wanted));
  }

  onDemandChanged(): void {
    this.#outlook?.beforeUseChanges();
    this.#change(() => {
      for (const process of this.machine.processes.values()) process.demand = process.program.demand();
    });
  }

  #obey({ launches, stopping, terms = [] }: WantedSet): void {
    const { processes } = this.machine;
    const startedAt = this.#around.clock.now;
    for (const order of launches) {
      const program = this.#around.programOf(order);
      const standing = { resources: order.resources, execution: order.execution };
      for (const { id } of order.containers) {
        processes.set(id, { id, program, startedAt, standing, demand: program.demand(), doneMs: 0 });
        this.#statuses.push({ id, startedAt });
      }
    }
    for (const { id, update } of terms) {
      const process = processes.get(id);
      if (process === undefined || update === undefined) continue;
      process.standing = update;
      this.#statuses.push({ id, update: { id: update.id } });
    }
    for (const { id, ...outcome } of stopping) this.#end(id, outcome);
  }

  #end(id: string, outcome: Outcome): void {
    const process = this.machine.processes.get(id);
    this.#statuses.push({ id, outcome });
    if (process === undefined) return;
    this.machine.processes.delete(id);
    this.#around.onExit(process, outcome);
  }

  #change(apply: () => void): void {
    const { machine } = this;
    const { clock } = this.#around;
    machine.change(clock.now, apply);
    this.#cancelExit?.();
    this.#cancelExit = clock.at(machine.nextExitAt, () => this.#change(() => this.#reap()));
    if (!this.#isAlarmed && headroomMiB(this.#bounds, { cpuMillis: 0, memoryMiB: machine.load.memoryUsedMiB }) < 0) {
      this.#isAlarmed = true;
      clock.at(clock.now + SAMPLE_MS, () => this.#defend());
    }
    if (this.#statuses.length > 0) this.#around.report({ containers: this.#statuses.splice(0) });
  }

  #reap(): void {
    for (const process of this.machine.processes.values()) if (isDone(process)) this.#end(process.id, SUCCESS);
  }

  #defend(): void {
    this.#isAlarmed = false;
    const victims = pressureVictims(this.#bounds, this.machine.sample(), (id) => {
      const process = this.machine.processes.get(id);
      return process && { execution: process.standing.execution, ranMs: this.#around.clock.now - process.startedAt };
    });
    if (victims.length === 0) return;
    // The forecast goes with the outcomes, or their room would be lent again at once.
    this.#outlook?.sample();
    this.#change(() => {
      for (const id of victims) this.#end(id, PRESSURE);
    });
  }
}

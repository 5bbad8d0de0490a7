/** Stands in for the keeper and its journal: it runs simulated processes by the contract of `Driver`. */
import type { Changes, ContainerRecord, Lending, Start } from "../../../src/agent/driver.ts";
import { pressureVictims } from "../../../src/core/node/pressure.ts";
import { changesEviction, changesLease, isUnanswered } from "../../../src/core/node/reconcile.ts";
import { LEASE_EXPIRED } from "../../../src/protocol/outcomes.ts";
import type { Sample, StopOrder, Terms } from "../../../src/protocol/schemas/agent.ts";
import type { Outcome } from "../../../src/protocol/schemas/containers.ts";
import { Party } from "../platform/timeline.ts";
import { run } from "../run.ts";
import { world } from "../world.ts";
import type { Machine } from "./machine.ts";
import { Process } from "./process.ts";

export class Keeper {
  readonly records = new Map<string, ContainerRecord>();
  readonly processes = new Map<string, Process>();
  generation = 0;
  lending: Lending | undefined;
  /** Of the machine's other processes. */
  backgroundMiB = 0;
  fault: string | undefined;
  readonly #machine: Machine;
  readonly #changing = new Set<string>();
  #party: Party;

  constructor(machine: Machine) {
    this.#machine = machine;
    this.#party = new Party(machine.name, machine.skewMs);
  }

  apply({ generation, start, stop, terms, clockLeadMs, forget, lending }: Changes): void {
    this.generation = generation;
    this.lending = lending ?? this.lending;
    for (const id of forget) if (this.records.get(id)?.state === "finished") this.records.delete(id);
    for (const shared of start) this.#accept(shared);
    for (const order of stop) this.#stop(order);
    for (const own of terms) {
      this.#setEviction(own, clockLeadMs);
      this.#setLease(own, clockLeadMs);
      this.#update(own);
    }
  }

  sample(): Sample {
    const containers = Array.from(this.processes.values(), ({ id, usage }) => ({ id, ...usage }));
    return {
      cpuMillis: containers.reduce((sum, { cpuMillis }) => sum + cpuMillis, 0),
      memoryMiB: containers.reduce((sum, { memoryMiB }) => sum + memoryMiB, this.backgroundMiB),
      containers,
    };
  }

  defend(sample: Sample): void {
    if (this.lending === undefined) return;
    const bounds = { ...this.lending, wholeMiB: this.#machine.capacity.memoryMiB };
    const victims = pressureVictims(bounds, sample, (id) => {
      const process = this.processes.get(id);
      return process && { execution: process.allotment.execution, ranMs: 1000 };
    });
    for (const id of victims) this.processes.get(id)?.kill({ id, reason: "pressure", message: "memory ran short" });
  }

  /** The records stay, and nothing else. */
  losePower(): void {
    for (const process of this.processes.values()) process.vanish();
    for (const id of this.records.keys()) this.#finish(id, { reason: "node-lost", message: "the machine restarted" });
    this.#changing.clear();
    this.#party.isAlive = false;
    this.#party = new Party(this.#machine.name, this.#machine.skewMs);
  }

  #accept(start: Start): void {
    const { resources, execution } = start;
    for (const { id, ports, gpus } of start.containers) {
      if (this.records.has(id)) continue;
      this.records.set(id, { id, state: "accepted", ports, gpus, allotment: { resources, execution } });
      run.time.after(run.chance.span(1, 300), this.#party, () => this.#launch(id, start));
    }
  }

  #launch(id: string, start: Start): void {
    const allotment = this.#live(id)?.allotment;
    if (allotment === undefined) return;
    this.processes.set(id, new Process(this.#machine, start, id, allotment, (outcome) => this.#finish(id, outcome)));
    this.#amend(id, { state: "running", startedAt: Date.now() });
  }

  #stop(order: StopOrder): void {
    const { id, reason, message } = order;
    const process = this.processes.get(id);
    if (process === undefined) {
      this.#finish(id, { reason, message });
      return;
    }
    if (this.#live(id)?.stop !== undefined) return;
    this.#amend(id, { stop: order });
    process.terminate(order);
  }

  #setEviction({ id, eviction }: Terms, clockLeadMs: number): void {
    const record = this.#live(id);
    if (record === undefined || !changesEviction(record, eviction)) return;
    this.#amend(id, { eviction });
    if (eviction === undefined) return;
    const order = { id, reason: eviction.reason, message: eviction.message };
    const isInForce = (): boolean => this.#live(id)?.eviction === eviction;
    this.#at(Math.min(eviction.stopAt, eviction.killAt) + clockLeadMs, isInForce, () => this.#stop(order));
    this.#at(eviction.killAt + clockLeadMs, isInForce, () => this.processes.get(id)?.kill(order));
  }

  #setLease({ id, lease }: Terms, clockLeadMs: number): void {
    const record = this.#live(id);
    if (record === undefined || !changesLease(record, lease)) return;
    const late = record.stop !== undefined || undefined;
    if (lease?.renewal !== undefined) this.#amend(id, { renewal: { id: lease.renewal, late } });
    if (late) return;
    this.#amend(id, { lease });
    if (lease?.endsAt === undefined || !lease.stops) return;
    const isInForce = (): boolean => this.#live(id)?.lease === lease;
    this.#at(lease.endsAt + clockLeadMs, isInForce, () => this.#stop({ id, ...LEASE_EXPIRED }));
  }

  #update({ id, update }: Terms): void {
    const record = this.#live(id);
    if (record === undefined || !isUnanswered(record, update) || this.#changing.has(id)) return;
    const { resources, execution, paused } = update;
    const process = this.processes.get(id);
    const deny = (code: "not-applied" | "memory-in-use"): void => {
      world.causes.onUpdateRefused(id);
      this.#amend(id, { update: { id: update.id, denied: { code, message: "the machine says no" } } });
    };
    const accept = (): void => {
      this.#amend(id, { update: { id: update.id }, allotment: { resources, execution, paused } });
      this.processes.get(id)?.change({ resources, execution, paused });
    };
    if (resources.gpus !== (record.gpus?.length ?? 0) || (paused && record.stop)) {
      deny("not-applied");
      return;
    }
    if (process === undefined) {
      accept();
      return;
    }
    this.#changing.add(id);
    run.time.after(run.chance.span(1, 500), this.#party, () => {
      this.#changing.delete(id);
      if (process.usage.memoryMiB > resources.memoryMiB) deny("memory-in-use");
      else if (run.strikes("update not applied", id)) deny("not-applied");
      else accept();
    });
  }

  /** By the machine's clock. */
  #at(dueAt: number, isInForce: () => boolean, act: () => void): void {
    const actIfInForce = (): void => void (isInForce() && act());
    if (dueAt <= Date.now()) actIfInForce();
    else run.time.after(dueAt - Date.now(), this.#party, actIfInForce);
  }

  #finish(id: string, outcome: Outcome): void {
    const { state, startedAt, ports, stop, update } = this.records.get(id) ?? {};
    if (state === "finished") return;
    const finishedAt = run.time.now + this.#machine.skewMs;
    this.processes.delete(id);
    this.records.set(id, { id, state: "finished", startedAt, ports, stop, update, finishedAt, outcome });
    this.#machine.onChange();
  }

  #amend(id: string, fields: Partial<ContainerRecord>): void {
    const record = this.#live(id);
    if (record === undefined) return;
    this.records.set(id, { ...record, ...fields });
    this.#machine.onChange();
  }

  #live(id: string): ContainerRecord | undefined {
    const record = this.records.get(id);
    return record?.state === "finished" ? undefined : record;
  }
}

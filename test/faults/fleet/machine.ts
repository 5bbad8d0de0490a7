/** A machine with a disk and a clock of its own, on which the real agent runs and is restarted as a service would be. */
import { EventEmitter } from "node:events";
import { Connection } from "../../../src/agent/connection.ts";
import type { Changes, Driver, DriverEvents } from "../../../src/agent/driver.ts";
import { Enrolment } from "../../../src/agent/enrolment.ts";
import type { LogStore } from "../../../src/agent/logs/store.ts";
import type { AgentOptions } from "../../../src/agent/options.ts";
import { Outlook } from "../../../src/agent/outlook.ts";
import { Supervisor } from "../../../src/agent/supervisor.ts";
import type { Resources } from "../../../src/protocol/resources.ts";
import { BASE_URL, SECRET } from "../platform/deployment.ts";
import { Party, type Plan } from "../platform/timeline.ts";
import { run } from "../run.ts";
import { Keeper } from "./keeper.ts";

const SAMPLE_MS = 4000;
const RESTART_MS = 5000;
/** The only good reasons for an agent to exit. */
const EXCUSES = /was removed from the cluster|another machine has that name/;

/** Every container has printed the same, which gives failed ones tails to keep. */
const LOGS = {
  read: () => ({ offset: 0, size: 2, data: Buffer.from("hi") }),
  has: () => true,
  retire: () => undefined,
  clear: () => undefined,
} as unknown as LogStore;

export interface MachineSpec extends Pick<AgentOptions, "labels" | "transient" | "tenants" | "endsInMs"> {
  readonly name: string;
  readonly capacity: Resources;
  /** It sends its heartbeats over HTTP. */
  readonly polls?: boolean;
  readonly skewMs?: number;
}

class SimulatedDriver extends EventEmitter<DriverEvents> implements Driver {
  readonly #machine: Machine;

  constructor(machine: Machine) {
    super();
    this.#machine = machine;
  }

  get containers(): Driver["containers"] {
    return this.#machine.keeper.records;
  }

  get generation(): number {
    return this.#machine.keeper.generation;
  }

  get lending(): Driver["lending"] {
    return this.#machine.keeper.lending;
  }

  get fault(): string | undefined {
    return this.#machine.keeper.fault;
  }

  get sample(): Driver["sample"] {
    return this.#machine.keeper.sample();
  }

  apply(changes: Changes): void {
    this.#machine.write(() => this.#machine.keeper.apply(changes));
  }

  follow(): void {}

  async close(): Promise<void> {}
}

export class Machine {
  readonly spec: MachineSpec;
  readonly name: string;
  readonly capacity: Resources;
  readonly polls: boolean;
  readonly skewMs: number;
  readonly keeper: Keeper;
  enrolmentFile: string | undefined;
  socket: { terminate(): void } | undefined;
  /** When its agent sent the last heartbeat that it knows was taken. */
  heardAt = 0;
  #service: Party | undefined;
  #agent: { party: Party; driver: SimulatedDriver; notice?: Plan } | undefined;
  #nextPort = 20_000;

  constructor(spec: MachineSpec) {
    this.spec = spec;
    this.name = spec.name;
    this.capacity = spec.capacity;
    this.polls = spec.polls ?? false;
    this.skewMs = spec.skewMs ?? 0;
    this.keeper = new Keeper(this);
  }

  get isOn(): boolean {
    return this.#service !== undefined;
  }

  powerOn(): void {
    if (this.isOn) return;
    this.#service = new Party(this.name, this.skewMs);
    this.#startAgentAfter(run.chance.between(1, 500));
    this.#keepSampling(this.#service);
  }

  /** No word of it reaches the other end of its socket. */
  powerOff(): void {
    if (this.#service !== undefined) this.#service.isAlive = false;
    this.#service = undefined;
    this.socket = undefined;
    this.killAgent(0);
    this.keeper.losePower();
  }

  killAgent(downMs: number): void {
    if (this.#agent === undefined) return;
    this.#agent.party.isAlive = false;
    this.#agent = undefined;
    this.socket?.terminate();
    this.#startAgentAfter(downMs);
  }

  /** Something that the agent commits to disk. It may die on either side of that. */
  write(commit: () => void): void {
    if (!run.time.party.isAlive) return;
    if (!run.strikes("agent crash before write", this.name)) {
      commit();
      if (!run.strikes("agent crash after write", this.name)) return;
    }
    this.killAgent(run.chance.span(100, RESTART_MS));
  }

  /** The keeper's records have changed. The agent hears of that a moment later. */
  onChange(): void {
    const agent = this.#agent;
    if (agent !== undefined && agent.notice?.happen === undefined)
      agent.notice = run.time.after(1, agent.party, () => agent.driver.emit("change"));
  }

  #keepSampling(service: Party): void {
    run.time.after(SAMPLE_MS, service, () => {
      const sample = this.keeper.sample();
      const agent = this.#agent;
      // An idle process that always waits for the CPU is what starvation looks like.
      const interval = { elapsedMs: SAMPLE_MS, unseen: 0, runnable: [...this.keeper.processes.keys()] };
      this.keeper.defend(sample);
      this.#keepSampling(service);
      run.time.party = agent?.party ?? service;
      agent?.driver.emit("sample", sample, interval);
    });
  }

  #startAgentAfter(delayMs: number): void {
    if (this.#service !== undefined) run.time.after(delayMs, this.#service, () => this.#startAgent());
  }

  #startAgent(): void {
    const party = new Party(this.name, this.skewMs);
    const driver = new SimulatedDriver(this);
    const { name, capacity, labels } = this.spec;
    const log = (line: string): void => run.note(() => `agent: ${line}`);
    const options = { ...this.spec, url: BASE_URL, cluster: "default", token: SECRET, dataDir: "/", personal: true };
    run.time.party = party;
    this.#agent = { party, driver };
    log("starts");
    const enrolment = new Enrolment("enrolment.json", options);
    const supervisor = new Supervisor(driver, LOGS, {
      ...options,
      address: name,
      memoryMiB: capacity.memoryMiB,
      gpus: Array.from({ length: capacity.gpus }, (_, gpu) => String(gpu)),
      accountOf: (tenant) => ({ name: tenant }),
      freePort: () => this.#nextPort++,
    });
    const outlook = new Outlook(driver, { capacity, whole: capacity, lendsMemory: true });
    const machine = { capacity, labels, endsAt: enrolment.endsAt };
    const { signal } = new AbortController();
    new Connection({ enrolment, supervisor, outlook, machine, log: ({ message }) => log(message), signal })
      .run()
      .catch((error: Error) => {
        if (!party.isAlive) return;
        log(`exits: ${error.message}`);
        if (!EXCUSES.test(error.message))
          run.violate("an agent keeps going", `that of ${name} exited: ${error.message}`);
        this.killAgent(RESTART_MS);
      });
  }
}

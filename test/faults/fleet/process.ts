/** A container's process: the truth that the coordinator's books are held against. */
import type { Allotment, Start } from "../../../src/agent/driver.ts";
import { containerSerial } from "../../../src/protocol/ids.ts";
import type { StopOrder } from "../../../src/protocol/schemas/agent.ts";
import type { Usage } from "../../../src/protocol/schemas/common.ts";
import type { Outcome } from "../../../src/protocol/schemas/containers.ts";
import { callOff, Party, type Plan } from "../platform/timeline.ts";
import { run } from "../run.ts";
import { runManagedMaster } from "../users/master.ts";
import { world } from "../world.ts";
import type { Machine } from "./machine.ts";
import { type Program, programOf } from "./programs.ts";

const DEFAULT_STOP_GRACE_MS = 10_000;

export class Process {
  readonly id: string;
  readonly serial: number;
  readonly machine: Machine;
  readonly env: Record<string, string>;
  readonly program: Program;
  /** Its application, ask and index. */
  readonly task: string;
  allotment: Allotment;
  /** The first order stands. */
  stoppedBy: StopOrder | undefined;
  outcome: Outcome | undefined;
  readonly #party: Party;
  readonly #stopGraceMs: number;
  readonly #onExit: (outcome: Outcome) => void;
  #leftMs: number;
  #exit: Plan | undefined;

  constructor(machine: Machine, start: Start, id: string, allotment: Allotment, onExit: (outcome: Outcome) => void) {
    this.id = id;
    this.serial = containerSerial(id);
    this.machine = machine;
    this.env = { ...start.launch.env, ...start.containers.find((own) => own.id === id)?.env };
    this.program = programOf(start.launch);
    this.task = `${this.env.HEDDLE_APP}/${this.program.ask}/${this.env.HEDDLE_INDEX}`;
    this.allotment = allotment;
    this.#party = new Party(machine.name, machine.skewMs);
    this.#stopGraceMs = start.launch.stopGraceMs ?? DEFAULT_STOP_GRACE_MS;
    this.#onExit = onExit;
    this.#leftMs = (this.program.durationMs ?? Infinity) * (0.5 + run.chance.next());
    run.note(() => `${id} starts as ${this.task}`);
    world.witness.onStart(this);
    this.#goOn();
    const { masterOf } = this.program;
    if (masterOf !== undefined)
      run.time.after(1, this.#party, async () => this.#exitWith(await runManagedMaster(this.env, masterOf)));
  }

  get usage(): Usage {
    const { resources, paused } = this.allotment;
    const { busy = 0.1 } = this.program;
    return {
      cpuMillis: paused ? 0 : Math.round(busy * resources.cpuMillis),
      memoryMiB: Math.round(busy * resources.memoryMiB),
    };
  }

  change(allotment: Allotment): void {
    this.allotment = allotment;
    world.witness.onChange(this);
    if (this.stoppedBy !== undefined) return;
    if (this.#exit?.happen !== undefined) this.#leftMs = this.#exit.at - run.time.now;
    callOff(this.#exit);
    this.#goOn();
  }

  /** It exits at some time within its grace, or ignores the signal. */
  terminate(order: StopOrder): void {
    this.#blame(order);
    callOff(this.#exit);
    const delayMs = Math.min(run.chance.span(1, 30_000), this.#stopGraceMs);
    this.#exit = run.time.after(delayMs, this.#party, () => this.#end({ ...order, signal: "SIGTERM" }));
  }

  kill(order: StopOrder): void {
    this.#blame(order);
    this.#end({ ...(this.stoppedBy ?? order), signal: "SIGKILL" });
  }

  /** Its program fails. */
  crash(): void {
    this.#exitWith(1);
  }

  /** With its machine. */
  vanish(): void {
    this.#end({ reason: "node-lost", message: "the machine restarted" });
  }

  #goOn(): void {
    if (this.allotment.paused || this.#leftMs === Infinity) return;
    const { failureOdds = 0 } = this.program;
    this.#exit = run.time.after(this.#leftMs, this.#party, () => this.#exitWith(run.chance.odds(failureOdds) ? 1 : 0));
  }

  #blame(order: StopOrder): void {
    if (this.stoppedBy !== undefined) return;
    this.stoppedBy = order;
    world.witness.onSignal(this, order);
  }

  #exitWith(exitCode: number): void {
    this.#end({ reason: "exited", message: `exited with code ${exitCode}`, ...this.stoppedBy, exitCode });
  }

  #end({ reason, message, exitCode, signal }: Outcome): void {
    if (this.outcome !== undefined) return;
    this.outcome = { reason, message, exitCode, signal };
    this.#party.isAlive = false;
    run.note(() => `${this.id} ends: ${reason}, ${message}`);
    world.witness.onExit(this);
    this.#onExit(this.outcome);
  }
}

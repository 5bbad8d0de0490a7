import type { Occupant } from "../../core/node/pressure.ts";
import type { StopOrder } from "../../protocol/schemas/agent.ts";
import type { Outcome } from "../../protocol/schemas/containers.ts";
import { codeOf } from "../data-directory.ts";
import type { Allotment, Denial, Progress } from "../driver.ts";
import { STREAMS } from "../logs/ring.ts";
import type { Enclosure, Reading, Verdict } from "./enclosure.ts";
import type { ProcessTable } from "./process-table.ts";
import { signal } from "./trees.ts";
import type { Valve } from "./valve.ts";

/** How long after the leader's exit to wait on a process that may have been missed, or that holds the output open. */
const PATIENCE_MS = 250;
/** How long opportunistic work competes for CPU after SIGTERM. A long grace must not be a way out of the idle class. */
const ROUSED_MS = 30_000;
/** The node takes no work from anyone while a stray runs, so its own long grace does not count. */
const STRAY_GRACE_MS = 5000;

/** What only the keeper that started a container has. */
interface Parentage {
  /** The first process, which leads a process group. */
  leader: number;
  output: Valve[];
  table: ProcessTable;
  maxProcesses: number;
  stopGraceMs: number;
}

type Exit = Pick<Outcome, "exitCode" | "signal">;

/** A container from the start of its first process until the last is gone. */
export class Run {
  readonly id: string;
  readonly enclosure: Enclosure;
  readonly #parentage: Parentage | undefined;
  #allotment: Allotment;
  /** Why Heddle ended it. The first reason stands. */
  #verdict: Verdict | undefined;
  #exit: Exit | undefined;
  #exitedAtMs = 0;
  #killedAtMs: number | undefined;
  readonly #beganAtMs = performance.now();
  #killTimer: NodeJS.Timeout | undefined;
  #rousedTimer: NodeJS.Timeout | undefined;
  #isStopping = false;
  #hasWarnedRest = false;
  #isDoomed = false;
  #hasGrace = true;
  /** The target of the change that is under way. */
  #changingTo: Allotment | undefined;
  /** A process that is born during one pass may inherit the old precedence, so each new type takes two. */
  #rankingsDue = 0;

  constructor(id: string, enclosure: Enclosure, allotment: Allotment, parentage?: Parentage) {
    this.id = id;
    this.enclosure = enclosure;
    this.#allotment = allotment;
    this.#parentage = parentage;
    if (parentage !== undefined && allotment.execution === "opportunistic") this.#rankingsDue = 2;
  }

  /** Whatever is left of it is to be killed. */
  get isDoomed(): boolean {
    return this.#isDoomed;
  }

  /** Since its first SIGKILL. */
  get dyingMs(): number {
    return this.#killedAtMs === undefined ? 0 : performance.now() - this.#killedAtMs;
  }

  get isChanging(): boolean {
    return this.#changingTo !== undefined;
  }

  /** Its first process has ended during a stop, and the others still have their grace. */
  get isLingering(): boolean {
    return this.#exit !== undefined && !this.#isDoomed;
  }

  /** Most processes follow their leader within moments, so at first they are worth a close watch. */
  get hasJustExited(): boolean {
    return this.#exit !== undefined && performance.now() - this.#exitedAtMs <= PATIENCE_MS;
  }

  /** One that is being promoted counts as guaranteed already. */
  get occupant(): Occupant {
    const execution = this.#changingTo?.execution === "guaranteed" ? "guaranteed" : this.#allotment.execution;
    return { execution, ranMs: performance.now() - this.#beganAtMs, isDying: this.#isDoomed };
  }

  get needsRanking(): boolean {
    return this.#rankingsDue > 0;
  }

  /** Go by a fresh look. */
  rank(): void {
    if (this.#allotment.paused && !this.#isStopping) this.enclosure.setPaused(true);
    if (this.#rankingsDue === 0) return;
    this.#rankingsDue -= 1;
    this.enclosure.rank(this.#allotment);
    if (this.#rousedTimer !== undefined) this.#rouse();
  }

  /** Go by a fresh look. It dooms a container that is over its bounds. */
  sample(): Reading {
    this.rank();
    const reading = this.enclosure.measure(this.#allotment.resources.memoryMiB);
    const most = this.#parentage?.maxProcesses ?? Number.POSITIVE_INFINITY;
    if (this.enclosure.processes().length > most)
      this.doom({ reason: "exited", message: `killed for running more than ${most} processes` });
    if (reading.breach !== undefined) this.doom(reading.breach);
    return reading;
  }

  /** One at a time. */
  async change(to: Allotment): Promise<Denial | undefined> {
    const from = this.#allotment;
    this.#changingTo = to;
    const denial = await this.enclosure
      .change(from, to)
      .catch((error): Denial => ({ code: "not-applied", message: `its limits cannot be set (${codeOf(error)})` }));
    this.#changingTo = undefined;
    if (this.#rousedTimer !== undefined) this.#rouse();
    if (denial !== undefined) return denial;
    this.#allotment = to;
    if (to.execution !== from.execution || to.paused) this.#rankingsDue = 2;
    if (from.paused && !to.paused) this.enclosure.setPaused(false);
    return undefined;
  }

  /** Go by a fresh look: a leader that ended by itself, however recently, keeps its own outcome. */
  stop({ reason, message }: StopOrder, onGraceOver: () => void): void {
    const pid = this.#parentage?.leader;
    if (this.#isDoomed || pid === undefined || !this.enclosure.isAlive(pid)) return;
    this.#verdict = { reason, message };
    this.#isStopping = true;
    if (this.#allotment.execution === "opportunistic") {
      this.#rouse();
      this.#rousedTimer = setTimeout(() => {
        this.#rousedTimer = undefined;
        if (!this.#isDoomed) this.enclosure.schedule(this.#allotment);
      }, ROUSED_MS);
    }
    signal(-pid, "SIGTERM");
    if (this.#allotment.paused) this.enclosure.setPaused(false);
    this.#isDoomed = !this.#hasGrace;
    const graceMs = Math.min(this.#parentage?.stopGraceMs ?? 0, reason === "node-lost" ? STRAY_GRACE_MS : Infinity);
    this.#killTimer = setTimeout(() => {
      this.endGrace();
      onGraceOver();
    }, graceMs);
  }

  /** Go by a fresh look. Processes outside the leader's group get their SIGTERM once it is no longer there to pass it on. */
  linger(isLookComplete: boolean): void {
    if (!this.isLingering || this.#parentage === undefined) return;
    const { leader, table } = this.#parentage;
    if (!this.#hasWarnedRest)
      for (const pid of this.enclosure.processes()) if (table.info(pid)?.group !== leader) signal(pid, "SIGTERM");
    this.#hasWarnedRest = true;
    this.#isDoomed = this.enclosure.isEmpty() && (isLookComplete || !this.hasJustExited);
  }

  follow({ stream, from, to }: Progress): void {
    this.#parentage?.output[STREAMS.indexOf(stream)]?.onRead(from, to);
  }

  /** Of the stop that is under way, or about to be. */
  endGrace(): void {
    this.#hasGrace = false;
    this.#isDoomed ||= this.#verdict !== undefined;
  }

  doom(verdict: Verdict): void {
    if (!this.#isDoomed) this.#verdict ??= verdict;
    this.#isDoomed = true;
  }

  kill(): void {
    this.#killedAtMs ??= performance.now();
    this.enclosure.kill();
    // Work that runs as the agent's own user can move itself out of a group.
    if (this.#exit === undefined && this.#parentage !== undefined) signal(this.#parentage.leader, "SIGKILL");
  }

  onExit(exit: Exit): void {
    this.#exit = exit;
    this.#exitedAtMs = performance.now();
    this.#isDoomed ||= !this.#isStopping;
  }

  /** The outcome, once nothing of the container is left. */
  conclude(isLookComplete: boolean): Outcome | undefined {
    if (this.#exit === undefined || !this.enclosure.isEmpty()) return undefined;
    const isOverdue = !this.hasJustExited;
    if (!isLookComplete && !isOverdue) return undefined;
    clearTimeout(this.#killTimer);
    clearTimeout(this.#rousedTimer);
    const { output = [] } = this.#parentage ?? {};
    for (const valve of output) valve.openForGood();
    const open = output.map(({ source }) => source).filter(({ closed }) => !closed);
    if (open.length === 0)
      return { ...(this.#verdict ?? this.enclosure.verdict() ?? ownEnd(this.#exit)), ...this.#exit };
    // The second turn of the event loop comes after whatever was already in the pipe has been read.
    if (isOverdue) for (const stream of open) setImmediate(() => setImmediate(() => stream.destroy()));
    return undefined;
  }

  /** In the idle class on a busy machine, it would get no CPU with which to act on a signal. */
  #rouse(): void {
    this.enclosure.schedule({ ...this.#allotment, execution: "guaranteed" });
  }
}

function ownEnd({ exitCode, signal }: Exit): Verdict {
  return { reason: "exited", message: signal === undefined ? `exited with code ${exitCode}` : `killed by ${signal}` };
}

import type { Readable } from "node:stream";
import type { StopOrder } from "../../protocol/schemas/agent.ts";
import type { Outcome } from "../../protocol/schemas/containers.ts";
import { codeOf } from "../data-directory.ts";
import type { Allotment, Denial } from "../driver.ts";
import type { Enclosure, Reading, Verdict } from "./enclosure.ts";
import { signal } from "./trees.ts";

/** How long after the leader's exit to wait on a process that may have been missed, or that holds the output open. */
const PATIENCE_MS = 250;

/** What only the keeper that started a container has. */
interface Parentage {
  /** The first process, which leads a process group. */
  leader: number;
  output: Readable[];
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
  #killTimer: NodeJS.Timeout | undefined;
  #isDoomed = false;
  #hasGrace = true;
  #isChanging = false;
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

  get isChanging(): boolean {
    return this.#isChanging;
  }

  get needsRanking(): boolean {
    return this.#rankingsDue > 0;
  }

  /** Go by a fresh look. */
  rank(): void {
    if (this.#rankingsDue === 0) return;
    this.#rankingsDue -= 1;
    this.enclosure.rank(this.#allotment);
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
    this.#isChanging = true;
    const denial = await this.enclosure
      .change(from, to)
      .catch((error): Denial => ({ code: "not-applied", message: `its limits cannot be set (${codeOf(error)})` }));
    this.#isChanging = false;
    if (denial !== undefined) return denial;
    this.#allotment = to;
    if (to.execution !== from.execution) this.#rankingsDue = 2;
    return undefined;
  }

  /** Go by a fresh look: a leader that ended by itself, however recently, keeps its own outcome. */
  stop({ reason, message }: StopOrder, onGraceOver: () => void): void {
    const pid = this.#parentage?.leader;
    if (this.#isDoomed || pid === undefined || !this.enclosure.isAlive(pid)) return;
    this.#verdict = { reason, message };
    signal(-pid, "SIGTERM");
    this.#isDoomed = !this.#hasGrace;
    this.#killTimer = setTimeout(() => {
      this.endGrace();
      onGraceOver();
    }, this.#parentage?.stopGraceMs);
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
    this.enclosure.kill();
    // Work that runs as the agent's own user can move itself out of a group.
    if (this.#exit === undefined && this.#parentage !== undefined) signal(this.#parentage.leader, "SIGKILL");
  }

  onExit(exit: Exit): void {
    clearTimeout(this.#killTimer);
    this.#exit = exit;
    this.#exitedAtMs = performance.now();
    this.#isDoomed = true;
  }

  /** The outcome, once nothing of the container is left. */
  conclude(isLookComplete: boolean): Outcome | undefined {
    if (this.#exit === undefined || !this.enclosure.isEmpty()) return undefined;
    const isOverdue = performance.now() - this.#exitedAtMs > PATIENCE_MS;
    if (!isLookComplete && !isOverdue) return undefined;
    const open = this.#parentage?.output.filter(({ closed }) => !closed) ?? [];
    if (open.length === 0)
      return { ...(this.#verdict ?? this.enclosure.verdict() ?? ownEnd(this.#exit)), ...this.#exit };
    // The second turn of the event loop comes after whatever was already in the pipe has been read.
    if (isOverdue) for (const stream of open) setImmediate(() => setImmediate(() => stream.destroy()));
    return undefined;
  }
}

function ownEnd({ exitCode, signal }: Exit): Verdict {
  return { reason: "exited", message: signal === undefined ? `exited with code ${exitCode}` : `killed by ${signal}` };
}

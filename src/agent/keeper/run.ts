import type { Readable } from "node:stream";
import type { StopOrder } from "../../protocol/schemas/agent.ts";
import type { Outcome } from "../../protocol/schemas/containers.ts";
import { signal, type Tree } from "./trees.ts";

/** How long after the leader's exit to wait on a process that may have been missed, or that holds the output open. */
const PATIENCE_MS = 250;

export interface Bounds {
  memoryMiB: number;
  maxProcesses: number;
  stopGraceMs: number;
}

type Verdict = Pick<Outcome, "reason" | "message" | "peakMemoryMiB">;
type Exit = Pick<Outcome, "exitCode" | "signal">;

/** A container from the start of its first process until the last is gone. */
export class Run {
  readonly id: string;
  readonly tree: Tree;
  /** Absent for one that an earlier keeper started. */
  readonly bounds: Bounds | undefined;
  readonly #output: Readable[];
  /** Why Heddle ended it. The first reason stands. */
  #verdict: Verdict | undefined;
  #exit: Exit | undefined;
  #exitedAtMs = 0;
  #killTimer: NodeJS.Timeout | undefined;
  #isDoomed = false;
  #hasGrace = true;

  constructor(id: string, tree: Tree, output: Readable[], bounds?: Bounds) {
    this.id = id;
    this.tree = tree;
    this.#output = output;
    this.bounds = bounds;
  }

  /** Whatever is left of it is to be killed. */
  get isDoomed(): boolean {
    return this.#isDoomed;
  }

  /** Go by a fresh look at the tree: a leader that ended by itself, however recently, keeps its own outcome. */
  stop({ reason, message }: StopOrder, onGraceOver: () => void): void {
    const { leader, members } = this.tree;
    if (this.#isDoomed || leader === undefined || !members.has(leader)) return;
    this.#verdict = { reason, message };
    signal(-leader, "SIGTERM");
    this.#isDoomed = !this.#hasGrace;
    this.#killTimer = setTimeout(() => {
      this.endGrace();
      onGraceOver();
    }, this.bounds?.stopGraceMs);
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

  onExit(exit: Exit): void {
    clearTimeout(this.#killTimer);
    this.#exit = exit;
    this.#exitedAtMs = performance.now();
    this.#isDoomed = true;
  }

  /** The outcome, once nothing of the container is left. */
  conclude(isLookComplete: boolean): Outcome | undefined {
    if (this.#exit === undefined || this.tree.members.size > 0) return undefined;
    const isOverdue = performance.now() - this.#exitedAtMs > PATIENCE_MS;
    if (!isLookComplete && !isOverdue) return undefined;
    const open = this.#output.filter(({ closed }) => !closed);
    if (open.length === 0) return { ...(this.#verdict ?? ownEnd(this.#exit)), ...this.#exit };
    // The second turn of the event loop comes after whatever was already in the pipe has been read.
    if (isOverdue) for (const stream of open) setImmediate(() => setImmediate(() => stream.destroy()));
    return undefined;
  }
}

function ownEnd({ exitCode, signal }: Exit): Verdict {
  return { reason: "exited", message: signal === undefined ? `exited with code ${exitCode}` : `killed by ${signal}` };
}

/** The enclosure of the `process` driver: a tree that the keeper finds, measures and limits by looking at it. */
import type { Allotment, Denial } from "../driver.ts";
import { type Enclosure, MiB, memoryInUse, type Reading } from "./enclosure.ts";
import { setKillOrder, setNiceness } from "./precedence.ts";
import type { ProcessTable } from "./process-table.ts";
import type { Tree, Trees } from "./trees.ts";

export class TreeEnclosure implements Enclosure {
  readonly tree: Tree;
  readonly #trees: Trees;
  readonly #table: ProcessTable;
  #wasOverMemory = false;
  #isNice = false;

  constructor(tree: Tree, trees: Trees, table: ProcessTable) {
    this.tree = tree;
    this.#trees = trees;
    this.#table = table;
  }

  processes(): number[] {
    return [...this.tree.members.keys()];
  }

  isAlive(leader: number): boolean {
    return this.tree.members.has(leader);
  }

  isEmpty(): boolean {
    return this.tree.members.size === 0;
  }

  measure(limitMiB: number): Reading {
    const { members } = this.tree;
    const cpuMs = members.values().reduce((total, member) => total + member.cpuMs, 0);
    const memoryMiB = this.#memoryMiB(limitMiB);
    const isOver = memoryMiB > limitMiB;
    // Until it execs, a child of vfork shows all of its parent's memory as its own. That does not last two samples.
    const isCertain = members.size === 1 || this.#wasOverMemory;
    this.#wasOverMemory = isOver;
    if (!isOver || !isCertain) return { cpuMs, memoryMiB };
    const message = `used ${memoryMiB} MiB of memory, over its limit of ${limitMiB} MiB`;
    return { cpuMs, memoryMiB, breach: { reason: "out-of-memory", message, peakMemoryMiB: memoryMiB } };
  }

  /** There is no limit to set: the next sample goes by the new size. Nor is there cache to drop, as none counts. */
  async change(from: Allotment, { resources: { memoryMiB } }: Allotment): Promise<Denial | undefined> {
    if (memoryMiB >= from.resources.memoryMiB) return undefined;
    this.#trees.look([this.tree]);
    const usedMiB = this.#memoryMiB(memoryMiB);
    return usedMiB > memoryMiB ? memoryInUse(usedMiB, memoryMiB) : undefined;
  }

  rank(allotment: Allotment): void {
    setKillOrder(this.processes(), allotment.execution);
    this.schedule(allotment);
  }

  schedule({ execution }: Allotment): void {
    this.#isNice = execution === "opportunistic";
    setNiceness(this.processes(), execution);
  }

  setPaused(isPaused: boolean): void {
    this.#trees.signal(this.tree, isPaused ? "SIGSTOP" : "SIGCONT");
  }

  kill(): void {
    this.#trees.signal(this.tree, "SIGKILL");
    // A process needs CPU even to die.
    if (this.#isNice) setNiceness(this.processes(), "guaranteed");
    this.#isNice = false;
  }

  verdict(): undefined {
    return undefined;
  }

  close(): void {
    this.#trees.remove(this.tree);
  }

  /** The slow count, in which a shared page counts once, is made only if the quick one is over the limit. */
  #memoryMiB(limitMiB: number): number {
    const pids = this.processes();
    const totalMiB = (bytesOf: (pid: number) => number): number =>
      Math.ceil(pids.reduce((total, pid) => total + bytesOf(pid), 0) / MiB);
    const quickMiB = totalMiB((pid) => this.#table.memoryBytes(pid));
    if (quickMiB <= limitMiB || pids.length === 1) return quickMiB;
    return totalMiB((pid) => this.#table.memoryShareBytes(pid, this.tree.user));
  }
}

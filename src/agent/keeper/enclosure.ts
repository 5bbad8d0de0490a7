/** All that differs between the drivers: how a container's processes are known, measured and held to its size. */
import type { Outcome } from "../../protocol/schemas/containers.ts";
import type { Allotment, Denial } from "../driver.ts";
import type { Tree } from "./trees.ts";

export const MiB = 1024 * 1024;

/** Why a container was ended. */
export type Verdict = Pick<Outcome, "reason" | "message" | "peakMemoryMiB">;

export interface Reading {
  /** Since its start. */
  cpuMs: number;
  /** Without cache that the kernel can drop. */
  memoryMiB: number;
  /** It is over a limit that the kernel does not enforce, and is to be killed. */
  breach?: Verdict;
}

export interface Enclosure {
  /** If there is one, the rest answer as of the last look at it. */
  readonly tree?: Tree;
  /** The cgroup that it shares with other containers. */
  readonly subtree?: string;
  /** The living. */
  processes(): number[];
  /** Of the first process, before it has been waited for. */
  isAlive(leader: number): boolean;
  isEmpty(): boolean;
  measure(limitMiB: number): Reading;
  /** Whole or not at all, also if it throws. It settles within seconds. */
  change(from: Allotment, to: Allotment): Promise<Denial | undefined>;
  /** Gives each process the precedence of the execution type. */
  rank(allotment: Allotment): void;
  /** Gives it the CPU precedence of this type, and changes nothing else. */
  schedule(allotment: Allotment): void;
  /** Stops all its processes where they are, or lets them go on. A pause is repeated, for any that were being born. */
  setPaused(isPaused: boolean): void;
  /** To be repeated until it is empty. */
  kill(): void;
  /** If it was the kernel or the guard that ended it. */
  verdict(): Verdict | undefined;
  /** Once it is empty. */
  close(): void;
}

export function memoryInUse(neededMiB: number, askedMiB: number): Denial {
  const message = `it needs ${neededMiB} MiB for the memory that it has in use, and the update would leave it ${askedMiB} MiB`;
  return { code: "memory-in-use", message };
}

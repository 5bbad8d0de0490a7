/** What the keeper needs to know of the machine's processes. */
import type { User } from "../driver.ts";

/** The variable by which a process that left its session and lost its parent is still known as a container's. */
export const MARKER = "HEDDLE_DIR";

/** Process ids are used again; together with `birth`, one names a single process for ever. */
export interface ProcessIdentity {
  pid: number;
  /** Tells the boot and the instant at which it started. */
  birth: string;
}

export interface ProcessInfo extends ProcessIdentity {
  parent: number;
  /** The id of its process group. */
  group: number;
  /** The id of its session's leader. */
  session: number;
  /** Its own, and that of the children it has waited for. */
  cpuMs: number;
}

export interface MachineCounters {
  /** Since boot, summed over the CPUs. */
  cpuMs: number;
  /** Without cache that the kernel can drop. */
  memoryBytes: number;
}

export interface ProcessTable {
  /** Begins a new look at the machine. The other calls may answer as of this one. */
  list(): number[];
  /** Nothing if it has ended, even if nobody has waited for it yet. */
  info(pid: number): ProcessInfo | undefined;
  /** Whether any of its threads is on a CPU or waits for one. */
  isRunnable(pid: number): boolean;
  uid(pid: number): number | undefined;
  /** Its `MARKER`, read with this user's rights. `unsettled` in the middle of an exec, when there is no telling. */
  marker(pid: number, user: User | undefined): { dir?: string } | "unsettled";
  /** Quick, but a page that processes share counts in full for each. */
  memoryBytes(pid: number): number;
  /** Slow, and a shared page is split among its sharers. */
  memoryShareBytes(pid: number, user: User | undefined): number;
  machine(): MachineCounters;
}

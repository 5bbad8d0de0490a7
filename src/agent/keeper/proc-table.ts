/** The process table of Linux. */
import { readdirSync, readFileSync, statSync } from "node:fs";
import { freemem, totalmem } from "node:os";
import type { User } from "../driver.ts";
import { asUser } from "./as-user.ts";
import { MARKER, type MachineCounters, type ProcessInfo, type ProcessTable } from "./process-table.ts";

/** /proc counts time in hundredths of a second, whatever the kernel's own tick. */
const TICK_MS = 10;

/** Positions in /proc/PID/stat, numbered as in proc(5). */
const FIELD = {
  state: 3,
  parent: 4,
  group: 5,
  session: 6,
  cpu: 14,
  threads: 20,
  start: 22,
  size: 23,
  env: 50,
  envEnd: 51,
};

export class ProcTable implements ProcessTable {
  readonly #boot = readFileSync("/proc/sys/kernel/random/boot_id", "utf8").trim();

  list(): number[] {
    return readdirSync("/proc").map(Number).filter(Number.isInteger);
  }

  info(pid: number): ProcessInfo | undefined {
    const stat = statOf(pid);
    // A process whose first thread has ended looks dead while its other threads run on.
    if (stat === undefined || (/[ZX]/.test(stat[FIELD.state] ?? "") && Number(stat[FIELD.threads]) <= 1))
      return undefined;
    return {
      pid,
      birth: `${this.#boot}/${stat[FIELD.start]}`,
      parent: Number(stat[FIELD.parent]),
      group: Number(stat[FIELD.group]),
      session: Number(stat[FIELD.session]),
      cpuMs: sum(stat.slice(FIELD.cpu, FIELD.cpu + 4)) * TICK_MS,
    };
  }

  isRunnable(pid: number): boolean {
    try {
      return readdirSync(`/proc/${pid}/task`).some(
        (thread) => statOf(pid, `task/${thread}/stat`)?.[FIELD.state] === "R",
      );
    } catch {
      return false;
    }
  }

  uid(pid: number): number | undefined {
    return statSync(`/proc/${pid}`, { throwIfNoEntry: false })?.uid;
  }

  marker(pid: number, user: User | undefined): { dir?: string } | "unsettled" {
    // Root in a container often lacks the right to look into another user's process. That user never does.
    return asUser(user, () => {
      const environment = read(pid, "environ");
      if (environment === "") return isBetweenPrograms(pid) ? "unsettled" : {};
      const entry = environment?.split("\0").find((variable) => variable.startsWith(`${MARKER}=`));
      return { dir: entry?.slice(MARKER.length + 1) };
    });
  }

  memoryBytes(pid: number): number {
    return bytesOf(read(pid, "status"), /^Rss(?:Anon|Shmem):\s+(\d+)/gm) ?? 0;
  }

  memoryShareBytes(pid: number, user: User | undefined): number {
    const rollup = asUser(user, () => read(pid, "smaps_rollup"));
    return bytesOf(rollup, /^Pss_(?:Anon|Shmem):\s+(\d+)/gm) ?? this.memoryBytes(pid);
  }

  machine(): MachineCounters {
    const [, user, nice, system, , , interrupts, softInterrupts] = readFileSync("/proc/stat", "utf8").split(/ +/, 8);
    // On Linux, `freemem` is the kernel's MemAvailable, which includes the cache that it can drop.
    return {
      cpuMs: sum([user, nice, system, interrupts, softInterrupts]) * TICK_MS,
      memoryBytes: totalmem() - freemem(),
    };
  }
}

/** Nothing if the process is gone or closed to us. */
function read(pid: number, file: string): string | undefined {
  try {
    return readFileSync(`/proc/${pid}/${file}`, "utf8");
  } catch {
    return undefined;
  }
}

function statOf(pid: number, file = "stat"): string[] | undefined {
  const text = read(pid, file);
  if (!text) return undefined;
  // The second field is the program's name in brackets, and may itself hold spaces and brackets.
  return ["", "", ...text.slice(text.lastIndexOf(")")).split(" ")];
}

/** For a process whose environment read as empty: whether that was only because the kernel was setting it up. */
function isBetweenPrograms(pid: number): boolean {
  const stat = statOf(pid);
  if (stat === undefined) return true;
  return stat[FIELD.size] !== "0" && (stat[FIELD.envEnd] === "0" || stat[FIELD.env] !== stat[FIELD.envEnd]);
}

function bytesOf(text: string | undefined, kibibytes: RegExp): number | undefined {
  const amounts = [...(text ?? "").matchAll(kibibytes)].map(([, amount]) => amount);
  return amounts.length === 0 ? undefined : sum(amounts) * 1024;
}

function sum(numerals: (string | undefined)[]): number {
  return numerals.reduce((total, numeral) => total + Number(numeral), 0);
}

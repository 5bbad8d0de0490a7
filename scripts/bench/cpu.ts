import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";

/** Linux counts a process's time in hundredths of a second. */
const TICK_MS = 10;

/** User and system time of a Linux process, with all its threads. */
export function cpuMsOf(pid: number): number {
  const stat = readFileSync(`/proc/${pid}/stat`, "utf8");
  const [user, system] = stat.slice(stat.lastIndexOf(")")).split(" ").slice(12);
  return (Number(user) + Number(system)) * TICK_MS;
}

/** The workerd that a process has started. */
export function runtimeOf(parent: number): number {
  return Number(execFileSync("pgrep", ["-P", String(parent), "workerd"], { encoding: "utf8" }));
}

/** The control files of a cgroup (version 2). A group is named by its directory. */
import { closeSync, constants, openSync, readFileSync, writeSync } from "node:fs";
import { join } from "node:path";
import { codeOf } from "../data-directory.ts";

export function read(group: string, file: string): string {
  return readFileSync(join(group, file), "utf8").trim();
}

/** Of a file that has a name and a number on each line. */
export function readCounters(group: string, file: string): Record<string, number> {
  const lines = read(group, file).split("\n");
  return Object.fromEntries(lines.map((line) => line.split(" ")).map(([name, value]) => [name, Number(value)]));
}

export function readProcesses(group: string): number[] {
  // A process of another pid namespace is listed as 0.
  return read(group, "cgroup.procs").split("\n").map(Number).filter(Boolean);
}

/** Since Linux 6.16, O_NONBLOCK keeps a write to a memory limit from reclaiming or killing on the writer's time. */
export function write(group: string, file: string, value: string | number): void {
  const descriptor = openSync(join(group, file), constants.O_WRONLY | constants.O_NONBLOCK);
  try {
    writeSync(descriptor, String(value));
  } finally {
    closeSync(descriptor);
  }
}

/** The process may have just ended. */
export function move(pid: number, group: string): void {
  try {
    write(group, "cgroup.procs", pid);
  } catch (error) {
    if (codeOf(error) !== "ESRCH") throw error;
  }
}

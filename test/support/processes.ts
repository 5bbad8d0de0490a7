import { execFileSync } from "node:child_process";
import { readdirSync, readFileSync, readlinkSync } from "node:fs";

/** The live processes that name `folder` in their arguments or environment, or work in it: what a test started. */
export function processesUsing(folder: string): number[] {
  if (process.platform !== "linux") {
    const lines = execFileSync("ps", ["-AEww", "-o", "pid=,command="], { encoding: "utf8" }).split("\n");
    return lines.filter((line) => line.includes(`${folder}/`)).map((line) => Number.parseInt(line, 10));
  }
  return readdirSync("/proc")
    .map(Number)
    .filter((pid) => pid > 0 && pid !== process.pid && describe(pid).includes(`${folder}/`));
}

function describe(pid: number): string {
  try {
    const [cmdline, environ] = ["cmdline", "environ"].map((name) => readFileSync(`/proc/${pid}/${name}`, "utf8"));
    return `${cmdline} ${environ} ${readlinkSync(`/proc/${pid}/cwd`)}/`;
  } catch {
    // It has ended, or is someone else's.
    return "";
  }
}

export function killIfAlive(pid: number): void {
  try {
    process.kill(pid, "SIGKILL");
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code !== "ESRCH") throw error;
  }
}

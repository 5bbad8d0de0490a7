import { execFileSync } from "node:child_process";
import { readdirSync, readFileSync, readlinkSync, rmSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";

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
  let text = "";
  try {
    for (const name of ["cmdline", "environ"]) text += readFileSync(`/proc/${pid}/${name}`, "utf8");
    return `${text} ${readlinkSync(`/proc/${pid}/cwd`)}/`;
  } catch {
    // It has ended, or is someone else's, who shows only its arguments.
    return text;
  }
}

/** The keeper that serves an agent's data directory. */
export function keeperOf(dataDir: string): number | undefined {
  const lines = execFileSync("ps", ["-A", "-ww", "-o", "pid=,command="], { encoding: "utf8" }).split("\n");
  const line = lines.find((line) => line.includes("keeper") && line.endsWith(` ${dataDir}`));
  return line === undefined ? undefined : Number.parseInt(line, 10);
}

export function killIfAlive(pid: number): void {
  try {
    process.kill(pid, "SIGKILL");
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code !== "ESRCH") throw error;
  }
}

/** Ends every process that uses a test's folder, and removes it. */
export async function clearAway(folder: string): Promise<void> {
  for (let left = processesUsing(folder); left.length > 0; left = processesUsing(folder)) {
    left.forEach(killIfAlive);
    await sleep(10);
  }
  rmSync(folder, { recursive: true, force: true, maxRetries: 5 });
}

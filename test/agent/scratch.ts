/** Folders and processes that last for one test. */
import { execFileSync, spawnSync } from "node:child_process";
import { chmodSync, existsSync, mkdtempSync, readFileSync, realpathSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { expect, onTestFinished } from "vitest";

import { keeperOf } from "../support/processes.ts";

export { keeperOf };

export const IS_ROOT = process.getuid() === 0;
export const IS_LINUX = process.platform === "linux";

export function scratchDir(mode = 0o700) {
  const dir = realpathSync(mkdtempSync(join(tmpdir(), "heddle-agent-")));
  chmodSync(dir, mode);
  onTestFinished(() => rmSync(dir, { recursive: true, force: true }));
  return dir;
}

/** Of one process, or of any in a list with commas. */
export function isAlive(pid) {
  return /^[^Z\s]/m.test(spawnSync("ps", ["-o", "state=", "-p", String(pid)], { encoding: "utf8" }).stdout.trim());
}

/** Makes each write of this directory's keeper fail, as on a full disk, until the returned function is called. */
export function limitFileSize(dataDir, mostBytes = 0) {
  const limit = (bytes) => execFileSync("prlimit", ["--pid", String(keeperOf(dataDir)), `--fsize=${bytes}:`]);
  limit(mostBytes);
  return () => limit("unlimited");
}

/** The number that some process writes to this file, once it has. */
export async function numberIn(path) {
  await expect.poll(() => existsSync(path) && readFileSync(path, "utf8")).toMatch(/^\d+\n/);
  return Number.parseInt(readFileSync(path, "utf8"), 10);
}

export const sh = (script, ...args) => ["sh", "-c", script, ...args];
export const node = (script) => [process.execPath, "-e", script];
export const untilExists = (path) => `until [ -e '${path}' ]; do sleep 0.02; done`;

export function eviction(now, stopInMs, killInMs) {
  const instants = { stopAt: now + stopInMs, killAt: now + killInMs, deadlineAt: now + killInMs + 100 };
  return { reason: "preempted", message: "another queue needs the room", ...instants };
}

export function update(id, { execution = "guaranteed", paused, ...size } = {}) {
  return { id, resources: { cpuMillis: 1000, memoryMiB: 512, gpus: 0, ...size }, execution, paused };
}

/** Prints its process id, takes so many more MiB at each SIGUSR2, and prints how many it has taken. */
export const eater = (stepMiB) =>
  node(`
    const kept = [];
    process.on("SIGUSR2", () => console.log("has", kept.push(Buffer.alloc(${stepMiB} << 20, 1)) * ${stepMiB}));
    console.log(process.pid);
    setInterval(() => {}, 1000);`);

export const killScoreOf = (pid) => Number(readFileSync(`/proc/${pid}/oom_score_adj`, "utf8"));

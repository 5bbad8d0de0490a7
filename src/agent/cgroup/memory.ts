/** A group's memory: how much is in use, and how its limit is lowered without killing it. */
import { spawn } from "node:child_process";
import { once } from "node:events";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { codeOf, ifPresent } from "../data-directory.ts";
import type { Denial } from "../driver.ts";
import { MiB, memoryInUse } from "../keeper/enclosure.ts";
import { read, readCounters, write } from "./files.ts";

/** For each of the two stages of lowering a limit: with the group running, and with it frozen. */
const STAGE_MS = 2000;
const RECLAIM_AGAIN_MS = 20;
/** Even a frozen group is charged for what arrives on its sockets. */
const SLACK_BYTES = MiB;

/** All that the group is charged, less what the kernel can drop. Shared memory and tmpfs are on no file list. */
export function usedBytes(group: string): number {
  const { active_file = 0, inactive_file = 0, slab_reclaimable = 0 } = readCounters(group, "memory.stat");
  return Math.max(0, chargedBytes(group) - active_file - inactive_file - slab_reclaimable);
}

/** Infinite if it has none. The machine's root group cannot have one. */
export function limitBytes(group: string): number {
  const limit = ifPresent(() => read(group, "memory.max")) ?? "max";
  return limit === "max" ? Number.POSITIVE_INFINITY : Number(limit);
}

/**
 * A limit below what a group is charged makes the kernel kill it: at the write or, with O_NONBLOCK, at its next
 * allocation. So the last check and the write are made while the group is frozen. The slow part, dropping cache, comes
 * before that.
 */
export async function lowerLimit(group: string, limitMiB: number, onFreeze: () => void): Promise<Denial | undefined> {
  const mostBytes = limitMiB * MiB - SLACK_BYTES;
  const isTooFull = (): boolean => usedBytes(group) > mostBytes;
  const denial = (bytes: number): Denial => memoryInUse(Math.ceil((bytes + SLACK_BYTES) / MiB), limitMiB);
  const dropCache = async (deadlineMs: number): Promise<void> => {
    while (chargedBytes(group) > mostBytes && !isTooFull() && performance.now() < deadlineMs) {
      if (await reclaim(group, mostBytes, deadlineMs)) return;
      // Dirty pages can be dropped only once they have been written out.
      await sleep(RECLAIM_AGAIN_MS);
    }
  };

  await dropCache(performance.now() + STAGE_MS);
  if (isTooFull()) return denial(usedBytes(group));
  const deadlineMs = performance.now() + STAGE_MS;
  write(group, "cgroup.freeze", 1);
  try {
    onFreeze();
    while (readCounters(group, "cgroup.events").frozen !== 1) {
      if (isTooFull()) return denial(usedBytes(group));
      if (performance.now() > deadlineMs)
        return { code: "not-applied", message: "its processes did not hold still for their memory to be measured" };
      await sleep(1);
    }
    await dropCache(deadlineMs);
    const charged = chargedBytes(group);
    if (charged > mostBytes) return denial(isTooFull() ? usedBytes(group) : charged);
    write(group, "memory.max", limitMiB * MiB);
    return undefined;
  } finally {
    write(group, "cgroup.freeze", 0);
  }
}

function chargedBytes(group: string): number {
  return Number(read(group, "memory.current"));
}

/**
 * Whether the charge came down to `bytes`. A write to `memory.high` reclaims down to a level and never kills, also on
 * kernels that are too old for `memory.reclaim`. It can take long, so it is left to a process that can be ended.
 */
async function reclaim(group: string, bytes: number, deadlineMs: number): Promise<boolean> {
  const args = ["-c", 'echo "$1" > "$2"', "sh", String(bytes), join(group, "memory.high")];
  const child = spawn("/bin/sh", args, { stdio: "ignore" });
  const liftHigh = (): void => ifPresent(() => write(group, "memory.high", "max"));
  try {
    await once(child, "exit", { signal: AbortSignal.timeout(Math.max(0, Math.ceil(deadlineMs - performance.now()))) });
    return chargedBytes(group) <= bytes;
  } catch (error) {
    if (codeOf(error) !== "ABORT_ERR") throw error;
    // It may be stuck on a disk, so it is not waited for. It may also be just about to write.
    child.once("exit", liftHigh).kill("SIGKILL");
    return false;
  } finally {
    liftHigh();
  }
}

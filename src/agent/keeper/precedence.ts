/** How single processes are made to give way, and to stop doing so. Their children inherit it. */
import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { constants, getPriority, setPriority } from "node:os";
import type { Execution } from "../../protocol/schemas/common.ts";

const IS_LINUX = process.platform === "linux";
const KILLED_FIRST = 1000;

/** Whoever may raise this score may also put it back. Work does not inherit a protection that the agent was given. */
export function setKillOrder(pids: number[], execution: Execution): void {
  if (!IS_LINUX) return;
  const usual = Math.max(0, Number(readFileSync("/proc/self/oom_score_adj", "utf8")));
  const score = String(execution === "opportunistic" ? KILLED_FIRST : usual);
  for (const pid of pids) attempt(() => writeFileSync(`/proc/${pid}/oom_score_adj`, score));
}

/** Anyone may lower a priority, but it takes a privilege to raise it. Without that, a promotion could not undo this. */
export function setNiceness(pids: number[], execution: Execution): void {
  const usual = getPriority();
  if (!attempt(() => setPriority(Math.max(usual - 1, constants.priority.PRIORITY_HIGHEST)))) return;
  setPriority(usual);
  const niceness = execution === "opportunistic" ? constants.priority.PRIORITY_LOW : usual;
  for (const pid of pids) {
    attempt(() => {
      // On Linux each thread has its own.
      const threads = IS_LINUX ? readdirSync(`/proc/${pid}/task`).map(Number) : [pid];
      for (const thread of threads) attempt(() => setPriority(thread, niceness));
    });
  }
}

/** A process may have just ended, or have taken on rights above ours. */
function attempt(action: () => void): boolean {
  try {
    action();
    return true;
  } catch {
    return false;
  }
}

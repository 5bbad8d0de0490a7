/** The guest kernel that `npm run test:cgroup` boots. */
import { readdirSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { beforeEach, expect, onTestFinished } from "vitest";
import { read, readCounters } from "../../src/agent/cgroup/files.ts";
import { chooseSubtree } from "../../src/agent/cgroup/subtree.ts";
import { openDriver } from "../../src/agent/keeper-driver.ts";

if (process.env.HEDDLE_TEST_GUEST !== "1") throw new Error("Run these tests with npm run test:cgroup.");

const MEASURE_FOR_MS = 4000;

export const SUBTREE = chooseSubtree({ driver: "cgroup" });

export const openCgroupDriver = (layout) => openDriver(layout, SUBTREE);

export function groupsIn(dir) {
  return readdirSync(dir, { withFileTypes: true }).flatMap((entry) => (entry.isDirectory() ? [entry.name] : []));
}

// Registered first, so it runs after each test's own clean-up.
beforeEach(() => onTestFinished(() => expect(groupsIn(SUBTREE)).toEqual([])));

export const SPIN = "echo $$; while :; do :; done";

/** The part of a CPU that each process's group gets over some seconds. */
export async function cpuSharesOf(pids, title) {
  const groups = pids.map((pid) => `/sys/fs/cgroup${read(`/proc/${pid}`, "cgroup").slice("0::".length)}`);
  const usedMs = () => groups.map((group) => readCounters(group, "cpu.stat").usage_usec / 1000);
  const [before, beganMs] = [usedMs(), performance.now()];
  await sleep(MEASURE_FOR_MS);
  const shares = usedMs().map((after, index) => (after - before[index]) / (performance.now() - beganMs));
  console.log(`CPU, ${title}: ${shares.map((share) => `${(100 * share).toFixed(1)}%`).join(", ")}`);
  return shares;
}

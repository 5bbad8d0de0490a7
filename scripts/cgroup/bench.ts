/** Runs in the guest: how much longer a CPU-bound guaranteed task takes beside opportunistic load than alone. */
import { mkdtempSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { chooseSubtree } from "../../src/agent/cgroup/subtree.ts";
import { layoutOf } from "../../src/agent/data-directory.ts";
import type { Changes } from "../../src/agent/driver.ts";
import { openDriver } from "../../src/agent/keeper-driver.ts";
import { SYSTEM_PATH } from "../../src/agent/launches.ts";
import { logPath, readRing } from "../../src/agent/logs/ring.ts";
import type { Execution } from "../../src/protocol/schemas/common.ts";

if (process.env.HEDDLE_TEST_GUEST !== "1") throw new Error("Run this with npm run bench:cgroup.");

const ROUNDS = 9;
const BORROWERS = 4;
/** It prints the seconds that its loop took, and then those for which it had the CPU. */
const TASK = "TIMEFORMAT='%R %U %S'; time for ((i = 0; i < 1500000; i++)); do :; done";
const LOAD = "echo busy >&2; while :; do :; done";

interface Timing {
  tookS: number;
  ranS: number;
}

const layout = layoutOf(mkdtempSync("/tmp/bench-"));
const driver = await openDriver(layout, chooseSubtree({ driver: "cgroup" }));
let serial = 0;

function apply(changes: Partial<Changes>): void {
  driver.apply({ generation: 1, start: [], stop: [], terms: [], clockLeadMs: 0, forget: [], ...changes });
}

function start(script: string, execution: Execution): string {
  const id = `c-${++serial}`;
  const launch = { command: ["bash", "-c", script], env: { PATH: SYSTEM_PATH } };
  const resources = { cpuMillis: 1000, memoryMiB: 64, gpus: 0 };
  apply({ start: [{ launch, resources, execution, maxProcesses: 10, containers: [{ id, env: {} }] }] });
  return id;
}

const printed = (id: string): string => readRing(logPath(layout.logs, id, "stderr"), 0, 100).data.toString();
const hasFinished = (id: string): boolean => driver.containers.get(id)?.state === "finished";

async function until(condition: () => boolean): Promise<void> {
  while (!condition()) await sleep(250);
}

async function timeTask(borrowers: number): Promise<Timing> {
  const load = Array.from({ length: borrowers }, () => start(LOAD, "opportunistic"));
  await until(() => load.every(printed));
  const task = start(TASK, "guaranteed");
  await until(() => hasFinished(task));
  apply({ stop: load.map((id) => ({ id, reason: "released", message: "" })) });
  await until(() => load.every(hasFinished));
  const [tookS = Number.NaN, userS = 0, systemS = 0] = printed(task).split(" ").map(Number);
  return { tookS, ranS: userS + systemS };
}

function median(values: number[]): number {
  return values.toSorted((a, b) => a - b)[values.length >> 1] ?? Number.NaN;
}

apply({ lending: { warmupMs: 10_000, windowMs: 60_000, evictAt: 0.95, capacityMiB: 1536 } });
const rounds: { alone: Timing; beside: Timing }[] = [];
for (let round = 1; round <= ROUNDS; round++) {
  const [alone, beside] = [await timeTask(0), await timeTask(BORROWERS)];
  console.log(
    `Round ${round}: ${alone.tookS} s alone, ${beside.tookS} s beside ${BORROWERS} busy opportunistic containers`,
  );
  rounds.push({ alone, beside });
}
const slowdown = (cost: (timing: Timing) => number): string =>
  `${(100 * (median(rounds.map(({ alone, beside }) => cost(beside) / cost(alone))) - 1)).toFixed(1)}%`;
console.log(`Median slowdown: ${slowdown(({ tookS }) => tookS)}; the target is at most 5%`);
// The guest counts time that the host takes from it as the running task's own, so this figure is free of the host's load.
console.log(`The same for each second on the CPU: ${slowdown(({ tookS, ranS }) => tookS / ranS)}`);
await driver.close();

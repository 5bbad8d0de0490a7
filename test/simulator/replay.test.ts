import { expect, test } from "vitest";
import { readTrace, replayUsage } from "../../src/simulator/index.ts";
import { size } from "../core/cluster/given.ts";
import { scratch, traceFiles } from "./traces.ts";

const SETTINGS = {
  fleet: { nodes: 2, capacity: size("8cpu 16Gi") },
  config: {},
  tenant: "default",
  steps: 400,
  stepMs: 300_000,
  backlog: 10,
  seed: 1,
};

async function replay(series, settings = {}) {
  const path = scratch(traceFiles(series, 100));
  return replayUsage(await readTrace(path("usage.csv"), path("requests.csv")), { ...SETTINGS, ...settings }).summary;
}

const IDLE = [[2, 1024, () => [1, 1]]];
const SPIKY = [[1, 2048, (step) => [5, step % 50 === 49 ? 100 : 10]]];

test("idle tasks are lent room up to maxRatio, and nothing is lost", async () => {
  const { workRatio, lostWorkShare, lending, guaranteedOnly } = await replay(IDLE);
  expect([lending.cpuAllocated, guaranteedOnly.cpuAllocated].map(Math.round)).toEqual([4, 1]);
  expect(workRatio).toBeCloseTo(4, 0);
  expect(lostWorkShare).toBe(0);
  expect(lending.promotions).toBeGreaterThan(0);
});

test("work is requested CPU times the length of the tasks that finish", async () => {
  const { workCpuHours } = (await replay(IDLE)).guaranteedOnly;
  // 16 CPUs are full throughout, less what the last tasks, of up to 48 steps, have done.
  expect(workCpuHours).toBeLessThanOrEqual((16 * 400) / 12);
  expect(workCpuHours).toBeGreaterThan((16 * (400 - 48)) / 12);
});

test.each([
  ["tasks use all that they ask for", [[2, 1024, () => [100, 100]]], {}],
  ["the policy lends nothing", IDLE, { policy: { oversubscription: { cpu: { maxRatio: 1 } } } }],
])("both runs do the very same tasks when %s", async (_, series, config) => {
  const { workRatio, lending, guaranteedOnly } = await replay(series, { config });
  expect(workRatio).toBeCloseTo(1, 9);
  expect(lending.tasksFinished).toBe(guaranteedOnly.tasksFinished);
});

test("a jump in memory that no forecast saw costs borrowed work only", async () => {
  const { lostWorkShare, guaranteedEvictions, lending } = await replay(SPIKY);
  expect(lending.peakNodeMemory).toBe(2);
  expect(lending.evictions.pressure).toBeGreaterThan(0);
  expect(lostWorkShare).toBe(lending.lostCpuHours / lending.workCpuHours);
  expect(lostWorkShare).toBeGreaterThan(0.01);
  expect(guaranteedEvictions).toBe(0);
});

test("a jump in CPU slows borrowed work, and counts as overload", async () => {
  const { lending, guaranteedOnly } = await replay([[2, 1024, (step) => [step % 10 === 9 ? 50 : 1, 1]]]);
  expect(lending.cpuOverload).toBeCloseTo(0.1, 2);
  expect(lending.meanSlowdown).toBeGreaterThan(1.01);
  expect(guaranteedOnly.meanSlowdown).toBe(1);
});

test("a relocated task loses its work", async () => {
  const config = { nodes: { "node-2": { oversubscription: { cpu: { maxRatio: 1 } } } } };
  const { lostWorkShare, lending } = await replay(IDLE, { config, promote: "relocate" });
  expect(Object.keys(lending.evictions)).toEqual(["relocated"]);
  expect(lostWorkShare).toBeGreaterThan(0);
});

test("a seed gives the same figures each time, and another gives others", async () => {
  const first = await replay(SPIKY);
  expect(await replay(SPIKY)).toEqual(first);
  expect(await replay(SPIKY, { seed: 2 })).not.toEqual(first);
});

test("series larger than a quarter of a node's CPU or half of its memory are left out", async () => {
  const use = () => [1, 1];
  const large = [
    [3, 1024, use],
    [1, 8193, use],
  ];
  expect((await replay([...large, [2, 8192, use]])).trace).toEqual({ series: 3, seriesUsed: 1, steps: 100 });
  await expect(replay(large)).rejects.toThrow("No series asks for at most 2 CPU, 8Gi");
});

test("a replay that can give no ratio says why", async () => {
  await expect(replay(IDLE, { steps: 5 })).rejects.toThrow("No task finished in 25m");
  await expect(replay(IDLE, { tenant: "nobody" })).rejects.toThrow('there is no tenant "nobody"');
});

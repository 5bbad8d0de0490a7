import * as fc from "fast-check";
import { expect, test } from "vitest";
import { deadBandOf } from "../../../src/core/cluster/ledger/lending.ts";
import { Forecaster } from "../../../src/core/node/forecast.ts";
import { pressureVictims } from "../../../src/core/node/pressure.ts";
import { gistOf, relayForecast } from "../../../src/core/node/relay.ts";
import { given } from "../cluster/given.ts";

const POLICY = { deadBand: { cpuMillis: 400, memoryMiB: 400 }, unreachableAfterMs: 30_000 };
const forecastOf = (ids, cpuMillis = 0, memoryMiB = 0) => ({
  system: { cpuMillis, memoryMiB },
  containers: ids.map((id) => ({ id, cpuMillis: 0, memoryMiB: 0 })),
  lendsMemory: true,
});

/** Gives what goes to a coordinator that acknowledges everything. */
function relaying(policy = POLICY) {
  let last = {};
  return (forecast, now = 0) => {
    const { relay, report } = relayForecast(last, forecast, now, policy);
    last = report === undefined ? relay : { ...relay, acknowledged: gistOf(report) };
    return report;
  };
}

test.each([
  ["the same containers in another order", forecastOf(["c-2", "c-1"], 1400, 600), false],
  ["another container", forecastOf(["c-1", "c-3"], 1000, 1000), true],
  ["more CPU", forecastOf(["c-1", "c-2"], 1401, 1000), true],
  ["less memory", forecastOf(["c-1", "c-2"], 1000, 599), true],
  ["another driver", { ...forecastOf(["c-1", "c-2"], 1000, 1000), lendsMemory: false }, true],
])("a forecast with %s", (_what, next, isPassedOn) => {
  const hear = relaying();
  hear(forecastOf(["c-1", "c-2"], 1000, 1000));
  expect(hear(next)).toBe(isPassedOn ? next : undefined);
});

test("a slow drift is measured from what the coordinator has", () => {
  const hear = relaying();
  const levels = [0, 150, 300, 450, 600, 750, 900];
  expect(levels.filter((level) => hear(forecastOf([], level)))).toEqual([0, 450, 900]);
});

test("a forecast is withdrawn once, when none has come for unreachableAfter", () => {
  const hear = relaying();
  hear(forecastOf([]));
  expect([29_999, 30_000, 90_000].map((now) => hear(undefined, now))).toEqual([undefined, null, undefined]);
});

/** Six hours of a node that is full of guaranteed work, with more opportunistic work waiting than it can take. */
async function steadyNode(seed, noise, isInStep) {
  const cluster = given({ nodes: { a: "16cpu 16Gi" } });
  cluster.run("owner", 8, "2cpu 2Gi");
  cluster.run("spare", 1000, "1cpu 1Gi", { ask: { execution: "opportunistic" } });
  const { capacity } = cluster.node("a").record;
  const { lending } = cluster.wanted("a");
  const bounds = { capacityMiB: capacity.memoryMiB, wholeMiB: capacity.memoryMiB, evictAt: lending.evictAt };
  const forecaster = new Forecaster({ capacity, whole: capacity, lendsMemory: true }, lending);
  const hear = relaying({ ...POLICY, deadBand: deadBandOf(cluster.node("a")) });
  // A prime number of draws, so that no second is like an earlier one.
  const draws = await fc.sample(fc.noBias(fc.integer({ min: -1000, max: 1000 })), { seed, numRuns: 100_003 });
  let drawn = 0;
  const noisy = (mean) => Math.round(mean * (1 + (noise * draws[(isInStep ? drawn : drawn++) % draws.length]) / 1000));
  const counts = { calls: 0, evictions: 0 };
  let held = [];
  for (let second = 1; second <= 6 * 3600; second++) {
    drawn += 1;
    if (held.length !== cluster.holding("a").length) held = cluster.holding("a").map((id) => cluster.container(id));
    const standingOf = (id) => ({ ...held.find((container) => container.id === id), ranMs: 0 });
    const uses = [{ id: "system" }, ...held].map(({ id }) => ({ id, cpuMillis: noisy(500), memoryMiB: noisy(500) }));
    const total = (key) => uses.reduce((sum, use) => sum + use[key], 0);
    const sample = { cpuMillis: total("cpuMillis"), memoryMiB: total("memoryMiB"), containers: uses.slice(1) };
    forecaster.observe(1000 * second, sample, standingOf);
    counts.evictions += pressureVictims(bounds, sample, standingOf).length;
    // An agent sends a heartbeat each second at the very most.
    const forecast = hear(forecaster.forecast(), 1000 * second);
    if (forecast === undefined) continue;
    counts.calls += 1;
    cluster.report("a", { forecast });
    cluster.agents();
  }
  const disturbed = cluster.events("spare").filter((event) => !/allocated|started/.test(event));
  return { ...counts, disturbed, borrowers: cluster.live("spare").length };
}

test.each([
  [0.2, false],
  [1, false],
  [0.2, true],
  [0.5, true],
  [1, true],
])(
  "steady use with noise of %d times its mean (all in step: %s) causes few calls and no evictions",
  async (noise, isInStep) => {
    for (const seed of [1, 2]) {
      const { calls, evictions, disturbed, borrowers } = await steadyNode(seed, noise, isInStep);
      console.log(`noise ${noise}, seed ${seed}: ${(calls / 360).toFixed(3)} calls a minute, ${borrowers} borrowers`);
      expect([evictions, disturbed]).toEqual([0, []]);
      expect(borrowers).toBeGreaterThan(2);
      expect(calls).toBeLessThan(360);
    }
  },
);

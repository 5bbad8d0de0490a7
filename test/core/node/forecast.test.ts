import * as fc from "fast-check";
import { describe, expect, test } from "vitest";
import { Forecaster } from "../../../src/core/node/forecast.ts";
import { Peak } from "../../../src/core/node/peak.ts";
import { Starvation } from "../../../src/core/node/starvation.ts";

const use = (cpuMillis, memoryMiB = 0) => ({ cpuMillis, memoryMiB });
const NODE = use(8000, 8000);
const USUAL = { resources: use(2000, 2000), execution: "guaranteed" };

/** A machine that is sampled four times a second. */
function machine(host = {}) {
  const timing = { warmupMs: 10_000, windowMs: 60_000 };
  const forecaster = new Forecaster({ capacity: NODE, whole: NODE, lendsMemory: true, ...host }, timing);
  const standings = {};
  let atMs = 0;
  /** `rest` is what the machine uses besides the containers given. */
  function run(seconds, rest, uses = {}, unseen = 0) {
    const containers = Object.entries(uses).map(([id, own]) => ({ id, ...own }));
    const total = (key) => containers.reduce((sum, own) => sum + own[key], rest[key]);
    const sample = { ...use(total("cpuMillis"), total("memoryMiB")), containers };
    for (let i = 0; i < 4 * seconds; i++) {
      atMs += 250;
      forecaster.observe(atMs, sample, (id) => standings[id] ?? USUAL, unseen);
    }
    return forecaster.forecast();
  }
  return { run, standings, forecaster };
}

describe("a container", () => {
  test("is listed once it has warmed up, at its peak memory until that has left the window", () => {
    const { run } = machine();
    expect(run(10, use(0), { a: use(300, 900) }).containers).toEqual([]);
    expect(run(59, use(0), { a: use(300, 100) }).containers).toEqual([{ id: "a", ...use(300, 900) }]);
    expect(run(7, use(0), { a: use(300, 100) }).containers).toEqual([{ id: "a", ...use(300, 100) }]);
  });

  test.each([
    ["more memory", USUAL, { resources: use(1000, 3000) }, false],
    ["more CPU", USUAL, { resources: use(3000, 2000) }, false],
    ["promotion", { ...USUAL, execution: "opportunistic" }, { execution: "guaranteed" }, false],
    ["resuming", { ...USUAL, paused: true }, { paused: undefined }, false],
    ["a shrink", USUAL, { resources: use(1000, 1000) }, true],
    ["demotion", USUAL, { execution: "opportunistic" }, true],
    ["a pause", USUAL, { paused: true }, true],
  ])("after %s: from %j by %j, stays warm: %s", (_what, before, change, isWarm) => {
    const { run, standings, forecaster } = machine();
    standings.a = before;
    run(20, use(0), { a: use(1, 1) });
    standings.a = { ...before, ...change };
    expect(forecaster.forecast((id) => standings[id]).containers.length > 0).toBe(isWarm);
    expect(run(10, use(0), { a: use(1, 1) }).containers.length > 0).toBe(isWarm);
    expect(run(1, use(0), { a: use(1, 1) }).containers).toHaveLength(1);
  });

  test("has a burst of CPU averaged away, but not lasting use", () => {
    const { run } = machine();
    run(0.75, use(0), { a: use(2000) });
    expect(run(15, use(0), { a: use(0) }).containers[0].cpuMillis).toBe(200);
    run(10, use(0), { a: use(2000) });
    expect(run(30, use(0), { a: use(0) }).containers[0].cpuMillis).toBe(2000);
  });
});

describe("the machine's own use", () => {
  test("stays what it was when a container ends between samples", () => {
    const { run } = machine();
    run(20, use(500, 300), { a: use(1000, 1000), b: use(1000, 1000) });
    // The machine's figures still have what `b` used until its end.
    run(0.25, use(1400, 1300), { a: use(1000, 1000) });
    expect(run(10, use(500, 300), { a: use(1000, 1000) }).system).toEqual(use(500, 300));
  });

  test("leaves out containers too short-lived to be sampled, and still sees a real rise", () => {
    const { run } = machine();
    run(10, use(500));
    expect(run(20, use(2000), {}, 2).system).toEqual(use(500));
    expect(run(20, use(2000)).system).toEqual(use(2000));
  });

  test("counts only as far as it reaches into the node's capacity", () => {
    const { run } = machine({ whole: use(10_000, 12_000) });
    expect(run(10, use(1500, 3000)).system).toEqual(use(0, 0));
    expect(run(20, use(2500, 5000)).system).toEqual(use(500, 1000));
  });

  test("includes memory that the node would lend and the machine lacks", () => {
    expect(machine({ whole: use(2000, 2000) }).run(10, use(100, 100)).system).toEqual(use(100, 6100));
  });

  test("is never negative, however the containers' figures overlap", () => {
    expect(machine().run(20, use(-500, -500), { a: use(1000, 1000) }).system).toEqual(use(0, 0));
  });
});

test("a peak covers its whole window, and at most a twelfth more", async () => {
  const steps = fc.array(fc.tuple(fc.nat(9000), fc.nat(1000)), { maxLength: 200 });
  await fc.assert(
    fc.property(steps, (values) => {
      const peak = new Peak();
      const seen = [];
      let atMs = 0;
      for (const [gapMs, value] of values) {
        atMs += gapMs;
        seen.push({ atMs, value });
        peak.add(atMs, value, 60_000);
        const within = (ms) => Math.max(...seen.filter((old) => atMs - old.atMs <= ms).map((old) => old.value));
        expect(peak.value).toBeGreaterThanOrEqual(within(60_000));
        expect(peak.value).toBeLessThanOrEqual(within(65_000));
      }
    }),
    { seed: 5 },
  );
});

test.each([
  ["opportunistic work that waits and gets next to nothing", {}, 15, () => true, [60, 120]],
  ["work that gets some CPU", {}, 100, () => true, []],
  ["small work that gets its size", { resources: use(15, 10) }, 15, () => true, []],
  ["work that mostly sleeps", {}, 0, (second) => second % 12 === 0, []],
  ["guaranteed work", { execution: "guaranteed" }, 0, () => true, []],
  ["paused work", { paused: true }, 0, () => true, []],
])("starvation of %s", (_what, standing, cpuMillis, isWaiting, expected) => {
  const starvation = new Starvation();
  const sample = { ...NODE, containers: [{ id: "a", ...use(cpuMillis) }] };
  const standingOf = () => ({ ...USUAL, execution: "opportunistic", ...standing });
  const seconds = Array.from({ length: 150 }, (_, index) => index + 1);
  const runnable = (second) => (second % 3 === 0 ? ["a"].filter(() => isWaiting(second)) : undefined);
  const told = seconds.filter((second) => starvation.observe(1000, sample, standingOf, runnable(second)).length > 0);
  expect(told).toEqual(expected);
});

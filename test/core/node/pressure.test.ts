import { expect, test } from "vitest";
import { brakeLevelMiB, pressureVictims } from "../../../src/core/node/pressure.ts";

/** A name that starts with `g` is guaranteed, and one with `dying` has been killed. */
function victims(uses, { system = 0, ranMs = {}, ...bounds } = {}) {
  const containers = Object.entries(uses).map(([id, memoryMiB]) => ({ id, cpuMillis: 0, memoryMiB }));
  const memoryMiB = containers.reduce((sum, use) => sum + use.memoryMiB, system);
  const occupantOf = (id) => ({
    execution: id.startsWith("g") ? "guaranteed" : "opportunistic",
    ranMs: ranMs[id] ?? 1000,
    isDying: id === "dying",
  });
  const node = { capacityMiB: 1000, wholeMiB: 1000, evictAt: 0.9, ...bounds };
  return pressureVictims(node, { cpuMillis: 0, memoryMiB, containers }, occupantOf).sort();
}

test("nothing is evicted up to evictAt, and past it enough to get well under", () => {
  expect(victims({ g: 710, a: 10, b: 60, c: 120 })).toEqual([]);
  expect(victims({ g: 711, a: 10, b: 60, c: 120 })).toEqual(["b"]);
});

test("of two that free as much, the one with less to lose goes", () => {
  expect(victims({ g: 720, a: 100, b: 100 }, { ranMs: { a: 3_600_000 } })).toEqual(["b"]);
});

test("if all opportunistic work is not enough, it goes, and guaranteed work never does", () => {
  expect(victims({ g: 950, a: 10, b: 20, empty: 0 })).toEqual(["a", "b"]);
});

test("memory that is about to be freed is not freed twice", () => {
  expect(victims({ g: 720, dying: 100, b: 100 })).toEqual([]);
});

test("other processes count once they have filled what the node does not offer", () => {
  expect(victims({ g: 700, a: 100 }, { system: 3100, wholeMiB: 4000 })).toEqual([]);
  expect(victims({ g: 700, a: 100 }, { system: 3101, wholeMiB: 4000 })).toEqual(["a"]);
});

test("a node that offers more than the machine has is defended at what it has", () => {
  expect(victims({ g: 850, a: 100 }, { capacityMiB: 64_000 })).toEqual(["a"]);
});

test("pages that are counted for several processes evict nothing from a machine that has room", () => {
  expect(victims({ g: 900, a: 900 }, { system: -1200 })).toEqual([]);
});

test.for([
  ["is the line, less what other processes have", { own: 500, system: 100, formerMiB: 600 }, 800],
  ["does not rise with containers that are over the line", { own: 930, system: 0, formerMiB: 900 }, 900],
  ["falls no lower than their use when others take memory", { own: 700, system: 250, formerMiB: 900 }, 700],
  ["is not raised by growth since the sample", { own: 500, system: 0, since: 200, formerMiB: 900 }, 900],
  ["starts at their use if they are over the line already", { own: 930, system: 0, formerMiB: Infinity }, 930],
])("the brake's level %s", ([, { own, system, since = 0, formerMiB }, levelMiB]) => {
  const sample = { cpuMillis: 0, memoryMiB: own + system, containers: [{ id: "a", cpuMillis: 0, memoryMiB: own }] };
  expect(brakeLevelMiB({ capacityMiB: 1000, wholeMiB: 1000, evictAt: 0.9 }, sample, own + since, formerMiB)).toBe(
    levelMiB,
  );
});

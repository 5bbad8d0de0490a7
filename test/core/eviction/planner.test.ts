import { expect, test } from "vitest";
import { cheapestByBruteForce, freedBy, randomNodes } from "../../../scripts/bench/brute-force.ts";
import { planEviction, priceOf } from "../../../src/core/eviction/planner.ts";
import { fits } from "../../../src/protocol/resources.ts";
import { size } from "../cluster/given.ts";

const candidate = (resources, cost, tier = 1) => ({ frees: size(resources), cost, tier });
const costs = (plan) => plan?.map(({ cost }) => cost).sort();

test("one dearer victim beats several that are each better value", () => {
  const plan = planEviction(size("3cpu"), [candidate("2cpu", 2), candidate("2cpu", 2), candidate("3cpu", 3.5)]);
  expect(costs(plan)).toEqual([3.5]);
});

test("any number of victims from a lower tier go before one from a higher, but none goes in vain", () => {
  const candidates = [
    candidate("1cpu", 8, 0),
    candidate("1cpu", 9, 0),
    candidate("4cpu", 2, 1),
    candidate("9cpu", 1, 2),
  ];
  expect(["2cpu", "4cpu", "5cpu", "7cpu"].map((shortfall) => costs(planEviction(size(shortfall), candidates)))).toEqual(
    [[8, 9], [2], [2, 8], [1]],
  );
});

test("there is no plan if too little can be freed, or may be", () => {
  const candidates = [candidate("1cpu", 1), candidate("1cpu 1licence", 2)];
  expect(planEviction(size("2cpu 2licence"), candidates)).toBeUndefined();
  expect(planEviction(size("2cpu"), candidates, (chosen) => chosen.length === 0)).toBeUndefined();
  expect(planEviction(size("0cpu"), candidates)).toEqual([]);
});

test("on random nodes of up to 12 containers it finds the cheapest set, and no victim could be spared", () => {
  for (const { shortfall, candidates } of randomNodes(1, 300, 12)) {
    const plan = planEviction(shortfall, candidates);
    expect(fits(shortfall, freedBy(plan))).toBe(true);
    for (const victim of plan) expect(fits(shortfall, freedBy(plan.filter((other) => other !== victim)))).toBe(false);
    expect(priceOf(plan)[1] / cheapestByBruteForce(shortfall, candidates)).toBeCloseTo(1, 6);
  }
});

test("a node of 1,000 containers gets a plan that frees enough", () => {
  const candidates = Array.from({ length: 1000 }, (_, i) =>
    candidate(`${1 + (i % 3)}cpu ${1 + (i % 7)}Gi`, 1 + ((i * 37) % 101)),
  );
  expect(fits(size("1900cpu 100Gi"), freedBy(planEviction(size("1900cpu 100Gi"), candidates)))).toBe(true);
});

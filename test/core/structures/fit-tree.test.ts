import * as fc from "fast-check";
import { expect, test } from "vitest";
import { FitTree } from "../../../src/core/structures/fit-tree.ts";

const small = fc.nat(9);
const fitsIn = (room) => (size) => size[0] <= room[0] && size[1] <= room[1];

test("a search finds what a scan in rank order finds", async () => {
  const step = fc.record({
    item: fc.nat(40),
    rank: small,
    size: fc.option(fc.tuple(small, small)),
    room: fc.tuple(small, small),
  });
  const property = fc.property(fc.array(step, { maxLength: 200, size: "max" }), (steps) => {
    const tree = new FitTree<number>();
    const model = new Map();
    for (const { item, rank, size, room } of steps) {
      if (size === null) {
        tree.delete(item);
        model.delete(item);
      } else {
        tree.set(item, [rank, item], size);
        model.set(item, { item, rank, size });
      }
      const sorted = [...model.values()].sort((a, b) => a.rank - b.rank || a.item - b.item);
      const expected = sorted.find((entry) => entry.item % 3 > 0 && fitsIn(room)(entry.size));
      expect(tree.find(fitsIn(room), (found) => (found % 3 > 0 ? found : undefined))).toBe(expected?.item);
    }
  });
  await fc.assert(property, { seed: 1, numRuns: 100 });
});

function line(length) {
  const tree = new FitTree<number>();
  for (let item = 0; item < length; item++) tree.set(item, [item], [length - item, 0]);
  return tree;
}

test("a search among 100,000 items looks at a few dozen", () => {
  let looks = 0;
  const found = line(100_000).find(
    (size) => ++looks > 0 && size[0] <= 7,
    (item) => item,
  );
  expect(found).toBe(99_993);
  expect(looks).toBeLessThan(150);
});

test("searches of one round do not go through the refused items again", () => {
  const tree = line(10_000);
  let looks = 0;
  const pick = (item) => (++looks > 0 && item >= 9900 ? item : undefined);
  for (let taken = 9900; taken < 10_000; taken++) {
    expect(tree.find(() => true, pick, 1)).toBe(taken);
    tree.delete(taken);
  }
  expect(looks).toBeLessThan(15_000);
});

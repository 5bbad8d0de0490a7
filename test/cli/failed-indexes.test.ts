import { expect, test } from "vitest";
import { describeFailures } from "../../src/cli/display/apps.ts";
import { render } from "../../src/cli/display/text.ts";
import { asRanges, findFailedIndexes } from "../../src/cli/failed-indexes.ts";
import { hasFailed } from "../../src/protocol/outcomes.ts";

const exit = (exitCode: number) => ({ reason: "exited", exitCode, message: `exited with code ${exitCode}` });
const ended = (reason: string) => ({ reason, message: "why" });
const run = (index: number, outcome?, failures?: number) => ({ ask: "main", index, outcome, failures });

/** `runs` are oldest first. */
async function statusOf(ask, runs, { state = "running", budget = Infinity } = {}) {
  const app = { id: "app-1", kind: "job", state, asks: [{ name: "main", ...ask }] };
  let read = 0;
  async function* containers({ failed }) {
    for (const container of runs.toReversed()) {
      if (failed && !(container.outcome && hasFailed(container.outcome))) continue;
      read++;
      yield container;
    }
  }
  const groups = await findFailedIndexes({ containers }, app, budget);
  const found = groups.map(({ indexes, outcome }) => `${outcome.exitCode ?? outcome.reason}: ${asRanges(indexes)}`);
  return { found, read, lines: render(describeFailures(app, groups, false)) };
}

test("indexes are written as ranges", () => {
  expect([[], [0], [0, 1], [0, 1, 2, 3, 7, 9, 10]].map(asRanges)).toEqual(["", "0", "0-1", "0-3,7,9-10"]);
});

test("only an index's last run counts, and only if no retry is left", async () => {
  const runs = [run(0, exit(1)), run(1, exit(1)), run(2, exit(1)), run(0, exit(2), 1), run(1, exit(0), 1)];
  expect((await statusOf({ retries: 1, failed: 1 }, runs)).found).toEqual(["2: 0"]);
});

test("an index that the cluster ended has failed only if it is not requeued", async () => {
  const runs = [run(0, ended("node-lost")), run(1, exit(3))];
  expect((await statusOf({ failed: 2, requeue: false }, runs)).found).toEqual(["3: 1", "node-lost: 0"]);
  expect((await statusOf({ failed: 1 }, runs)).found).toEqual(["3: 1"]);
});

test("a failure after the application's end is final, though retries were left", async () => {
  const runs = [run(0, exit(1)), run(0, exit(0), 1), run(1, exit(4)), run(2, ended("cancelled"))];
  expect((await statusOf({ retries: 3, failed: 1 }, runs, { state: "cancelled" })).found).toEqual(["4: 1"]);
});

test("of a gang, only the last run counts, and the member at fault comes first", async () => {
  const first = [run(0, ended("preempted")), run(1, exit(9)), run(2, ended("cancelled"))];
  const last = [run(0, ended("cancelled")), run(1, ended("cancelled")), run(2, exit(5))];
  const { found, lines } = await statusOf({ gang: true, failed: 3 }, [...first, ...last], { state: "failed" });
  expect(found).toEqual(["5: 2", "cancelled: 0-1"]);
  expect(lines.at(-1)).toBe("See why with `heddle logs app-1 --index 2`.");
});

test("a large array costs what failed, up to a bound, and what is left out is said", async () => {
  const array = (fails) => Array.from({ length: 50_000 }, (_, index) => run(index, exit(fails(index) ? 1 : 0)));
  expect(
    await statusOf(
      { failed: 0 },
      array(() => false),
    ),
  ).toEqual({ found: [], read: 0, lines: [] });
  expect(
    await statusOf(
      { failed: 3 },
      array((index) => index < 3),
    ),
  ).toMatchObject({ found: ["1: 0-2"], read: 3 });
  const { found, read, lines } = await statusOf(
    { failed: 50_000 },
    array(() => true),
    { budget: 2000 },
  );
  expect([found, read]).toEqual([["1: 48000-49999"], 2000]);
  expect(lines).toContain("48000 failures not listed. Add --all to look further.");
});

import { gzipSync } from "node:zlib";
import { expect, test } from "vitest";
import { readLog, replayLog } from "../../src/simulator/index.ts";
import { scratch } from "./traces.ts";

/** Each job is `[submit, run, processors, requested]`. */
const swf = (jobs) =>
  `; MaxProcs: 4\n${jobs.map(([submit, run, width, requested], i) => `${i + 1} ${submit} -1 ${run} ${width} -1 -1 ${width} ${requested} -1 1 1 1 -1 -1 -1 -1 -1\n`).join("")}`;
const read = (contents) => readLog(scratch({ "log.swf": contents })("log.swf"));

async function replay(jobs, settings) {
  const { summary, waitsMs } = replayLog(await read(swf(jobs)), {
    config: {},
    order: "fifo",
    execution: "guaranteed",
    ...settings,
  });
  return { ...summary, waits: waitsMs.map((ms) => ms / 1000) };
}

const BEHIND_WIDE = [
  [0, 100, 3, 100],
  [1, 50, 4, 50],
  [2, 20, 1, 500],
  [3, 20, 1, 90],
];

test("a job passes a wider one only if its request ends in time", async () => {
  expect(await replay(BEHIND_WIDE)).toMatchObject({
    jobs: 4,
    waits: [0, 99, 148, 0],
    meanWaitSeconds: 247 / 4,
    maxWaitSeconds: 148,
    meanBoundedSlowdown: expect.closeTo((1 + 149 / 50 + 168 / 20 + 1) / 4),
  });
});

test("with any execution, a job that asked for too long runs on the booked room", async () => {
  expect(await replay(BEHIND_WIDE.slice(0, 3), { execution: "any" })).toMatchObject({
    waits: [0, 99, 0],
    lostCpuHours: 0,
  });
});

test("an attempt that is evicted counts as lost work and as waiting", async () => {
  const { waits, lostCpuHours } = await replay([...BEHIND_WIDE.slice(0, 2), [2, 400, 1, 500]], { execution: "any" });
  expect(waits[2]).toBeGreaterThanOrEqual(148);
  expect(lostCpuHours * 3600).toBeCloseTo(99, -1);
});

test("a gang that needs all of its request succeeds, and runs are clipped to it", async () => {
  expect(
    await replay([
      [0, 500, 4, 100],
      [0, -1, 1, 10],
      [0, 10, 4, 10],
    ]),
  ).toMatchObject({ dropped: 1, cutShort: 0, waits: [0, 100] });
});

test("line ends, tabs, a byte order mark, gzip and the order of rows change nothing", async () => {
  const clean = await read(swf(BEHIND_WIDE));
  const untidy = `\uFEFF${swf(BEHIND_WIDE.toReversed()).replaceAll(" -1", "\t-1").replaceAll("\n", " \r\n\r\n")}`;
  expect(await read(untidy)).toEqual(clean);
  expect(await read(gzipSync(untidy))).toEqual(clean);
});

test.each([
  ["1,0,-1,10,1,-1,-1,1,10", /log.swf:1: it has 1 of a job's 18 fields/],
  [swf([[0, "1e99", 1, 10]]), /log.swf:2: field 4 is "1e99"/],
  [swf([[0, 10, 1, -60]]), /log.swf:2: field 9 is "-60"/],
  [swf([[-1, 10, 1, 10]]), /log.swf:2: .*submit time is unknown/],
  ["; nothing", /has no job that ran/],
])("a bad log is refused with its line: %#", async (contents, message) => {
  await expect(read(contents)).rejects.toThrow(message);
});

test("a job that is wider than the machine is refused", async () => {
  await expect(replay([[0, 10, 5, 10]])).rejects.toThrow("A job needs 5 processors, and there are 4");
});

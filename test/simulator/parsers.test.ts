import { writeFileSync } from "node:fs";
import * as fc from "fast-check";
import { expect, test } from "vitest";
import { readLog } from "../../src/simulator/batch/swf.ts";
import { readTrace } from "../../src/simulator/usage/trace.ts";
import { scratch } from "./traces.ts";

const USAGE = "series,step,cpu_pct,mem_pct\na,0,10,50\na,1,30,20.5\nb,1,50,25\n";
const REQUESTS = "series,cores,memory_mib\na,2,1000\nb,0.5,200\n";
const LOG = "; MaxProcs: 8\n1 0 0 60 2 -1 -1 2 120 -1\n2 30 0 10 4 -1 -1 -1 -1 -1\n";
const PIECES = [...'019.-,;"% \t\r\n\0e\ufeff', "", "1e999", "NaN", "9".repeat(30), "__proto__"];

/** With up to three stretches replaced. */
function damaged(text) {
  const edit = fc.tuple(fc.noBias(fc.nat(text.length)), fc.nat(3), fc.constantFrom(...PIECES));
  return fc
    .array(edit, { maxLength: 3 })
    .map((edits) =>
      edits.reduce((now, [at, length, piece]) => now.slice(0, at) + piece + now.slice(at + length), text),
    );
}

/** Fails unless both verdicts were common. */
async function checkDamaged(name, text, read, check) {
  const path = scratch({ "u.csv": USAGE, "r.csv": REQUESTS });
  const verdicts = { accepted: 0, refused: 0 };
  const property = fc.asyncProperty(damaged(text), async (contents) => {
    writeFileSync(path(name), contents);
    const result = await read(path).catch((error) => error);
    verdicts[result instanceof Error ? "refused" : "accepted"] += 1;
    if (result instanceof Error) expect(result.message).toContain(path(""));
    else check(result);
  });
  await fc.assert(property, { seed: 1, numRuns: 1000 });
  expect(Math.min(verdicts.accepted, verdicts.refused)).toBeGreaterThan(100);
}

const isWithin = (least, most) => (value) => Number.isSafeInteger(value) && value >= least && value <= most;

test.each([
  ["u.csv", USAGE],
  ["r.csv", REQUESTS],
])("a damaged %s gives whole amounts within their requests, or a message that names a file", async (name, text) => {
  await checkDamaged(
    name,
    text,
    (path) => readTrace(path("u.csv"), path("r.csv")),
    ({ series, steps }) => {
      for (const { request, ...use } of series) {
        for (const [key, amounts] of Object.entries(use)) {
          expect([...amounts].filter(isWithin(0, request[key]))).toHaveLength(steps);
        }
      }
    },
  );
});

test("a damaged batch log gives jobs that can run, in order, or a message that names the file", async () => {
  await checkDamaged(
    "l.swf",
    LOG,
    (path) => readLog(path("l.swf")),
    ({ jobs, processors = 1 }) => {
      expect(processors).toSatisfy(isWithin(1, Infinity));
      for (const [i, job] of jobs.entries()) {
        expect(job.submitMs).toSatisfy(isWithin(jobs[i - 1]?.submitMs ?? 0, Infinity));
        expect(job.runMs).toSatisfy(isWithin(1, job.requestedMs ?? Infinity));
        expect(job.processors).toSatisfy(isWithin(1, Infinity));
      }
    },
  );
});

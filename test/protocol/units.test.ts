import * as fc from "fast-check";
import { expect, test } from "vitest";
import { formatDuration, formatResources, parseCpu, parseDuration, parseMemory } from "../../src/protocol/units.ts";

test.each([
  [2, 2000],
  ["2", 2000],
  [" 0.5 ", 500],
  [".5", 500],
  ["500m", 500],
  ["500 M", 500],
  ["2 cores", 2000],
  [1.005, 1005],
])("%j CPU is %i thousandths", (text, value) => {
  expect(parseCpu(text)).toEqual({ value });
});

test("every CPU amount with three decimals is read exactly", async () => {
  const exact = (millis) => parseCpu(millis / 1000).value === millis;
  await fc.assert(fc.property(fc.nat(10_000_000), exact), { seed: 1, numRuns: 2000 });
});

test.each(["4G", "4g", "4GB", "4Gi", "4 GiB", "4096M", "4096m", "4096 mib", "4194304k", "\t4.0G\r\n"])(
  "%j is 4,096 MiB",
  (text) => {
    expect(parseMemory(text)).toEqual({ value: 4096 });
  },
);

test("a fraction of a MiB is rounded up to a whole one", () => {
  expect(parseMemory("1.2Gi")).toEqual({ value: 1229 });
  expect(parseMemory("1k")).toEqual({ value: 1 });
});

test.each([
  ["90s", 90_000],
  ["1h30m", 5_400_000],
  ["1H 30 min", 5_400_000],
  ["1.5h", 5_400_000],
  ["01:30:00", 5_400_000],
  ["2d", 172_800_000],
  ["2-00:00:01", 172_801_000],
  ["250ms", 250],
  ["0", 0],
])("%j lasts %i ms", (text, value) => {
  expect(parseDuration(text)).toEqual({ value });
});

test.each([
  [parseMemory, 4096, "needs a unit: write 4096Mi"],
  [parseMemory, "4 gigs", "not an amount of memory"],
  [parseMemory, "1,5G", "a comma could mean"],
  [parseMemory, "-1G", "not an amount of memory"],
  [parseMemory, "999999999T", "too large"],
  [parseCpu, "0.0001", "finer than 1m"],
  [parseCpu, "", "not an amount of CPU"],
  [parseCpu, "2constructor", "not an amount of CPU"],
  [parseDuration, 90, "needs a unit: write 90s"],
  [parseDuration, "01:30", "could be hours and minutes"],
  [parseDuration, "1h30", "not a duration"],
  [parseDuration, "5 fortnights", "not a duration"],
  [parseDuration, "", "not a duration"],
])("%o refuses %j", (parse, text, message) => {
  expect(parse(text).error).toContain(message);
});

test("any text gives a whole number or a message", async () => {
  const text = fc.string({ unit: fc.constantFrom(..."0123456789.,:- smhdGiB") });
  const property = fc.property(text, fc.constantFrom(parseCpu, parseMemory, parseDuration), (written, parse) => {
    const { value, error } = parse(written);
    expect(error === undefined ? Number.isSafeInteger(value) && value >= 0 : value === undefined).toBe(true);
  });
  await fc.assert(property, { seed: 2, numRuns: 3000 });
});

test("amounts are shown as people write them", () => {
  expect([250, 90_000, 3_600_000, 90_061_000].map(formatDuration)).toEqual(["250ms", "1m30s", "1h", "1d1h"]);
  expect(formatResources({ cpuMillis: 1500, memoryMiB: 4096, gpus: 0, extra: { licence: 2 } })).toBe(
    "1.5 CPU, 4Gi, 2 licence",
  );
});

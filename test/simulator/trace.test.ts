import { gzipSync } from "node:zlib";
import { expect, test } from "vitest";
import { readTrace } from "../../src/simulator/usage/trace.ts";
import { scratch } from "./traces.ts";

const REQUESTS = "series,cores,memory_mib\na,2,1000\nb,0.5,200\n";
const USAGE = "series,step,cpu_pct,mem_pct\na,0,10,50\na,2,130,20.5\nb,1,50,25\n";

async function read(usage, requests = REQUESTS) {
  const path = scratch({ "u.csv": usage, "r.csv": requests });
  const { series } = await readTrace(path("u.csv"), path("r.csv"));
  return series.map(({ request, cpuMillis, memoryMiB }) => [request, [...cpuMillis], [...memoryMiB]]);
}

test("use is clipped, a gap repeats the sample before, and until the first sample all counts as used", async () => {
  expect(await read(USAGE)).toEqual([
    [{ cpuMillis: 2000, memoryMiB: 1000 }, [200, 200, 2000], [500, 500, 205]],
    [{ cpuMillis: 500, memoryMiB: 200 }, [500, 250, 250], [200, 50, 50]],
  ]);
});

test.each([
  ["gzip", gzipSync(USAGE)],
  ["a BOM and CRLF", `\ufeff${USAGE.replaceAll("\n", "\r\n")}`],
  ["CR alone", USAGE.replaceAll("\n", "\r")],
  ["semicolons and spaces", USAGE.replaceAll(",", " ; ")],
  ["tabs", USAGE.replaceAll(",", "\t")],
  ["percent signs", USAGE.replaceAll(",50", ",50 %")],
  ["quotes", USAGE.replace(/[^,\n]+/g, '"$&"')],
  ["a title, and empty rows", `Use, by "machine\n\n${USAGE}\n,,,\n`],
  ["another order, and steps from 1", "Mem Pct,note,STEP,cpu_pct,series\n25,,2,50,b\n20.5,x,3,130,a\n50,,1,10,a\n"],
])("a trace with %s reads the same", async (_, usage) => {
  expect(await read(usage)).toEqual(await read(USAGE));
});

test.each([
  ["a,1,ten,5", 'cpu_pct is "ten"'],
  ['a,1,"1,5",5', 'cpu_pct is "1,5": a comma could mean'],
  ["a,1,1,5,5", "it has 5 values, and the header has 4"],
  ["a,1,5", "mem_pct is empty"],
  ["a,1,-1,5", "cpu_pct is -1, and must be from 0 to 1000"],
  ["a,1,5,4096", "mem_pct is 4096, and must be from 0 to 1000"],
  ["a,1.5,5,5", "step is 1.5, and must be a whole number"],
  ["a,0,5,5", 'series "a" already has a sample for step 0'],
  ["c,0,5,5", 'series "c" is not in'],
  ["a,1700000000,5,5", "step is 1700000000, but the file has only 4 steps"],
  ['a,1,"5,5\nb,2,5,5', "a quoted value does not end"],
])("the row %j is refused with its line", async (row, message) => {
  await expect(read(`A title\n${USAGE}\n${row}\n`)).rejects.toThrow(`u.csv:7: ${message}`);
});

test.each([
  [`${REQUESTS}a,1,1\n`, 'r.csv:4: series "a" is already on line 2'],
  [`${REQUESTS}c,1,1\n`, 'r.csv:4: series "c" has no samples'],
  [`${REQUESTS}c,0,1\n`, "r.csv:4: cores is 0"],
  [`${REQUESTS}c,1,4.096\n`, "r.csv:4: memory_mib is 4.096: the point could mean decimals or thousands"],
  ["series,cores\na,1\n", "r.csv:1: the header lacks memory_mib"],
  ["series,cores,cores,memory_mib\n", "r.csv:1: two columns are named cores"],
  ["series,cores,memory_mib\n", "r.csv has no series"],
  [Buffer.from(`\ufeff${REQUESTS}`, "utf16le"), "r.csv: it is not UTF-8 text"],
  [gzipSync(REQUESTS).subarray(0, 30), "r.csv: unexpected end of file"],
])("bad requests are refused with the cause (%#)", async (requests, message) => {
  await expect(read(USAGE, requests)).rejects.toThrow(message);
});

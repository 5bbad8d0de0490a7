/** Small traces, made to order. */
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { onTestFinished } from "vitest";

/** Writes the files into a directory that lasts as long as the test, and gives the path of any name in it. */
export function scratch(files) {
  const dir = mkdtempSync(join(tmpdir(), "heddle-simulate-"));
  onTestFinished(() => rmSync(dir, { recursive: true }));
  for (const [name, contents] of Object.entries(files)) writeFileSync(join(dir, name), contents);
  return (name) => join(dir, name);
}

/** Each series is `[cores, memoryMiB, (step) => [cpuPercent, memoryPercent]]`. */
export function traceFiles(series, steps) {
  const usage = series.flatMap(([, , use], name) =>
    Array.from({ length: steps }, (_, step) => `${name},${step},${use(step)}\n`),
  );
  const requests = series.map(([cores, memoryMiB], name) => `${name},${cores},${memoryMiB}\n`);
  return {
    "usage.csv": `series,step,cpu_pct,mem_pct\n${usage.join("")}`,
    "requests.csv": `series,cores,memory_mib\n${requests.join("")}`,
  };
}

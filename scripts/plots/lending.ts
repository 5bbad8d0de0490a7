/** Replays a trace at several thresholds, plots work against loss as SVG, and prints the figures as a table. */
import { execFileSync } from "node:child_process";
import { writeFileSync } from "node:fs";
import { drawPlot, type Line } from "../../src/simulator/report/plot.ts";
import type { Summary } from "../../src/simulator/usage/replay.ts";

const THRESHOLDS = [0.2, 0.4, 0.6, 0.8, 0.9];
const MEMORY_RATIOS = [2, 3];

const [output, ...flags] = process.argv.slice(2);
if (!output?.endsWith(".svg")) {
  console.error("Usage: scripts/launch node scripts/plots/lending.ts PLOT.svg FLAGS-OF-HEDDLE-SIMULATE");
  process.exit(2);
}

console.log("| Memory `maxRatio` | Thresholds | Work | Lost | Guaranteed evictions | CPU overload |");
console.log("|---|---|---|---|---|---|");
const plot = drawPlot({
  title: "Work against loss, by threshold",
  x: { title: "Work lost to evictions", unit: "%" },
  y: { title: "Work, against guaranteed-only", unit: "×" },
  lines: MEMORY_RATIOS.map(lineAt),
});
writeFileSync(output, `${plot.source}\n`);

function lineAt(maxRatio: number): Line {
  const points = THRESHOLDS.map((threshold) => {
    const { workRatio, lostWorkShare, guaranteedEvictions, lending } = simulate(threshold, maxRatio);
    const [lost, overload] = [lostWorkShare, lending.cpuOverload].map((share) => `${(100 * share).toFixed(2)}%`);
    const cells = [maxRatio, threshold, `${workRatio.toFixed(2)}×`, lost, guaranteedEvictions, overload];
    console.log(`| ${cells.join(" | ")} |`);
    return { x: 100 * lostWorkShare, y: workRatio, label: String(threshold) };
  });
  return { name: `Memory maxRatio ${maxRatio}`, points };
}

function simulate(threshold: number, maxRatio: number): Summary {
  const config = { policy: { oversubscription: { cpu: { threshold }, memory: { threshold, maxRatio } } } };
  const command = [`${import.meta.dirname}/../../dist/heddle.js`, "simulate", ...flags, "--config", "-", "--json"];
  return JSON.parse(execFileSync(process.execPath, command, { input: JSON.stringify(config), encoding: "utf8" }));
}

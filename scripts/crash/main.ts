/** `npm run crash -- [--seed N] [--faults N] [--processes N]`. `docs/reliability.md` says what it proves. */
import { randomInt } from "node:crypto";
import { parseArgs } from "node:util";
import { runTrial } from "./trial.ts";
import { violations } from "./verdict.ts";

const { values } = parseArgs({
  options: {
    seed: { type: "string", default: String(randomInt(1_000_000)) },
    faults: { type: "string", default: "200" },
    processes: { type: "string", default: "20000" },
  },
});

function whole(flag: keyof typeof values): number {
  if (!/^\d+$/.test(values[flag])) throw new Error(`--${flag} takes a whole number`);
  return Number(values[flag]);
}

function show(what: string, count: number): void {
  console.log(`${String(count).padStart(8)}  ${what}`);
}

console.log(`Seed ${whole("seed")}`);
const evidence = await runTrial({ seed: whole("seed"), killsAndCuts: whole("faults"), processes: whole("processes") });
const { accounts, runs, faults } = evidence;
const containers = accounts.flatMap((account) => account.containers);
const found = violations(evidence);

for (const [kind, own] of Map.groupBy(faults, ({ kind }) => kind)) show(kind, own.length);
show("processes were running at a fault, at the least", Math.min(...faults.map(({ running }) => running)));
const asked = accounts.reduce((sum, { count }) => sum + count, 0);
show(`indexes asked for, by ${accounts.length} applications`, asked);
show(
  "containers were lost with their node or keeper",
  containers.filter(({ outcome }) => outcome?.reason === "node-lost").length,
);
show("processes ran", runs.length);
show("violations", found.length);
for (const violation of found.slice(0, 50)) console.log(violation);
process.exitCode = found.length === 0 ? 0 : 1;

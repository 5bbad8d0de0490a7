/** `npm run bench:yarn -- [--json] [--plot FILE.svg] [--nodes N]… [--runs N] [--quick]`. `docs/performance.md` has the method and the current figures. */
import { writeFileSync } from "node:fs";
import { parseArgs } from "node:util";
import { note } from "../../../src/cli/terminal.ts";
import { buildIfStale } from "./jvm.ts";
import { compareOn, type FleetComparison } from "./measure.ts";
import { drawComparison } from "./plot.ts";
import { ratiosOver } from "./ratios.ts";
import { describeFleet, describeRatios, describeReading } from "./tables.ts";

const FULL = { nodes: ["200", "2000"], runs: "3", scale: 1 };
/** Shows that everything works. Neither system gets warm, so its figures mean nothing. */
const QUICK = { nodes: ["20"], runs: "1", scale: 0.02 };

const { values } = parseArgs({
  options: {
    json: { type: "boolean" },
    plot: { type: "string" },
    nodes: { type: "string", multiple: true },
    runs: { type: "string" },
    quick: { type: "boolean" },
  },
});
const size = { ...(values.quick ? QUICK : FULL), ...values };
const fleetSizes = size.nodes.map((text) => count("--nodes", text));
const effort = { runs: count("--runs", size.runs), scale: size.scale };
if (values.plot?.endsWith(".svg") === false) throw new Error("--plot takes a file name that ends in .svg");

buildIfStale();
const fleets: FleetComparison[] = [];
for (const nodes of fleetSizes) {
  const fleet = await compareOn(nodes, effort, (step, reading) =>
    note(`${nodes} nodes, ${step}: ${describeReading(reading)}`),
  );
  note(...describeFleet(fleet), "");
  fleets.push(fleet);
}
note(...describeRatios(fleets));
if (values.json) {
  const withRatios = fleets.map((fleet) => ({ ...ratiosOver([fleet]), ...fleet }));
  console.log(JSON.stringify({ ...ratiosOver(fleets), fleets: withRatios }));
}
if (values.plot !== undefined) writeFileSync(values.plot, `${drawComparison(fleets).source}\n`);

function count(flag: string, text: string): number {
  if (!/^[1-9]\d*$/.test(text)) throw new Error(`${flag} takes a whole number above 0, not "${text}"`);
  return Number(text);
}

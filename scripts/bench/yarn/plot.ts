/** The comparison as one SVG: a panel of bars for each workload, and a group of bars for each fleet. */
import { type Markup, markup } from "../../../src/simulator/report/markup.ts";
import { number } from "../../../src/simulator/report/numbers.ts";
import { type Comparison, type FleetComparison, POLL_MS } from "./measure.ts";
import { ENTRANTS } from "./tables.ts";
import { type Reading, WORKLOADS, type Workload } from "./workloads.ts";

/** Every bar is named beside it, so colour only sets Heddle apart. */
const BARS: [keyof Comparison, string][] = [
  ["heddle", "#0072b2"],
  ["yarnDefaults", "#b8bec8"],
  ["yarnBest", "#d55e00"],
  ["yarnBestWithoutPause", "#eba977"],
];
const UNITS = { throughput: "Containers a second; more is better", latency: "Median milliseconds; less is better" };

const COLUMNS = 2;
const MARGIN_PX = 20;
const PANEL_WIDTH_PX = 490;
const HEADING_PX = 44;
const BAR_LEFT_PX = 208;
const LONGEST_BAR_PX = 210;
const ROW_PX = 19;
const GROUP_PX = (BARS.length + 1) * ROW_PX + 6;
const TOP_PX = 76;

export function drawComparison(fleets: FleetComparison[]): Markup {
  const title = "Heddle and a Hadoop YARN ResourceManager, on one machine";
  const panelPx = HEADING_PX + fleets.length * GROUP_PX + 12;
  const [width, height] = [MARGIN_PX + COLUMNS * PANEL_WIDTH_PX, TOP_PX + (WORKLOADS.length / COLUMNS) * panelPx - 12];
  const panels = WORKLOADS.map((workload, i) => {
    const [x, y] = [MARGIN_PX + (i % COLUMNS) * PANEL_WIDTH_PX, TOP_PX + Math.floor(i / COLUMNS) * panelPx];
    return markup`<g transform="translate(${x} ${y})">${drawPanel(workload, fleets)}</g>`;
  });
  return markup`<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 ${width} ${height}" role="img" font-family="Helvetica, Arial, sans-serif" font-size="12" fill="#374151">
<title>${title}</title>
<rect width="${width}" height="${height}" fill="#fff"/>
<text x="${MARGIN_PX}" y="28" font-size="17" font-weight="bold" fill="#111827">${title}</text>
<text x="${MARGIN_PX}" y="47">YARN's masters poll every ${POLL_MS} ms unless it says otherwise. Each panel has its own scale.</text>
${panels}
</svg>`;
}

function drawPanel({ name, what, kind }: Workload, fleets: FleetComparison[]): Markup {
  const groups = fleets.flatMap(({ nodes, workloads }) =>
    workloads
      .filter((comparison) => comparison.name === name)
      .map((comparison) => ({ nodes, values: BARS.map(([entrant]) => plotted(comparison[entrant].reading)) })),
  );
  const most = Math.max(...groups.flatMap(({ values }) => values));
  const drawBars = (values: number[]): Markup[] =>
    BARS.map(([entrant, colour], row) => {
      const value = values[row] ?? NaN;
      const [lengthPx, y] = [Math.round((LONGEST_BAR_PX * value) / most), (row + 1) * ROW_PX];
      return markup`<text x="${BAR_LEFT_PX - 8}" y="${y}" text-anchor="end">${ENTRANTS[entrant]}</text>
<rect x="${BAR_LEFT_PX}" y="${y - 12}" width="${lengthPx}" height="15" fill="${colour}"/>
<text x="${BAR_LEFT_PX + lengthPx + 6}" y="${y}">${number(value, kind === "latency" ? 2 : 0)}</text>`;
    });
  return markup`<text y="6" font-size="14" font-weight="bold" fill="#111827">${what}</text>
<text y="23">${UNITS[kind]}</text>
${groups.map(
  ({ nodes, values }, i) => markup`<g transform="translate(0 ${HEADING_PX + i * GROUP_PX})">
<text x="${BAR_LEFT_PX}" y="1" font-weight="bold">${number(nodes)} nodes</text>
${drawBars(values)}</g>`,
)}`;
}

function plotted(reading: Reading): number {
  return "perSecond" in reading ? reading.perSecond : reading.medianMs;
}

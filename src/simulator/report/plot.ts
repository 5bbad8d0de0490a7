/** A line plot as one SVG element, which needs no script, style sheet or font from elsewhere. */
import { max, nice, ticks } from "d3-array";
import { type Markup, markup } from "./markup.ts";

export interface Point {
  readonly x: number;
  readonly y: number;
  /** A point that has one is drawn as a dot, with this beside it. */
  readonly label?: string;
}

export interface Line {
  readonly name: string;
  readonly points: readonly Point[];
  /** It is there for comparison, and is drawn grey and dashed. */
  readonly isReference?: boolean;
}

interface Axis {
  readonly title: string;
  /** Follows each tick's number. */
  readonly unit?: string;
}

export interface Plot {
  readonly title: string;
  readonly x: Axis;
  readonly y: Axis;
  readonly lines: readonly Line[];
}

interface Scale {
  readonly ticks: number[];
  readonly at: (value: number) => number;
}

const [WIDTH, HEIGHT] = [760, 360];
const AREA = { left: 90, right: WIDTH - 28, top: 68, bottom: HEIGHT - 50 };
/** These stay apart under the common kinds of colour blindness. */
const COLOURS = ["#0072b2", "#d55e00", "#009e73", "#cc79a7"];
const GREY = "#6b7280";
const CROWDED_PX = 30;
const LEGEND_PX_PER_CHARACTER = 6;

export function drawPlot({ title, x, y, lines }: Plot): Markup {
  const points = lines.flatMap((line) => line.points);
  const across = scaleTo(max(points, (point) => point.x) || 1, 8, AREA.left, AREA.right);
  const up = scaleTo(max(points, (point) => point.y) || 1, 5, AREA.bottom, AREA.top);
  return markup`<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 ${WIDTH} ${HEIGHT}" role="img" font-family="Helvetica, Arial, sans-serif" font-size="13" fill="#374151">
<title>${title}</title>
<rect width="${WIDTH}" height="${HEIGHT}" fill="#fff"/>
<text x="${AREA.left}" y="24" font-size="16" font-weight="bold" fill="#111827">${title}</text>
${drawAxes(x, across, y, up)}
${lines.map((line, i) => drawLine(line, i, across, up)).reverse()}
${drawLegend(lines)}
</svg>`;
}

/** From zero, so that heights can be compared. */
function scaleTo(most: number, tickCount: number, fromPx: number, toPx: number): Scale {
  const [, end] = nice(0, most, tickCount);
  return {
    ticks: ticks(0, end, tickCount),
    at: (value) => Math.round((fromPx + ((toPx - fromPx) * value) / end) * 10) / 10,
  };
}

function drawAxes(x: Axis, across: Scale, y: Axis, up: Scale): Markup {
  const { left, right, top, bottom } = AREA;
  const label = (value: number, { unit = "" }: Axis): string =>
    value.toLocaleString("en", { maximumFractionDigits: 6 }) + unit;
  return markup`${up.ticks.map(
    (tick) => markup`<path d="M${left} ${up.at(tick)}H${right}" stroke="${tick === 0 ? GREY : "#e5e7eb"}"/>
<text x="${left - 8}" y="${up.at(tick) + 4}" text-anchor="end">${label(tick, y)}</text>`,
  )}
${across.ticks.map(
  (tick) => markup`<path d="M${across.at(tick)} ${bottom}v4" stroke="${GREY}"/>
<text x="${across.at(tick)}" y="${bottom + 19}" text-anchor="middle">${label(tick, x)}</text>`,
)}
<text x="${(left + right) / 2}" y="${HEIGHT - 10}" text-anchor="middle">${x.title}</text>
<text transform="translate(16 ${(top + bottom) / 2}) rotate(-90)" text-anchor="middle">${y.title}</text>`;
}

function colourOf({ isReference }: Line, position: number): string {
  return isReference ? GREY : (COLOURS[position % COLOURS.length] as string);
}

function strokeOf(line: Line, position: number): Markup {
  const dashes = line.isReference ? "5 4" : "none";
  return markup`fill="none" stroke="${colourOf(line, position)}" stroke-width="1.8" stroke-linejoin="round" stroke-dasharray="${dashes}"`;
}

function drawLine(line: Line, position: number, across: Scale, up: Scale): Markup {
  const colour = colourOf(line, position);
  const placed = line.points.map(({ x, y, label }) => ({ x: across.at(x), y: up.at(y), label }));
  // Lines take turns to have their labels below and above, and a label that its neighbour crowds changes sides.
  const labelPx = (x: number, y: number, before = { x: Infinity, y: Infinity }): number =>
    (position % 2 === 0) === Math.hypot(x - before.x, y - before.y) > CROWDED_PX ? 18 : -9;
  const dots = placed.flatMap(({ x, y, label }, i) =>
    label === undefined
      ? []
      : markup`<circle cx="${x}" cy="${y}" r="3.5" fill="${colour}"/><text x="${x}" y="${y + labelPx(x, y, placed[i - 1])}" text-anchor="middle" font-size="11" fill="${colour}">${label}</text>`,
  );
  return markup`<polyline points="${placed.map(({ x, y }) => `${x},${y}`).join(" ")}" ${strokeOf(line, position)}/>${dots}`;
}

function drawLegend(lines: readonly Line[]): Markup[] {
  let next: number = AREA.left;
  return lines.map((line, i) => {
    const x = next;
    next += 56 + Math.round(line.name.length * LEGEND_PX_PER_CHARACTER);
    return markup`<path d="M${x} 44h22" ${strokeOf(line, i)}/><text x="${x + 28}" y="48">${line.name}</text>`;
  });
}

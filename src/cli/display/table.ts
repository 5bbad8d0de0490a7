import { type Layout, paint, printable, type Screen, type Style, shorten, widthOf } from "./text.ts";

export type Cell = string | number | { text: string; style?: Style } | undefined;

/** Each lists headings. A table is only ever cut to fit a terminal. */
interface Fit {
  /** Aligned right, like the columns whose cells are numbers. */
  amounts?: string[];
  /** Free text, which may be shortened. */
  loose?: string[];
  /** May be left out, in this order. */
  optional?: string[];
}

interface Column {
  heading: string;
  /** The heading's first. */
  cells: { text: string; style?: Style }[];
  width: number;
  /** Its width when it is shortened as far as it may be. */
  least: number;
  isRight: boolean;
}

const GAP = "  ";
/** A shorter piece of a name says too little to be worth the room. */
const LEAST_LOOSE_WIDTH = 24;

/** Only what has gone well or needs attention has a colour. */
const STATE_STYLES: Record<string, Style> = {
  succeeded: "green",
  pending: "yellow",
  draining: "yellow",
  drained: "yellow",
  failed: "red",
  unreachable: "red",
  lost: "red",
};

export function stateCell(state: string): Cell {
  return { text: state, style: STATE_STYLES[state] };
}

export function table<T>(items: T[], columns: Record<string, (item: T) => Cell>, fit: Fit = {}): Layout {
  return (screen) => {
    const all = Object.entries(columns).map(([heading, cell]) => columnOf(heading, items.map(cell), fit));
    const hidden: string[] = [];
    let shown = all;
    for (const heading of fit.optional?.filter((name) => name in columns) ?? []) {
      if (span(shown, "least") <= screen.columns) break;
      hidden.push(heading);
      shown = shown.filter((column) => column.heading !== heading);
    }
    squeeze(shown, screen.columns);
    const lines = Array.from({ length: items.length + 1 }, (_, row) => lineOf(shown, row, screen));
    if (hidden.length === 0) return lines;
    return [...lines, paint(`Not shown: ${hidden.join(", ")}. Add \`| cat\` for all.`, "dim", screen)];
  };
}

/** A name and a value to a line, leaving out what has no value. Nothing is cut. */
export function fields(values: Record<string, Cell>): Layout {
  const given = Object.entries(values).filter(([, value]) => value !== undefined && value !== "");
  const width = Math.max(...given.map(([name]) => name.length));
  return (screen) =>
    given.map(([name, value]) => {
      const { text, style } = spell(value);
      return name.padEnd(width) + GAP + paint(text, style, screen);
    });
}

function spell(cell: Cell): Column["cells"][number] {
  return typeof cell === "object" ? { ...cell, text: printable(cell.text) } : { text: printable(String(cell ?? "-")) };
}

function columnOf(heading: string, values: Cell[], { amounts, loose }: Fit): Column {
  const cells = [spell({ text: heading, style: "bold" }), ...values.map(spell)];
  const width = cells.reduce((most, { text }) => Math.max(most, widthOf(text)), 0);
  const least = loose?.includes(heading) ? Math.min(width, LEAST_LOOSE_WIDTH) : width;
  const isRight = amounts?.includes(heading) || values.some((value) => typeof value === "number");
  return { heading, cells, width, least, isRight };
}

function span(columns: Column[], measure: "width" | "least"): number {
  return columns.reduce((sum, column) => sum + column[measure] + GAP.length, -GAP.length);
}

/** Narrows the loose columns, from the right. If the rest is still too wide, the terminal wraps it. */
function squeeze(columns: Column[], room: number): void {
  for (const column of columns.toReversed()) {
    const excess = span(columns, "width") - room;
    if (excess > 0) column.width = Math.max(column.width - excess, column.least);
  }
}

function lineOf(columns: Column[], row: number, screen: Screen): string {
  const parts = columns.map(({ cells, width, isRight }, i) => {
    const text = shorten(cells[row]?.text ?? "", width);
    const painted = paint(text, cells[row]?.style, screen);
    const padding = " ".repeat(width - widthOf(text));
    if (isRight) return padding + painted;
    return i === columns.length - 1 ? painted : painted + padding;
  });
  return parts.join(GAP);
}

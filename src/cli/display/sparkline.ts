/** A history of use in one line for each resource. */
import type { Node } from "../../client/index.ts";
import { ago } from "../../client/wording/index.ts";
import { formatCpu, formatMemory } from "../../protocol/units.ts";

type History = NonNullable<Node["history"]>;

const BARS = "▁▂▃▄▅▆▇█";
const MOST_COLUMNS = 48;

export function historyFields(history: History = []): Record<string, string> {
  const [first] = history;
  if (first === undefined) return {};
  const line = (field: "cpuMillis" | "memoryMiB", format: (amount: number) => string): string => {
    const columns = peaksOverTime(history.map((point) => [point.at, point[field]]));
    const peak = Math.max(...columns);
    const bars = columns.map((amount) => BARS[Math.round((amount / (peak || 1)) * (BARS.length - 1))]);
    return `${bars.join("")}  peak ${format(peak)}, since ${ago(first.at)}`;
  };
  return { "CPU history": line("cpuMillis", formatCpu), "Memory history": line("memoryMiB", formatMemory) };
}

/** Columns are equal spans of time, as older points are further apart. A point holds until the next. */
function peaksOverTime(points: [at: number, amount: number][]): number[] {
  const count = Math.min(points.length, MOST_COLUMNS);
  const from = points[0]?.[0] ?? 0;
  const spanMs = (points.at(-1)?.[0] ?? 0) - from || 1;
  const columnAt = (at: number): number => Math.round(((at - from) / spanMs) * (count - 1));
  const columns: number[] = Array(count).fill(0);
  for (const [i, [at, amount]] of points.entries()) {
    const last = Math.max(columnAt(at), columnAt(points[i + 1]?.[0] ?? at) - 1);
    for (let column = columnAt(at); column <= last; column++) columns[column] = Math.max(columns[column] ?? 0, amount);
  }
  return columns;
}

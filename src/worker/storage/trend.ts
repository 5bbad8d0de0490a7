/** Figures over the last day, each of which holds until the next. The older they are, the more are merged into one. */

/** An instant, and then the figures. Some rows lack the last few. */
export type Row = readonly [at: number, ...figures: number[]];

interface Span {
  readonly row: Row;
  readonly heldMs: number;
}

const MINUTE_MS = 60_000;
const FINEST_STEP_MS = 2000;
export const KEPT_MS = 1440 * MINUTE_MS;
/** Each step is a multiple of the one after it, so rows that were merged once are merged whole the next time. */
const TIERS = [
  { olderThanMs: 60 * MINUTE_MS, stepMs: 5 * MINUTE_MS },
  { olderThanMs: 5 * MINUTE_MS, stepMs: MINUTE_MS / 2 },
];

/** Adds the newest row. It takes the place of any other in its finest step. */
export function withRow(rows: Row[], row: Row): Row[] {
  const [at] = row;
  const lastAt = rows.at(-1)?.[0] ?? -Infinity;
  rows.length = rows.findLastIndex(([earlier]) => earlier < startOf(at, FINEST_STEP_MS)) + 1;
  rows.push(row);
  return startOf(lastAt, MINUTE_MS) === startOf(at, MINUTE_MS) ? rows : thinned(rows, at);
}

/** The rows from `since` on. The one that held at that instant is made to start there. */
export function rowsSince(rows: readonly Row[], since: number): Row[] {
  const first = rows.findLastIndex(([at]) => at <= since);
  return rows.slice(Math.max(first, 0)).map(([at, ...figures]) => [Math.max(at, since), ...figures]);
}

function thinned(rows: readonly Row[], now: number): Row[] {
  const kept = rowsSince(rows, now - KEPT_MS);
  const spans = kept.map((row, i) => ({ row, heldMs: (kept[i + 1]?.[0] ?? now) - row[0] }));
  const stretchOf = ({ row: [at], heldMs }: Span): number => {
    const tier = TIERS.find(({ olderThanMs, stepMs }) => startOf(at, stepMs) + stepMs <= now - olderThanMs);
    // One that held for long stays as it is, or a busy minute would be smeared over the quiet night after it.
    return tier === undefined || heldMs >= tier.stepMs ? at : startOf(at, tier.stepMs);
  };
  return Array.from(Map.groupBy(spans, stretchOf).values(), merged);
}

/** Each figure becomes its mean over time, so a short peak counts for as long as it lasted. */
function merged(spans: Span[]): Row {
  const [first] = spans as [Span];
  if (spans.length === 1) return first.row;
  const columns = Math.max(...spans.map(({ row }) => row.length));
  const means = Array.from({ length: columns - 1 }, (_, i) => {
    const known = spans.filter(({ row }) => i + 1 < row.length);
    const area = known.reduce((sum, { row, heldMs }) => sum + (row[i + 1] ?? 0) * heldMs, 0);
    return Math.round(area / known.reduce((sum, { heldMs }) => sum + heldMs, 0));
  });
  return [first.row[0], ...means];
}

function startOf(at: number, stepMs: number): number {
  return Math.floor(at / stepMs) * stepMs;
}

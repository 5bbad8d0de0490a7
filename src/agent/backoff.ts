const FIRST_MS = 100;
const MOST_MS = 10_000;

/** Doubles with each failure in a row. The jitter spreads out a fleet that lost its server all at once. */
export function backoffMs(earlierFailures: number): number {
  return Math.min(MOST_MS, 1.5 * FIRST_MS * 2 ** earlierFailures) * (1 - Math.random() / 2);
}

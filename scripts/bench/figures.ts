export interface Figure {
  /** Its key in `--json`. */
  name: string;
  what: string;
  value: number;
  unit: string;
}

export type Benchmark = () => Promise<Figure[]>;

export function percentile(values: number[], share: number): number {
  return values.toSorted((a, b) => a - b)[Math.min(Math.floor(values.length * share), values.length - 1)] ?? NaN;
}

/** Runs `once` to warm up, then again for the record, and gives the times in milliseconds that it reported. */
export async function sample(
  warmUps: number,
  count: number,
  once: (turn: number) => Promise<number>,
): Promise<number[]> {
  const times: number[] = [];
  for (let turn = 0; turn < warmUps + count; turn++) times.push(await once(turn));
  return times.slice(warmUps);
}

export async function timed(action: () => Promise<unknown>): Promise<number> {
  const startedAt = performance.now();
  await action();
  return performance.now() - startedAt;
}

export function latencies(name: string, what: string, times: number[]): Figure[] {
  const median = { name: `${name}Ms`, what: `${what}, median`, value: percentile(times, 0.5), unit: "ms" };
  if (times.length < 100) return [median];
  return [
    median,
    { name: `${name}P99Ms`, what: `${what}, 99th percentile`, value: percentile(times, 0.99), unit: "ms" },
  ];
}

/** Runs seeds in processes of their own, since a simulation replaces the clock and the randomness of its process. */
import { type ChildProcess, fork } from "node:child_process";
import { once } from "node:events";
import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { bundle, type Edit } from "./bundle.ts";

export interface Order {
  readonly scenario: "storm" | "outage";
  readonly seed: number;
  readonly isTraced?: boolean;
}

export interface Result {
  readonly seed: number;
  readonly steps: number;
  readonly virtualMs: number;
  readonly violation: string | undefined;
  readonly counts: Record<string, number>;
  readonly trace: string[] | undefined;
}

export interface Batch extends Omit<Order, "seed"> {
  readonly seeds: Iterable<number>;
  readonly processes?: number;
  readonly edits?: readonly Edit[];
  /** Gives true to begin no more seeds. */
  readonly onResult?: (result: Result) => boolean | undefined;
}

export function seedsFrom(first: number, count: number): number[] {
  return Array.from({ length: count }, (_, i) => first + i);
}

export async function simulate({ seeds, processes = 1, edits = [], onResult, ...order }: Batch): Promise<Result[]> {
  const queue = [...seeds].reverse();
  const results: Result[] = [];
  const children = await startChildren(processes, edits, order.isTraced ? ["--enable-source-maps"] : []);
  const work = async (child: ChildProcess): Promise<void> => {
    const exited = once(child, "exit");
    for (let seed = queue.pop(); seed !== undefined; seed = queue.pop()) {
      child.send({ ...order, seed });
      const result = await nextMessage<Result>(child, `at seed ${seed}`);
      results.push(result);
      if (onResult?.(result)) queue.length = 0;
    }
    child.disconnect();
    await exited;
  };
  await Promise.all(children.map(work));
  return results;
}

/** The bundle is removed as soon as they have read it, so that a soak which is interrupted leaves nothing behind. */
async function startChildren(count: number, edits: readonly Edit[], flags: string[]): Promise<ChildProcess[]> {
  const directory = await mkdtemp(join(tmpdir(), "heddle-faults-"));
  const program = join(directory, "simulation.mjs");
  try {
    await bundle(program, edits);
    const execArgv = ["--no-warnings", "--max-semi-space-size=32", ...flags];
    const children = Array.from({ length: count }, () => fork(program, { execArgv }));
    await Promise.all(children.map((child) => nextMessage(child, "as it started")));
    return children;
  } finally {
    await rm(directory, { recursive: true });
  }
}

function nextMessage<T>(child: ChildProcess, when: string): Promise<T> {
  return new Promise((resolve, reject) => {
    const onExit = (): void => reject(new Error(`the simulation died ${when}`));
    child.once("exit", onExit).once("message", (message) => {
      child.off("exit", onExit);
      resolve(message as T);
    });
  });
}

/** What went wrong, and the command that shows how. */
export function describeFailure({ seed, violation }: Result, flags = ""): string {
  return `seed ${seed}: ${violation}\n  replay: npm run -s soak -- ${flags}--replay ${seed}`;
}

export function totalCounts(results: Result[]): Record<string, number> {
  const totals: Record<string, number> = {};
  for (const [name, count] of results.flatMap(({ counts }) => Object.entries(counts)))
    totals[name] = (totals[name] ?? 0) + count;
  return totals;
}

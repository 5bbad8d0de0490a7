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
  const directory = await mkdtemp(join(tmpdir(), "heddle-faults-"));
  const program = join(directory, "simulation.mjs");
  const queue = [...seeds].reverse();
  const results: Result[] = [];
  const work = async (): Promise<void> => {
    const child = fork(program, {
      execArgv: ["--no-warnings", "--max-semi-space-size=32", ...(order.isTraced ? ["--enable-source-maps"] : [])],
    });
    const exited = once(child, "exit");
    try {
      for (let seed = queue.pop(); seed !== undefined; seed = queue.pop()) {
        const result = await ask(child, { ...order, seed });
        results.push(result);
        if (onResult?.(result)) queue.length = 0;
      }
    } finally {
      if (child.connected) child.disconnect();
      await exited;
    }
  };
  try {
    await bundle(program, edits);
    await Promise.all(Array.from({ length: processes }, work));
    return results;
  } finally {
    await rm(directory, { recursive: true });
  }
}

function ask(child: ChildProcess, order: Order): Promise<Result> {
  return new Promise((resolve, reject) => {
    const onExit = (): void => reject(new Error(`the simulation died at seed ${order.seed}`));
    child.once("exit", onExit).once("message", (result: Result) => {
      child.off("exit", onExit);
      resolve(result);
    });
    child.send(order);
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

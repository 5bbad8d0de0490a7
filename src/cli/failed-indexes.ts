/**
 * Which indexes of an application have failed for good. The server keeps only their number, so they are looked for
 * among its containers, newest first, and only until that number is reached.
 */
import { type App, type Ask, type Container, type Heddle, type Outcome, succeeded } from "../client/index.ts";
import { totalOf } from "../client/wording/index.ts";
import { hasFailed, isBlameless } from "../protocol/outcomes.ts";

/** Indexes of one ask that ended in the same way. */
export interface FailedIndexes {
  ask: string;
  /** Rising. */
  indexes: number[];
  /** Of the first of them. */
  outcome: Outcome;
}

type Ended = Container & { outcome: Outcome };

/** It reads at most `budget` containers, and so may find only the latest failures. */
export async function findFailedIndexes(
  heddle: Pick<Heddle, "containers">,
  app: App,
  budget: number,
): Promise<FailedIndexes[]> {
  const asks = new Map(app.asks.filter(({ failed }) => failed > 0).map((ask) => [ask.name, ask]));
  const found = new Map<string, Ended>();
  const expected = totalOf(app, "failed");
  let left = budget;
  const search = async (failed: true | undefined, isFinal: (run: Ended, ask: Ask) => boolean): Promise<void> => {
    if (found.size >= expected || left <= 0) return;
    const seen = new Set<string>();
    for await (const run of heddle.containers({ app: app.id, failed, order: "newest" })) {
      // A replacement that never took over says nothing of its index.
      const key = run.replaces === undefined ? `${run.ask} ${run.index}` : run.id;
      const ask = asks.get(run.ask);
      if (ask !== undefined && !seen.has(key) && endedBadly(run) && isFinal(run, ask)) found.set(key, run);
      seen.add(key);
      if (found.size >= expected || --left <= 0) return;
    }
  };
  // The server can pick out failed runs, but they alone do not show whether another run of the index followed.
  await search(true, spentLastRetry);
  await search(undefined, (run, ask) => isNotRunAgain(run, ask, app));
  return group([...found.values()]);
}

function endedBadly(run: Container): run is Ended {
  return run.outcome !== undefined && !succeeded(run.outcome) && run.replaces === undefined;
}

function spentLastRetry({ failures = 0 }: Container, { retries = 0, gang, restart }: Ask): boolean {
  return failures >= retries && !gang && restart !== "always";
}

/** Of the latest run of an index. */
function isNotRunAgain(run: Ended, ask: Ask, { kind, state }: App): boolean {
  // A gang counts failures only once it is given up.
  if (ask.gang) return true;
  const isOver = (state !== "pending" && state !== "running") || ask.expired !== undefined;
  if (hasFailed(run.outcome)) return isOver || spentLastRetry(run, ask);
  if (isBlameless(run.outcome)) return isOver || !(ask.requeue ?? (kind === "job" || ask.restart === "always"));
  return kind === "job" && run.outcome.reason === "released";
}

/** The work's own faults come first, and among them the most common. */
function group(runs: Ended[]): FailedIndexes[] {
  const groups = new Map<string, FailedIndexes>();
  for (const { ask, index, outcome } of runs.sort((a, b) => a.index - b.index)) {
    const key = [
      ask,
      outcome.reason,
      ...(outcome.reason === "exited" ? [outcome.exitCode, outcome.signal] : []),
    ].join();
    const alike = groups.get(key) ?? { ask, indexes: [], outcome };
    alike.indexes.push(index);
    groups.set(key, alike);
  }
  return [...groups.values()].sort(
    (a, b) => Number(hasFailed(b.outcome)) - Number(hasFailed(a.outcome)) || b.indexes.length - a.indexes.length,
  );
}

/** Such as `0-3,7,9-10`, from rising numbers. */
export function asRanges(indexes: number[]): string {
  const parts = indexes.map((index, i) => {
    if (indexes[i - 1] !== index - 1) return `,${index}`;
    return indexes[i + 1] === index + 1 ? "" : `-${index}`;
  });
  return parts.join("").slice(1);
}

/** What becomes of an ask's index when its container ends: it is done, it has failed, or it runs again. */
import { isBlameless, succeeded } from "../../protocol/outcomes.ts";
import type { Outcome } from "../../protocol/schemas/containers.ts";
import { refile } from "./line.ts";
import type { Container, Rerun } from "./records.ts";
import { type Ask, type Cluster, isConcluded } from "./state.ts";

const FIRST_BACKOFF_MS = 500;
const MAX_BACKOFF_MS = 60_000;

export function backoffMs(failures: number): number {
  return Math.min(FIRST_BACKOFF_MS * 2 ** (failures - 1), MAX_BACKOFF_MS);
}

export function rerunKey({ ask, index }: Rerun): string {
  return `${ask}/${index}`;
}

export function judgeIndex(cluster: Cluster, ask: Ask, container: Container, outcome: Outcome): void {
  const { record, app } = ask;
  const { retries = 0, restart, requeue = app.record.kind === "job" } = record.terms;
  const { index, failures, startedAt = cluster.now } = container;
  const isWanted = index < record.count && !isConcluded(app);
  const wasGivenUp = outcome.reason === "released" || outcome.reason === "cancelled";

  if (isWanted && isBlameless(outcome) && (requeue || (restart === "always" && record.terms.requeue !== false))) {
    oweRerun(cluster, ask, index, failures, 0);
  } else if (isWanted && restart === "always") {
    // A service that stayed up for as long as the longest backoff starts again with a clean record.
    const streak = cluster.now - startedAt >= MAX_BACKOFF_MS ? 1 : failures + 1;
    oweRerun(cluster, ask, index, streak, backoffMs(streak));
  } else if (isWanted && !succeeded(outcome) && !wasGivenUp && !isBlameless(outcome) && failures < retries) {
    oweRerun(cluster, ask, index, failures + 1, 0);
  } else if (succeeded(outcome)) {
    record.succeeded += 1;
  } else if (!wasGivenUp || (isWanted && app.record.kind === "job")) {
    // A job whose container was taken away has not done its work. A master gives up containers as a matter of course.
    record.failed += 1;
  }
  cluster.changes.put("ask", record.id, record);
}

export function oweRerun(cluster: Cluster, ask: Ask, index: number, failures: number, delayMs: number): void {
  const rerun = { ask: ask.record.id, index, failures, notBefore: cluster.now + delayMs };
  cluster.changes.put("rerun", rerunKey(rerun), rerun);
  trackRerun(cluster, ask, rerun);
}

export function trackRerun(cluster: Cluster, ask: Ask, rerun: Rerun): void {
  if (rerun.notBefore <= cluster.now) {
    ask.delayed.delete(rerun.index);
    ask.due.set(rerun.index, rerun);
  } else {
    ask.delayed.set(rerun.index, rerun);
    cluster.timers.set(`rerun ${rerunKey(rerun)}`, rerun.notBefore, () => trackRerun(cluster, ask, rerun));
  }
  refile(cluster, ask);
}

export function dropRerun(cluster: Cluster, ask: Ask, rerun: Rerun): void {
  ask.due.delete(rerun.index);
  ask.delayed.delete(rerun.index);
  cluster.timers.delete(`rerun ${rerunKey(rerun)}`);
  cluster.changes.put("rerun", rerunKey(rerun), null);
}

export function rerunsOf({ due, delayed }: Ask): Rerun[] {
  return [...due.values(), ...delayed.values()];
}

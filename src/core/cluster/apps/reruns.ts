/** What becomes of an ask's index when its container ends: it is done, it has failed, or it runs again. */
import { hasFailed, isBlameless, succeeded, wasGivenUp } from "../../../protocol/outcomes.ts";
import type { Outcome } from "../../../protocol/schemas/containers.ts";
import type { Container, Rerun } from "../records.ts";
import { refile } from "../scheduling/bids.ts";
import { type Ask, type Cluster, isConcluded, present } from "../state.ts";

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
  const { index } = container;
  if (outcome.reason === "exited" && record.feud !== undefined) record.feud = undefined;
  if (record.gang !== undefined) {
    judgeMember(cluster, ask, container, outcome);
    return;
  }
  const again = isConcluded(app) ? undefined : nextRun(cluster, ask, container, outcome);
  cluster.changes.put("ask", record.id, record);
  if (again !== undefined) {
    oweRerun(cluster, ask, index, again.failures, again.delayMs);
    return;
  }
  if (succeeded(outcome)) {
    record.succeeded += 1;
  } else if (!wasGivenUp(outcome) || (app.record.kind === "job" && index < record.count && !isConcluded(app))) {
    // A job whose container was taken away has not done its work. A master gives up containers as a matter of course.
    record.failed += 1;
  }
}

/** The first member to fail brings the gang down, and what becomes of all is decided by that one once the last has gone. */
function judgeMember(cluster: Cluster, ask: Ask, { failures, startedAt }: Container, outcome: Outcome): void {
  const { record, app } = ask;
  const isDone = succeeded(outcome) || (wasGivenUp(outcome) && app.record.kind !== "job");
  const bringsDown = !isDone || record.terms.restart === "always";
  const { peers, collapse = bringsDown ? { failures, startedAt, outcome } : undefined } = present(record.gang);
  if (succeeded(outcome)) record.succeeded += 1;
  record.gang = ask.live === 0 ? undefined : { peers, collapse };
  cluster.changes.put("ask", record.id, record);
  if (ask.live > 0 || collapse === undefined || isConcluded(app)) return;
  const again = nextRun(cluster, ask, { ...collapse, index: 0 }, collapse.outcome);
  if (again === undefined) {
    record.failed = record.nextIndex - record.succeeded;
    return;
  }
  record.succeeded = 0;
  for (let index = 0; index < record.nextIndex; index++) oweRerun(cluster, ask, index, again.failures, again.delayMs);
}

function nextRun(
  { now }: Cluster,
  ask: Ask,
  container: Pick<Container, "index" | "failures" | "startedAt">,
  outcome: Outcome,
): { failures: number; delayMs: number } | undefined {
  const { record, app } = ask;
  const { retries = 0, restart } = record.terms;
  const { index, failures, startedAt = now } = container;
  // A job that was scaled down and gave up this index still owes it, should it be scaled up again.
  const isPutOff = wasGivenUp(outcome) && index >= record.count && app.record.kind === "job";
  if ((isBlameless(outcome) && requeues(ask)) || isPutOff) return { failures, delayMs: 0 };
  if (restart === "always") {
    // A service that stayed up for as long as the longest backoff starts again with a clean record.
    const streak = now - startedAt >= MAX_BACKOFF_MS ? 1 : failures + 1;
    return { failures: streak, delayMs: backoffMs(streak) };
  }
  return hasFailed(outcome) && failures < retries ? { failures: failures + 1, delayMs: 0 } : undefined;
}

/** Whether an index runs again when the cluster ended it. */
export function requeues({ record: { terms }, app }: Ask): boolean {
  return terms.requeue ?? (app.record.kind === "job" || terms.restart === "always");
}

export function oweRerun(cluster: Cluster, ask: Ask, index: number, failures: number, delayMs: number): void {
  const rerun = { ask: ask.record.id, index, failures, notBefore: cluster.now + delayMs };
  cluster.changes.put("rerun", rerunKey(rerun), rerun);
  trackRerun(cluster, ask, rerun);
  refile(cluster, ask);
}

/** Files it by the time and the ask's count, and is to be called again when either has changed. The caller refiles the ask. */
export function trackRerun(cluster: Cluster, ask: Ask, rerun: Rerun): void {
  untrack(cluster, ask, rerun);
  ask.reruns ??= { due: new Map(), delayed: new Map(), shelved: new Map() };
  if (rerun.index >= ask.record.count) {
    ask.reruns.shelved.set(rerun.index, rerun);
  } else if (rerun.notBefore <= cluster.now) {
    ask.reruns.due.set(rerun.index, rerun);
  } else {
    ask.reruns.delayed.set(rerun.index, rerun);
    cluster.timers.set(`rerun ${rerunKey(rerun)}`, rerun.notBefore, () => {
      trackRerun(cluster, ask, rerun);
      refile(cluster, ask);
    });
  }
}

export function dropRerun(cluster: Cluster, ask: Ask, rerun: Rerun): void {
  untrack(cluster, ask, rerun);
  cluster.changes.put("rerun", rerunKey(rerun), null);
}

export function rerunsOf({ reruns }: Ask): Rerun[] {
  return reruns === undefined ? [] : [...reruns.due.values(), ...reruns.delayed.values(), ...reruns.shelved.values()];
}

function untrack(cluster: Cluster, { reruns }: Ask, rerun: Rerun): void {
  reruns?.due.delete(rerun.index);
  reruns?.shelved.delete(rerun.index);
  if (reruns?.delayed.delete(rerun.index)) cluster.timers.delete(`rerun ${rerunKey(rerun)}`);
}

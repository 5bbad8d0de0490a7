/**
 * The core's cycle. Whoever drives it, be it the coordinator, a test or a simulation, does the same:
 *
 *     advance(cluster, now);        // the time, and the deadlines that have come
 *     submit(cluster, …);           // or any other operation
 *     settle(cluster);              // consequences, then a scheduling pass
 *     store(takeChanges(cluster));  // and only then reply and deliver
 */
import { MASTER_ASK } from "../../protocol/ids.ts";
import { settleApp, stopJobOnFailure } from "./apps.ts";
import { onMasterFinished } from "./attempts.ts";
import { Changes } from "./changes.ts";
import { runPass } from "./pass.ts";
import { noticeAbsence } from "./silence.ts";
import { appOf, type Cluster } from "./state.ts";
import { watchAudit } from "./wanted.ts";

const TIMERS_PER_STEP = 1000;

export function advance(cluster: Cluster, now: number): void {
  cluster.now = Math.max(cluster.now, now);
  noticeAbsence(cluster);
  cluster.steppedAt = cluster.now;
  for (let fired = 0; fired < TIMERS_PER_STEP && cluster.timers.fireNext(cluster.now); fired++) followUp(cluster);
}

export function settle(cluster: Cluster): void {
  followUp(cluster);
  runPass(cluster);
  followUp(cluster);
  watchAudit(cluster);
}

/** What must be stored before anything is announced, if anything. */
export function takeChanges(cluster: Cluster): Changes | undefined {
  const { changes } = cluster;
  if (!changes.needsCommit) return undefined;
  cluster.changes = new Changes();
  cluster.serials.generation += 1;
  return changes;
}

/** When the cluster next needs a step even if nothing arrives. Infinity if it never does. */
export function nextStepAt(cluster: Cluster): number {
  return cluster.hasUnfinishedPass ? cluster.now : cluster.timers.nextAt;
}

/** A container's end can end its application, which ends other containers. Queues keep that from recursing. */
function followUp(cluster: Cluster): void {
  const { justFinished, unsettled } = cluster;
  while (justFinished.length > 0 || unsettled.size > 0) {
    for (const container of justFinished) {
      const app = appOf(cluster, container);
      if (container.ask === MASTER_ASK) onMasterFinished(cluster, app, container);
      else stopJobOnFailure(cluster, app, container);
    }
    justFinished.length = 0;
    for (const app of unsettled) {
      unsettled.delete(app);
      settleApp(cluster, app);
    }
  }
}

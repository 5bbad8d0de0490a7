/** How long silence is tolerated, of a node or of a master. It is longer when the fault is probably not theirs. */
import type { Cluster } from "../state.ts";

/** A deadline that is noticed later than this was missed by the control plane, and not by the one it waited for. */
const LATE_MS = 2000;

/**
 * To be called before timers fire. Nobody could reach a control plane that was away, so all get time to reconnect.
 * The grace is not given twice in a row: alarms that are always late would put off every deadline for ever.
 */
export function noticeAbsence(cluster: Cluster): void {
  const { settings, timers, now } = cluster;
  if (Math.max(timers.nextAt, cluster.steppedAt) >= now - LATE_MS || timers.nextAt <= settings.graceUntil) return;
  settings.graceUntil = now + reconnectionMs(cluster);
  cluster.changes.put("settings", "", settings);
}

/** Then the network is the likelier cause. */
export function areMostSilent({ nodeCounts: { ready, unreachable } }: Cluster): boolean {
  return unreachable > ready;
}

export function noticeRecovery(cluster: Cluster): void {
  const { settings, changes, now } = cluster;
  settings.recoveringUntil = now + reconnectionMs(cluster);
  changes.put("settings", "", settings);
}

/** Not everyone is back at once. A poll that was sent just before an outage ended can take 55 s to time out. */
function reconnectionMs({ config }: Cluster): number {
  return 2 * config.policy.unreachableAfter;
}

/** When to look again at something that has been silent since `since`. If that is not in the future, give it up. */
export function toleratedUntil(cluster: Cluster, since: number, timeoutMs: number): number {
  const { graceUntil, recoveringUntil = 0 } = cluster.settings;
  const latestAt = since + cluster.config.policy.outageGrace;
  const usualAt = Math.max(since + timeoutMs, graceUntil, Math.min(recoveringUntil, latestAt));
  if (usualAt > cluster.now || !areMostSilent(cluster)) return usualAt;
  // Looking again soon notices when the outage has passed.
  return Math.min(latestAt, cluster.now + timeoutMs);
}

/**
 * To be called for every call that arrives through the API. A coordinator may be evicted between any two calls, so
 * they are stored: coarsely, and only while there is a managed master to judge.
 */
export function noticeCall(cluster: Cluster): void {
  const { settings, changes, managedCount, config, now } = cluster;
  if (managedCount === 0 || now - (settings.calls?.lastAt ?? 0) <= config.policy.masterTimeout / 4) return;
  settings.calls = { lastAt: now, resumedAt: reachableSince(cluster) };
  changes.put("settings", "", settings);
}

/** Now, during a lull. `lastAt` lags, so a lull may be seen up to a quarter of `masterTimeout` early, which errs on a master's side. */
function reachableSince({ now, settings: { calls }, config }: Cluster): number {
  return calls === undefined || now - calls.lastAt > config.policy.masterTimeout / 2 ? now : calls.resumedAt;
}

/**
 * Masters need the API, and agents only the sockets that they have. So a master whose container runs is blamed for its
 * silence only once others have been getting through for a while.
 */
export function excusedUntil(cluster: Cluster, since: number): number {
  const { masterTimeout, outageGrace } = cluster.config.policy;
  return Math.min(reachableSince(cluster) + Math.ceil(masterTimeout / 4), since + outageGrace);
}

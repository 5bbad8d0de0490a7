/** A master's attempts: who speaks for an application now, and what happens when that master exits or falls silent. */
import { MASTER_ASK } from "../../../protocol/ids.ts";
import { isBlameless, succeeded } from "../../../protocol/outcomes.ts";
import { type Refusal, refuse } from "../../../protocol/problems.ts";
import { NOTHING } from "../../../protocol/resources.ts";
import { formatDuration } from "../../../protocol/units.ts";
import { excusedUntil, toleratedUntil } from "../nodes/silence.ts";
import { wakeClaimant } from "../preemption/claimants.ts";
import { placeHold } from "../preemption/holds.ts";
import type { Attempt, Container } from "../records.ts";
import { type App, type Cluster, isConcluded, present } from "../state.ts";
import { conclude, markRunning, saveApp, watchLinger } from "./apps.ts";
import { stop } from "./containers.ts";
import { backoffMs, oweRerun } from "./reruns.ts";

/** A managed master's failures older than this no longer count against `maxAttempts`. */
const FAILURE_WINDOW_MS = 3_600_000;

const REGISTRATIONS_KEPT = 8;

/** What an attempt's token says. */
export interface AttemptClaim {
  readonly attempt: number;
  /** For a managed master, its container. */
  readonly launch?: number;
}

export function fenced(attempt: number): Refusal {
  return refuse(
    "fenced",
    `attempt ${attempt} has ended, so this master no longer speaks for the application; it should exit`,
  );
}

export function checkAttempt({ record: { attempt } }: App, claim: AttemptClaim): Refusal | undefined {
  return claim.attempt === attempt.number && attempt.phase !== "ended" ? undefined : fenced(claim.attempt);
}

/** Begins an attempt and fences the one before. `claim` is absent for a tenant's or an admin's token. */
export function register(
  cluster: Cluster,
  app: App,
  claim: AttemptClaim | undefined,
  key?: string,
): Refusal | undefined {
  const { kind, attempt, master, state } = app.record;
  if (kind === "job") return refuse("wrong-kind", "a job has no master; watch its events instead");
  if (kind === "managed" && claim === undefined) {
    return refuse("wrong-kind", "Heddle runs this application's master, which registers with its own HEDDLE_TOKEN");
  }
  const isRepeat = key !== undefined && key === app.record.registrations.at(-1) && attempt.phase === "registered";
  // A late copy of an earlier registration must not fence the master that replaced it.
  if (key !== undefined && !isRepeat && app.record.registrations.includes(key))
    return refuse("fenced", "the attempt that this Idempotency-Key registered has ended");
  if (claim !== undefined) {
    // A launch may register for as long as it runs, whichever of its attempts the token came from.
    const mayRegister =
      master === undefined ? isRepeat || claim.attempt === attempt.number : claim.launch === master.container;
    if (!mayRegister || attempt.phase === "ended") return fenced(claim.attempt);
  }
  if (isRepeat) return undefined;
  if (isConcluded(app)) return refuse("app-finished", `the application has already finished as ${state}`);
  app.record.registrations = [...app.record.registrations, key ?? ""].slice(-REGISTRATIONS_KEPT);
  const adoptsLaunch = attempt.phase === "launched" && attempt.appliedSeq === 0;
  beginAttempt(cluster, app, {
    number: attempt.number + (adoptsLaunch ? 0 : 1),
    phase: "registered",
    appliedSeq: 0,
  });
  return undefined;
}

export function onMasterGranted(cluster: Cluster, app: App, container: Container): void {
  present(app.record.master).container = container.id;
  // Its other asks were kept back until now.
  cluster.isRoundOver = true;
  for (const { bids } of app.openAsks) for (const bid of bids) wakeClaimant(cluster, bid);
  beginAttempt(cluster, app, { number: app.record.attempt.number + 1, phase: "launched", appliedSeq: 0 });
}

export function onMasterFinished(cluster: Cluster, app: App, container: Container): void {
  if (isConcluded(app)) return;
  const outcome = present(container.outcome);
  const master = present(app.record.master);
  const ask = present(app.asks.get(MASTER_ASK));
  endAttempt(cluster, app);
  if (app.held !== NOTHING) cluster.reviewsAll = true;
  if (succeeded(outcome)) {
    conclude(cluster, app, "succeeded");
  } else if (isBlameless(outcome)) {
    oweRerun(cluster, ask, 0, 0, 0);
  } else {
    master.failedAt = [...master.failedAt.filter((at) => at > cluster.now - FAILURE_WINDOW_MS), cluster.now];
    const failures = master.failedAt.length;
    if (failures >= master.maxAttempts) {
      conclude(
        cluster,
        app,
        "failed",
        `its master failed ${failures === 1 ? "once" : `${failures} times`}: ${outcome.message}`,
      );
      return;
    }
    oweRerun(cluster, ask, 0, 0, backoffMs(failures));
    // Otherwise other work would take its room while it backs off, and its own workers might never give any back.
    const node = cluster.nodes.get(container.host.id);
    if (node !== undefined) placeHold(cluster, present(ask.bids[0]), node, []);
  }
}

/** The stored time may lag the true one by this share of `masterTimeout`, and a reload assumes that it does. */
export function heartbeatSlackMs({ config }: Cluster): number {
  return Math.ceil(config.policy.masterTimeout / 4);
}

export function hearMaster(cluster: Cluster, app: App): void {
  app.heardAt = cluster.now;
  if (cluster.now - app.record.heardAt <= heartbeatSlackMs(cluster)) return;
  app.record.heardAt = cluster.now;
  saveApp(cluster, app);
}

/** Sets the application's timer. Heartbeats do not move it: when it fires, it finds out whether there were any. */
export function watchApp(cluster: Cluster, app: App): void {
  const { id, kind, attempt } = app.record;
  if (isConcluded(app)) {
    watchLinger(cluster, app);
  } else if (kind === "outside" || (kind === "managed" && attempt.phase !== "ended")) {
    awaitWord(cluster, app, toleratedUntil(cluster, app.heardAt, cluster.config.policy.masterTimeout));
  } else {
    cluster.timers.delete(`app ${id}`);
  }
}

/** Before a managed master is given up, a delivery to its node shows whether it is the coordinator that is cut off. */
function awaitWord(cluster: Cluster, app: App, until: number): void {
  const { id, master } = app.record;
  const probeAt = until - heartbeatSlackMs(cluster);
  if (master === undefined || probeAt <= cluster.now) {
    cluster.timers.set(`app ${id}`, until, () => checkSilence(cluster, app));
    return;
  }
  cluster.timers.set(`app ${id}`, probeAt, () => {
    const host = cluster.containers.get(master.container ?? 0)?.host;
    const isSilent = app.polls === 0 && cluster.now - app.heardAt > heartbeatSlackMs(cluster);
    if (host !== undefined && isSilent) cluster.undelivered.add(host.id);
    checkSilence(cluster, app);
  });
}

function checkSilence(cluster: Cluster, app: App): void {
  const { masterTimeout } = cluster.config.policy;
  if (app.polls > 0) hearMaster(cluster, app);
  const { attempt, master } = app.record;
  const until = Math.max(
    toleratedUntil(cluster, app.heardAt, masterTimeout),
    master === undefined ? 0 : excusedUntil(cluster, app.heardAt),
  );
  if (until > cluster.now) {
    awaitWord(cluster, app, until);
    return;
  }
  const timeout = formatDuration(masterTimeout);
  if (attempt.phase === "ended") {
    conclude(cluster, app, "failed", `no master registered within ${timeout}`);
    return;
  }
  endAttempt(cluster, app);
  const container = cluster.containers.get(master?.container ?? 0);
  if (container !== undefined) stop(cluster, container, { reason: "cancelled", message: `silent for ${timeout}` });
}

function beginAttempt(cluster: Cluster, app: App, attempt: Attempt): void {
  markRunning(cluster, app);
  setAttempt(cluster, app, attempt);
}

function endAttempt(cluster: Cluster, app: App): void {
  setAttempt(cluster, app, { ...app.record.attempt, phase: "ended" });
}

function setAttempt(cluster: Cluster, app: App, attempt: Attempt): void {
  app.record.attempt = attempt;
  app.record.heardAt = cluster.now;
  app.heardAt = cluster.now;
  saveApp(cluster, app);
  cluster.changes.fenced.add(app.record.id);
  watchApp(cluster, app);
}

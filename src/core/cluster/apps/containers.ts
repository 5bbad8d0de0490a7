/** A container's life: granted, launched, started, perhaps stopped, finished. */
import { MASTER_ASK } from "../../../protocol/ids.ts";
import { isBlameless } from "../../../protocol/outcomes.ts";
import type { ContainerStatus } from "../../../protocol/schemas/agent.ts";
import type { Outcome } from "../../../protocol/schemas/containers.ts";
import type { CancellationCode } from "../../../protocol/schemas/updates.ts";
import { formatDuration } from "../../../protocol/units.ts";
import { emit } from "../events.ts";
import { leaseOf, termOf, watchLease } from "../leases/terms.ts";
import { isUnderWay } from "../ledger/account.ts";
import { charge, refund, repost } from "../ledger/ledger.ts";
import { displaces } from "../ledger/room.ts";
import { valueOn } from "../ledger/tallies.ts";
import type { Container, Happening, Stage, Stop, WaitingUpdate } from "../records.ts";
import { refile, withdrawUpdateBid } from "../scheduling/bids.ts";
import { type Ask, appOf, askOf, type Bid, type Cluster, isDelivered, type Node, nodeOf, present } from "../state.ts";
import { promotionOf } from "../updates/promotable.ts";
import { isShown, TOO_LATE, targetOf } from "../updates/targets.ts";
import { releaseLaunch, retainLaunch } from "./launches.ts";
import { dropRerun, judgeIndex } from "./reruns.ts";

const NEXT_STATES: Record<Stage, readonly Stage[]> = {
  allocated: ["allocated", "running", "stopping", "finished"],
  running: ["running", "stopping", "finished"],
  stopping: ["stopping", "finished"],
  finished: [],
};

const ALLOCATED = { type: "container.allocated" } as const;
const STARTED = { type: "container.started" } as const;
const FINISHED = { type: "container.finished" } as const;

/** Gives the ask's next index, or that of a container to be replaced, a container on the node. The caller refiles the ask once it has granted all it will. */
export function grant(cluster: Cluster, { ask, execution, need }: Bid, node: Node, predecessor?: Container): Container {
  const { record, app } = ask;
  const rerun = predecessor === undefined ? ask.reruns?.due.values().next().value : undefined;
  if (rerun !== undefined) dropRerun(cluster, ask, rerun);
  const container: Container = {
    id: ++cluster.serials.container,
    app: app.record.id,
    ask: record.name,
    index: (predecessor ?? rerun)?.index ?? record.nextIndex++,
    host: node.host,
    state: "allocated",
    isPaused: false,
    resources: need,
    execution,
    version: 0,
    promote: execution === "opportunistic" ? promotionOf(ask) : undefined,
    replaces: predecessor?.id,
    replacedBy: undefined,
    lease: termOf(cluster, leaseOf(ask)),
    renewal: undefined,
    waiting: undefined,
    sent: undefined,
    refs: undefined,
    withheld: displaces(node, need) ? need : undefined,
    failures: (predecessor ?? rerun)?.failures ?? 0,
    portNames: record.terms.ports,
    launch: record.launch,
    allocatedAt: cluster.now,
    startedAt: undefined,
    finishedAt: undefined,
    ports: undefined,
    stopGraceMs: record.stopGraceMs,
    notice: undefined,
    stop: undefined,
    outcome: undefined,
  };
  settleSameValue(cluster, ask, node);
  trackContainer(cluster, ask, node, container);
  emit(cluster, app, ALLOCATED, container);
  return container;
}

/** Under `placement.same`, where one container goes is where all go. */
export function settleSameValue(cluster: Cluster, { record }: Ask, node: Node): void {
  const same = record.terms.placement?.same;
  if (same === undefined) return;
  record.sameValue = valueOn(node, same);
  cluster.changes.put("ask", record.id, record);
}

export function trackContainer(cluster: Cluster, ask: Ask, node: Node, container: Container): void {
  charge(cluster, ask, node, container);
  watchLease(cluster, container);
  if ((container.stop ?? container.notice ?? container.sent ?? container.renewal) !== undefined)
    cluster.undelivered.add(node.record.id);
  if (container.state !== "allocated") return;
  if (container.launch !== undefined) {
    queueLaunch(cluster, node, container);
    return;
  }
  cluster.unstarted.add(container.id);
  if (cluster.unstarted.size === 1) watchUnstarted(cluster);
}

/** A master's `start`. */
export function launch(
  cluster: Cluster,
  container: Container,
  launchId: number,
  stopGraceMs: number | undefined,
): void {
  cluster.unstarted.delete(container.id);
  if (container.waiting !== undefined) cluster.dueUpdates.add(container.id);
  queueLaunch(
    cluster,
    nodeOf(cluster, container),
    move(cluster, container, { ...container, launch: launchId, stopGraceMs }),
  );
}

/** Ends it at once if no machine has heard of it. Otherwise its room stays taken until the agent confirms the exit. */
export function stop(cluster: Cluster, container: Container, order: Stop): void {
  if (!isDelivered(container)) {
    finish(cluster, container, order, cluster.now);
  } else if (container.state !== "stopping") {
    amend(cluster, dropUpdates(cluster, container, order), { state: "stopping", stop: order });
  }
}

/** A change of terms, which its node is told of. */
export function amend(
  cluster: Cluster,
  container: Container,
  change: Partial<Container>,
  event?: Happening,
): Container {
  const next = move(cluster, container, { ...container, ...change }, event);
  if (!isDelivered(next)) return next;
  if (!isDelivered(container)) nodeOf(cluster, next).unsent.add(next.id);
  cluster.undelivered.add(next.host.id);
  return next;
}

/** A change that is of no concern to its node. */
export function annotate(
  cluster: Cluster,
  container: Container,
  change: Partial<Container>,
  event?: Happening,
): Container {
  return move(cluster, container, { ...container, ...change }, event);
}

/** The agent's word that it started. A machine's clock may be wrong, but nothing happened before the grant or after now. */
export function confirmStart(cluster: Cluster, container: Container, { startedAt, ports }: ContainerStatus): Container {
  if (startedAt === undefined || container.startedAt !== undefined) return container;
  const state = container.state === "allocated" ? "running" : container.state;
  return move(
    cluster,
    container,
    { ...container, state, startedAt: clamp(startedAt, container.allocatedAt, cluster.now), ports },
    STARTED,
  );
}

export function finish(cluster: Cluster, live: Container, outcome: Outcome, at: number): void {
  const container = dropUpdates(cluster, live, outcome);
  const ask = askOf(cluster, container);
  const finishedAt = clamp(at, container.startedAt ?? container.allocatedAt, cluster.now);
  const finished = move(cluster, container, { ...container, state: "finished", finishedAt, outcome }, FINISHED);
  refund(cluster, ask, nodeOf(cluster, container), finished);
  cluster.unstarted.delete(container.id);
  if (container.notice !== undefined) cluster.timers.delete(`notice ${container.id}`);
  if (container.ask !== MASTER_ASK && !handOver(cluster, finished, outcome))
    judgeIndex(cluster, ask, finished, outcome);
  refile(cluster, ask);
  cluster.justFinished.push(finished);
}

/** For one of the two containers of a relocation. True if the index goes on in the other, and is not to be judged yet. */
function handOver(cluster: Cluster, { replaces, replacedBy }: Container, outcome: Outcome): boolean {
  const other = cluster.containers.get(replaces ?? replacedBy ?? 0);
  if (other === undefined) return replaces !== undefined;
  if (replaces !== undefined) {
    annotate(cluster, other, { replacedBy: undefined });
    return true;
  }
  if (isBlameless(outcome)) amend(cluster, other, { replaces: undefined });
  else
    finish(
      cluster,
      other,
      { reason: "cancelled", message: "the container that it was to replace ended by itself" },
      cluster.now,
    );
  return isBlameless(outcome);
}

/** Ends the container's waiting update, and gives up whatever was held for it. */
export function endWaiting(
  cluster: Cluster,
  container: Container,
  change: Partial<Container>,
  event?: Happening,
): Container {
  withdrawUpdateBid(cluster, container.id);
  cluster.timers.delete(`update ${container.id}`);
  return annotate(cluster, container, { ...change, waiting: undefined }, event);
}

export function cancelWaiting(cluster: Cluster, container: Container, code: CancellationCode): Container {
  const { waiting } = container;
  if (waiting === undefined) return container;
  return endWaiting(cluster, container, {}, cancelled(container, waiting, code));
}

function cancelled(container: Container, update: WaitingUpdate, code: CancellationCode): Happening | undefined {
  return isShown(update) ? { type: "update.cancelled", update: targetOf(container, update), code } : undefined;
}

function dropUpdates(cluster: Cluster, live: Container, { reason }: Stop): Container {
  let container = cancelWaiting(cluster, live, "container-ended");
  if (container.renewal !== undefined) {
    const update = targetOf(container, container.renewal);
    const event =
      reason === "lease-expired"
        ? ({ type: "update.denied", update, ...TOO_LATE } as const)
        : cancelled(container, container.renewal, "container-ended");
    container = annotate(cluster, container, { renewal: undefined }, event);
  }
  const { sent, withheld } = container;
  if (sent === undefined || sent.isDropped) return container;
  const change =
    withheld === undefined ? { sent: { ...sent, isDropped: true as const } } : { sent: undefined, withheld: undefined };
  return annotate(cluster, container, change, cancelled(container, sent, "container-ended"));
}

function clamp(at: number, earliest: number, latest: number): number {
  return Math.min(Math.max(at, earliest), latest);
}

/** All grants have the same timeout, so only the oldest needs a timer. */
export function watchUnstarted(cluster: Cluster): void {
  const { startTimeout } = cluster.config.policy;
  const deadlineOf = (id: number): number =>
    Math.max(present(cluster.containers.get(id)).allocatedAt + startTimeout, cluster.settings.graceUntil);
  const watch = (): void => {
    for (const id of cluster.unstarted) {
      const deadlineAt = deadlineOf(id);
      if (deadlineAt > cluster.now) {
        cluster.timers.set("unstarted", deadlineAt, watch);
        return;
      }
      stop(cluster, present(cluster.containers.get(id)), {
        reason: "start-timeout",
        message: `not started within ${formatDuration(startTimeout)}`,
      });
    }
  };
  const [oldest] = cluster.unstarted;
  if (oldest === undefined) return;
  cluster.timers.set("unstarted", deadlineOf(oldest), watch);
}

function queueLaunch(cluster: Cluster, node: Node, container: Container): void {
  retainLaunch(cluster, container.launch);
  if (!isDelivered(container)) return;
  node.unsent.add(container.id);
  cluster.undelivered.add(node.record.id);
}

/** The one way in which a container changes. */
function move(cluster: Cluster, from: Container, to: Container, event?: Happening): Container {
  if (!NEXT_STATES[from.state].includes(to.state))
    throw new Error(`a container went from ${from.state} to ${to.state}`);
  if (from.state === "allocated" && to.state !== "allocated" && from.launch !== undefined) {
    releaseLaunch(cluster, from.launch);
    nodeOf(cluster, from).unsent.delete(from.id);
  }
  const isRecast =
    from.resources !== to.resources ||
    from.execution !== to.execution ||
    from.lease !== to.lease ||
    from.renewal !== to.renewal;
  if (isRecast || !isPlain(from) || !isPlain(to))
    repost(cluster, askOf(cluster, from), nodeOf(cluster, from), from, to);
  if (from.lease !== to.lease || from.renewal !== to.renewal || from.sent !== to.sent) watchLease(cluster, to);
  // The rest of its gang, on other nodes, may have been warned only for its sake.
  if (
    from.notice !== undefined &&
    !isUnderWay(from) &&
    from.state !== to.state &&
    askOf(cluster, from).record.terms.gang
  )
    cluster.reviewsAll = true;
  cluster.containers.set(to.id, to);
  if (event === undefined) cluster.changes.containers.set(to.id, to);
  else emit(cluster, appOf(cluster, to), event, to);
  return to;
}

/** It is charged its size and nothing else, and is listed nowhere else, whatever its state. */
function isPlain({ notice, sent, withheld, promote, isPaused }: Container): boolean {
  return notice === undefined && sent === undefined && withheld === undefined && promote === undefined && !isPaused;
}

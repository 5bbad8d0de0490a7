/** A container's life: granted, launched, started, perhaps stopped, finished. */
import { MASTER_ASK } from "../../protocol/ids.ts";
import type { ContainerStatus } from "../../protocol/schemas/agent.ts";
import type { ContainerState, Outcome } from "../../protocol/schemas/containers.ts";
import { formatDuration } from "../../protocol/units.ts";
import { emit } from "./events.ts";
import { releaseLaunch, retainLaunch } from "./launches.ts";
import { charge, refund, repost } from "./ledger.ts";
import { refile } from "./line.ts";
import type { Container, Happening, Stop } from "./records.ts";
import { dropRerun, judgeIndex } from "./reruns.ts";
import { type Ask, appOf, askOf, type Cluster, type Node, nodeOf, present } from "./state.ts";
import { valueOn } from "./tallies.ts";

const NEXT_STATES: Record<ContainerState, readonly ContainerState[]> = {
  allocated: ["allocated", "running", "stopping", "finished"],
  running: ["running", "stopping", "finished"],
  stopping: ["stopping", "finished"],
  finished: [],
};

const ALLOCATED = { type: "container.allocated" } as const;
const STARTED = { type: "container.started" } as const;
const FINISHED = { type: "container.finished" } as const;

/** Gives the ask's next index a container on the node. The caller refiles the ask once it has granted all it will. */
export function grant(cluster: Cluster, ask: Ask, node: Node): Container {
  const { record, app } = ask;
  const rerun = ask.reruns?.due.values().next().value;
  if (rerun !== undefined) dropRerun(cluster, ask, rerun);
  const container: Container = {
    id: ++cluster.serials.container,
    app: app.record.id,
    ask: record.name,
    index: rerun?.index ?? record.nextIndex++,
    host: node.host,
    state: "allocated",
    resources: record.resources,
    version: 0,
    failures: rerun?.failures ?? 0,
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
export function settleSameValue(cluster: Cluster, ask: Ask, node: Node): void {
  const { record } = ask;
  const same = record.terms.placement?.same;
  if (same === undefined) return;
  record.sameValue = valueOn(node, same);
  if (ask.blocked !== undefined) cluster.settled.add(ask);
  cluster.changes.put("ask", record.id, record);
}

export function trackContainer(cluster: Cluster, ask: Ask, node: Node, container: Container): void {
  charge(cluster, ask, node, container);
  if (container.state === "stopping" || container.notice !== undefined) cluster.undelivered.add(node.record.id);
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
  queueLaunch(
    cluster,
    nodeOf(cluster, container),
    move(cluster, container, { ...container, launch: launchId, stopGraceMs }),
  );
}

/** Ends it at once if no machine has heard of it. Otherwise its room stays taken until the agent confirms the exit. */
export function stop(cluster: Cluster, container: Container, order: Stop): void {
  if (container.launch === undefined) {
    finish(cluster, container, order, cluster.now);
  } else if (container.state !== "stopping") {
    move(cluster, container, { ...container, state: "stopping", stop: order });
    cluster.undelivered.add(container.host.id);
  }
}

/** A change of terms, which its node is told of. */
export function amend(
  cluster: Cluster,
  container: Container,
  change: Partial<Container>,
  event?: Happening,
): Container {
  if (container.launch !== undefined) cluster.undelivered.add(container.host.id);
  return move(cluster, container, { ...container, ...change }, event);
}

/** Takes in what the agent says of a container. Hearing it again changes nothing. */
export function confirm(cluster: Cluster, container: Container, status: ContainerStatus): void {
  // A machine's clock may be wrong, but nothing happened before the grant or after now.
  const plausible = (at: number, earliest: number): number => Math.min(Math.max(at, earliest), cluster.now);
  let current = container;
  if (status.startedAt !== undefined && container.startedAt === undefined) {
    const state = container.state === "allocated" ? "running" : container.state;
    const startedAt = plausible(status.startedAt, container.allocatedAt);
    current = move(cluster, container, { ...container, state, startedAt, ports: status.ports }, STARTED);
  }
  if (status.outcome !== undefined) {
    const finishedAt = plausible(status.finishedAt ?? cluster.now, current.startedAt ?? current.allocatedAt);
    finish(cluster, current, status.outcome, finishedAt);
  }
}

export function finish(cluster: Cluster, container: Container, outcome: Outcome, finishedAt: number): void {
  const ask = askOf(cluster, container);
  const finished = move(cluster, container, { ...container, state: "finished", finishedAt, outcome }, FINISHED);
  refund(cluster, ask, nodeOf(cluster, container), finished);
  cluster.unstarted.delete(container.id);
  if (container.notice !== undefined) cluster.timers.delete(`notice ${container.id}`);
  if (container.ask !== MASTER_ASK) judgeIndex(cluster, ask, finished, outcome);
  refile(cluster, ask);
  cluster.justFinished.push(finished);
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
  if (from.notice !== undefined || to.notice !== undefined)
    repost(cluster, askOf(cluster, from), nodeOf(cluster, from), from, to);
  cluster.containers.set(to.id, to);
  if (event === undefined) cluster.changes.containers.set(to.id, to);
  else emit(cluster, appOf(cluster, to), event, to);
  return to;
}

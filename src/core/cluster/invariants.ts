/**
 * What must hold between any two steps, checked from scratch. Tests call this after every step. The invariants that
 * span time or machines, such as "nothing announced is lost", are checked by the tests that restart things.
 */
import { LIMITS } from "../../protocol/limits.ts";
import { add, equal, fits, NOTHING, type Resources } from "../../protocol/resources.ts";
import type { Usage } from "../../protocol/schemas/common.ts";
import { rerunsOf } from "./apps/reruns.ts";
import {
  type Account,
  COLUMNS,
  chargeOf,
  countsAsOpportunistic,
  EXECUTIONS,
  entriesOf,
  isUnderWay,
} from "./ledger/account.ts";
import { takeCensus } from "./ledger/places.ts";
import { withIdle } from "./ledger/room.ts";
import { roomToCome } from "./preemption/holds.ts";
import { isNeeded } from "./preemption/sparing.ts";
import type { Container } from "./records.ts";
import { limitOn } from "./scheduling/admission.ts";
import { isMasters, membersOf, waiting, wantedBy } from "./scheduling/bids.ts";
import { canHost } from "./scheduling/filters.ts";
import { placeGang } from "./scheduling/gangs.ts";
import { descendants, leavesOf } from "./scheduling/queue-tree.ts";
import {
  type App,
  type Ask,
  type Bid,
  type Cluster,
  containersOf,
  type Hold,
  isConcluded,
  type Node,
  nodeOf,
  type Queue,
} from "./state.ts";

type Violations = Generator<string, undefined>;

/** A sentence for each thing that is wrong. */
export function checkInvariants(cluster: Cluster): string[] {
  const containers = [...cluster.containers.values()];
  const byNode = Map.groupBy(containers, ({ host }) => host.id);
  const byApp = Map.groupBy(containers, ({ app }) => app);
  return [
    ...checkTotals(cluster, containers),
    ...cluster.nodes.values().flatMap((node) => checkNode(cluster, node, byNode.get(node.record.id) ?? [])),
    ...cluster.apps.values().flatMap((app) => checkApp(cluster, app, byApp.get(app.record.id) ?? [])),
    ...[cluster.root, ...descendants(cluster.root)].flatMap((queue) => [...checkQueue(cluster, queue)]),
    ...checkEvictions(cluster, containers),
    ...checkUpdates(cluster, containers),
    ...checkLaunches(cluster, containers),
  ];
}

function sum(amounts: Resources[]): Resources {
  return amounts.reduce((total, amount) => add(total, amount), NOTHING);
}

function* checkAccount(name: string, account: Account, containers: Container[], holds: Hold[]): Violations {
  const entries = [
    ...containers.map(entriesOf),
    ...holds.map(
      ({ bid, record }): Partial<Account> => ({
        held: record.resources,
        masters: isMasters(bid) ? record.resources : NOTHING,
      }),
    ),
  ];
  for (const column of COLUMNS)
    if (!equal(account[column], sum(entries.map((entry) => entry[column] ?? NOTHING))))
      yield `the ${column} total of ${name} is not the sum of its parts`;
}

function* checkHolder(name: string, holder: Node | App, containers: Container[], holds: Hold[]): Violations {
  yield* checkAccount(name, holder, containers, holds);
  if (holder.containers.size !== containers.length || containers.some(({ id }) => !holder.containers.has(id))) {
    yield `${name} lists other containers than it has`;
  }
}

function* checkQueue(cluster: Cluster, queue: Queue): Violations {
  const apps = leavesOf(queue).flatMap((leaf) => [...leaf.apps]);
  const containers = apps.flatMap((app) => containersOf(cluster, app));
  yield* checkAccount(
    `queue "${queue.path}"`,
    queue,
    containers,
    [...cluster.holds].filter(({ bid }) => bid.ask.app.queue.lineage.includes(queue)),
  );
  // A queue whose max was lowered may be over it, but not in anything that was granted since.
  for (const container of containers.filter(({ id }) => id > cluster.settings.configuredAfter)) {
    for (const execution of EXECUTIONS) {
      // A relocation has two containers for a moment, and the second is not held to the limit.
      const isOver = queue.max[execution].some(
        ({ of, amount }) => of(chargeOf(container)[execution] ?? NOTHING) > 0 && of(queue[execution]) > amount,
      );
      const isExcused =
        execution === "opportunistic" &&
        containers.some(({ replaces, sent }) => replaces !== undefined || sent !== undefined);
      if (isOver && !isExcused)
        yield `container ${container.id} takes queue "${queue.path}" past its ${execution} limit`;
    }
  }
}

function* checkEvictions(cluster: Cluster, containers: Container[]): Violations {
  for (const { record, node } of cluster.hasUnfinishedPass ? [] : cluster.holds) {
    if (!fits(record.resources, add(roomToCome(node), record.resources)))
      yield `hold ${record.id} waits for room that nobody will free`;
  }
  for (const container of containers.filter((candidate) => candidate.notice !== undefined && !isUnderWay(candidate))) {
    if (!cluster.hasUnfinishedPass && !isNeeded(cluster, container)) yield `container ${container.id} could be spared`;
    if (!cluster.timers.has(`notice ${container.id}`) && !cluster.dueNotices.has(container.id))
      yield `the notice of container ${container.id} never ends`;
  }
}

function* checkCensus(cluster: Cluster, name: string, holder: Cluster | Node): Violations {
  const { census } = holder;
  if (census === undefined) return;
  const fresh = takeCensus(cluster, holder);
  for (const execution of EXECUTIONS)
    if (cluster.root.children.keys().some((tenant) => census[execution].of(tenant) !== fresh[execution].of(tenant)))
      yield `${name} miscounts a tenant's containers`;
}

function* checkTotals(cluster: Cluster, containers: Container[]): Violations {
  yield* checkCensus(cluster, "the cluster", cluster);
  const nodes = Array.from(cluster.nodes.values(), ({ record }) => record);
  if (
    !equal(
      cluster.capacity,
      sum(nodes.filter(({ state, isDraining }) => state !== "lost" && !isDraining).map(({ capacity }) => capacity)),
    )
  ) {
    yield "the cluster's capacity is not the sum of its nodes";
  }
  for (const [state, count] of Object.entries(cluster.nodeCounts)) {
    if (count !== nodes.filter((node) => node.state === state).length) yield `the count of ${state} nodes is wrong`;
  }
  for (const { id, app, host, state, launch } of containers) {
    if (state === "finished") yield `container ${id} has finished but still holds room`;
    if (!cluster.apps.has(app) || !cluster.nodes.has(host.id)) yield `container ${id} has lost its application or node`;
    if ((launch === undefined) !== cluster.unstarted.has(id)) yield `container ${id} has the wrong start timeout`;
  }
}

function* checkNode(cluster: Cluster, node: Node, containers: Container[]): Violations {
  const { id, name, state, capacity, tenants, resizedAfter } = node.record;
  yield* checkHolder(`node ${name}`, node, containers, [...node.holds]);
  if (state === "lost" && containers.length > 0) yield `node ${name} is lost but has containers`;
  if (state === "unreachable" && !node.suspect && !cluster.timers.has(`node ${id}`))
    yield `node ${name} can never be lost`;
  if (node.opportunisticCount !== containers.filter(countsAsOpportunistic).length) yield `node ${name} miscounts`;
  yield* checkCensus(cluster, `node ${name}`, node);
  if (containers.length > 2 * LIMITS.containersPerNode) yield `node ${name} has too many containers`;
  const idle = containers.reduce<Usage>(
    (total, container) => withIdle({ ...node, idle: total }, container, 1),
    NOTHING,
  );
  if (idle.cpuMillis !== node.idle.cpuMillis || idle.memoryMiB !== node.idle.memoryMiB)
    yield `what is idle on node ${name} is not the sum of its parts`;
  // A node that shrank may be over-full, but not in anything that was granted since.
  const room = add(capacity, node.guaranteed, -1);
  for (const container of containers) {
    const { id: granted, app } = container;
    const { guaranteed: resources = NOTHING } = chargeOf(container);
    if (granted > resizedAfter && !fits(resources, add(room, resources)))
      yield `container ${granted} overfills node ${name}`;
    if (
      typeof container.lease === "object" &&
      container.stop === undefined &&
      node.leaseAt > container.lease.endsAt &&
      !(container.renewal ?? container.sent)
    ) {
      yield `the lease of container ${granted} never ends`;
    }
    const tenant = cluster.apps.get(app)?.record.tenant ?? "";
    if (tenants !== "*" && !tenants.includes(tenant))
      yield `node ${name} does not serve the tenant of container ${granted}`;
  }
}

function* checkApp(cluster: Cluster, app: App, containers: Container[]): Violations {
  const { id, kind } = app.record;
  yield* checkHolder(
    `application ${id}`,
    app,
    containers,
    [...cluster.holds].filter(({ bid }) => bid.ask.app === app),
  );
  if (isConcluded(app) && containers.length === 0) yield `application ${id} is over but still in memory`;
  if (kind === "job" && !isConcluded(app) && app.openAsks.size === 0)
    yield `job ${id} has nothing left but is not over`;
  const byAsk = Map.groupBy(containers, ({ ask }) => ask);
  for (const ask of app.asks.values()) yield* checkAsk(cluster, ask, byAsk.get(ask.record.name) ?? []);
}

function* checkAsk(cluster: Cluster, ask: Ask, containers: Container[]): Violations {
  const name = `ask ${ask.app.record.id}/${ask.record.name}`;
  const indexes = [...containers.filter(({ replaces }) => replaces === undefined), ...rerunsOf(ask)].map(
    ({ index }) => index,
  );
  if (ask.live !== containers.length) yield `${name} miscounts its containers`;
  if (new Set(indexes).size !== indexes.length) yield `an index of ${name} runs, or is owed a run, twice`;
  if (indexes.some((index) => index >= ask.record.nextIndex)) yield `${name} will hand out an index again`;
  const { nextIndex, succeeded, failed } = ask.record;
  const isJudged = ask.app.record.kind === "job" && !isConcluded(ask.app) && ask.record.gang?.collapse === undefined;
  if (isJudged && indexes.length + succeeded + failed !== nextIndex)
    yield `an index of ${name} is neither live, owed nor judged`;
  if (ask.record.terms.gang && containers.length > 0 && rerunsOf(ask).length > 0)
    yield `gang ${name} was granted in part`;
  if (ask.app.openAsks.has(ask) !== (ask.live > 0 || waiting(ask) > 0)) yield `${name} is wrongly open or closed`;
  for (const bid of [...ask.bids, ...(ask.promotions?.values() ?? [])]) yield* checkBid(cluster, name, bid);
}

function* checkBid(cluster: Cluster, name: string, bid: Bid): Violations {
  if (cluster.hasUnfinishedPass || wantedBy(bid) === 0 || limitOn(cluster, bid) !== undefined) return;
  if (
    membersOf(bid) > 1
      ? placeGang(cluster, bid) !== undefined
      : cluster.nodes.values().some((node) => canHost(cluster, node, bid))
  )
    yield `${name} waits although it fits`;
}

function* checkUpdates(cluster: Cluster, containers: Container[]): Violations {
  for (const [id, bid] of cluster.updateBids) yield* checkBid(cluster, `the update of container ${id}`, bid);
  for (const container of containers) {
    const { id, waiting: update, sent, withheld, state } = container;
    const partner = cluster.containers.get(container.replaces ?? container.replacedBy ?? id);
    if (partner !== container && (partner?.replaces ?? partner?.replacedBy) !== id)
      yield `container ${id} has lost its partner in a relocation`;
    if (container.isPaused && state === "running" && (update ?? sent) === undefined)
      yield `container ${id} will never be resumed`;
    if (cluster.updateBids.has(id) !== (update !== undefined && sent === undefined))
      yield `the update of container ${id} has no place in line`;
    if (state === "stopping" && (update !== undefined || (sent !== undefined && !sent.isDropped)))
      yield `container ${id} is ending with an update pending`;
    if (withheld !== undefined && nodeOf(cluster, container).opportunistic === NOTHING && !cluster.hasUnfinishedPass) {
      yield `container ${id} waits for nobody to leave`;
    }
  }
}

function* checkLaunches(cluster: Cluster, containers: Container[]): Violations {
  const asks = cluster.apps.values().flatMap((app) => app.asks.values().map(({ record }) => record));
  const users = [...asks, ...containers.filter(({ state }) => state === "allocated")];
  const uses = Map.groupBy(users, ({ launch }) => launch);
  uses.delete(undefined);
  const agree = cluster.launchUses.entries().every(([id, count]) => uses.get(id)?.length === count);
  if (!agree || uses.size !== cluster.launchUses.size) yield "a launch is kept too long, or dropped too soon";
}

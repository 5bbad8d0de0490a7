/** A node's life: enrolled, ready, unreachable, lost, removed. */
import { LIMITS } from "../../../protocol/limits.ts";
import { type Refusal, refuse } from "../../../protocol/problems.ts";
import { add, equal, NOTHING, type Resources, withDimensions } from "../../../protocol/resources.ts";
import type { Enrolment, Machine, Tenants } from "../../../protocol/schemas/nodes.ts";
import { finish } from "../apps/containers.ts";
import { emit } from "../events.ts";
import { EMPTY_ACCOUNT } from "../ledger/account.ts";
import { onForecast, policyFor } from "../ledger/lending.ts";
import { nodeStateOf } from "../ledger/room.ts";
import { dropHold } from "../preemption/holds.ts";
import type { NodeRecord, Reachability } from "../records.ts";
import { joinPools, leavePools, unblock, unblockAsk } from "../scheduling/pools.ts";
import { checkTenants } from "../scheduling/queue-tree.ts";
import { appOf, askOf, type Cluster, containersOf, eachContainerOf, type Node } from "../state.ts";
import { toleratedUntil } from "./silence.ts";

const CAUTION_MS = 3_600_000;

/** `id` must never have been used. The caller's token is for the tenants `allowed`. `key` makes a repeat give the same node. */
export function enrol(
  cluster: Cluster,
  id: string,
  enrolment: Enrolment,
  allowed: Tenants,
  key?: string,
): Node | Refusal {
  const { name, transient = false, tenants = allowed } = enrolment;
  if (!covers(allowed, tenants)) {
    return refuse(
      "forbidden",
      `tenants: this token enrols machines for ${[allowed].flat().join(", ")} only`,
      "tenants",
    );
  }
  const unknown = enrolment.tenants && checkTenants(cluster.root, enrolment.tenants);
  if (unknown !== undefined) return unknown;
  const namesake = cluster.nodesByName.get(name);
  if (key !== undefined && namesake?.record.key === key) return namesake;
  if (namesake !== undefined && !["lost", "drained"].includes(nodeStateOf(namesake))) {
    return refuse(
      "name-in-use",
      `node "${name}" is ${nodeStateOf(namesake)}; choose another name, or remove that node first`,
      "name",
    );
  }
  if (namesake !== undefined && !covers(allowed, namesake.record.tenants)) {
    return refuse("name-in-use", `node "${name}" serves other tenants; choose another name`, "name");
  }
  if (namesake !== undefined) removeNode(cluster, namesake);
  if (cluster.nodes.size >= LIMITS.nodes) {
    return refuse(
      "limit-reached",
      `the cluster has ${LIMITS.nodes} nodes; remove the lost ones, or start another cluster`,
    );
  }
  const node = trackNode(cluster, {
    id,
    serial: ++cluster.serials.node,
    name,
    tenants,
    transient,
    enrolledAt: cluster.now,
    key,
    ...machineFields(name, enrolment),
    state: "unreachable",
    stateSince: cluster.now,
    isDraining: false,
    resizedAfter: 0,
    epoch: 0,
    hasStrays: false,
  });
  cluster.changes.put("node", id, node.record);
  watchNode(cluster, node);
  return node;
}

function covers(allowed: Tenants, tenants: Tenants): boolean {
  return allowed === "*" || (tenants !== "*" && tenants.every((tenant) => allowed.includes(tenant)));
}

/** A node that drained itself for its end takes work again if its machine comes back with another. */
export function describeMachine(cluster: Cluster, node: Node, machine: Machine): void {
  const { name, resized, emptyBy, endsAt } = node.record;
  changeNode(cluster, node, machineFields(name, machine, resized));
  if (endsAt !== undefined && emptyBy === endsAt && (machine.endsAt ?? Infinity) > endsAt)
    setDraining(cluster, node, false, undefined);
}

/** What an operator has `resized` stands, whatever the machine says when it comes back. */
function machineFields(
  name: string,
  { address = name, capacity, labels = {}, endsAt, fault }: Machine,
  resized?: Partial<Resources>,
): Pick<NodeRecord, "address" | "capacity" | "machineCapacity" | "labels" | "endsAt" | "fault"> {
  const machineCapacity = withDimensions(NOTHING, capacity);
  return { address, capacity: withDimensions(machineCapacity, resized), machineCapacity, labels, endsAt, fault };
}

export function trackNode(cluster: Cluster, record: NodeRecord): Node {
  const { id, name, address } = record;
  const node: Node = {
    ...EMPTY_ACCOUNT,
    record,
    host: { id, name, address },
    holds: new Set(),
    opportunisticCount: 0,
    census: undefined,
    foreverCount: 0,
    leaseAt: Infinity,
    timeline: undefined,
    booking: undefined,
    policy: policyFor(cluster, name),
    forecast: undefined,
    idle: NOTHING,
    containers: new Set(),
    unsent: new Set(),
    pools: [],
    suspect: false,
  };
  cluster.nodes.set(id, node);
  cluster.nodesByName.set(name, node);
  count(cluster, node, 1);
  joinPools(cluster, node);
  // What it was last sent may not have arrived, and its containers do not show that.
  const isShunned = record.state === "ready" && (record.hasStrays || record.fault !== undefined);
  if (isShunned || (record.sparedUntil ?? 0) > cluster.now) cluster.undelivered.add(id);
  return node;
}

/** The one way in which a node's record changes, so that the totals and the pools follow. */
export function changeNode(cluster: Cluster, node: Node, change: Partial<NodeRecord>): void {
  const { record } = node;
  count(cluster, node, -1);
  leavePools(cluster, node);
  if (change.capacity !== undefined && !equal(change.capacity, record.capacity)) {
    record.resizedAfter = cluster.serials.container;
    cluster.undelivered.add(record.id);
  }
  const isRelabelled = change.labels !== undefined && JSON.stringify(change.labels) !== JSON.stringify(record.labels);
  if (isRelabelled) forgetTallies(cluster, node);
  const { hasStrays, fault } = record;
  Object.assign(record, change);
  if (record.hasStrays !== hasStrays || record.fault !== fault) cluster.undelivered.add(record.id);
  node.timeline = undefined;
  cluster.areBookingsStale = true;
  cluster.reviews.add(node);
  watchEnd(cluster, node);
  if (record.address !== node.host.address) node.host = { ...node.host, address: record.address };
  count(cluster, node, 1);
  joinPools(cluster, node);
  cluster.changes.put("node", record.id, record);
}

/** Tallies by label are counted again when they are next needed. */
function forgetTallies(cluster: Cluster, node: Node): void {
  for (const hold of node.holds) dropHold(cluster, hold);
  for (const bid of cluster.settled) unblock(cluster, bid);
  for (const container of containersOf(cluster, node)) {
    const ask = askOf(cluster, container);
    ask.tallies = undefined;
    unblockAsk(cluster, ask);
  }
}

export function setNodeState(cluster: Cluster, node: Node, state: Reachability): void {
  if (node.record.state === state) return;
  changeNode(cluster, node, { state, stateSince: cluster.now });
  if (state !== "ready") onForecast(cluster, node, null);
  watchNode(cluster, node);
  announceState(cluster, node);
}

export function setDraining(cluster: Cluster, node: Node, isDraining: boolean, emptyBy: number | undefined): void {
  const isNews = isDraining !== node.record.isDraining;
  changeNode(cluster, node, { isDraining, emptyBy });
  if (isNews) announceState(cluster, node);
}

function announceState(cluster: Cluster, node: Node): void {
  const apps = new Set(containersOf(cluster, node).map((container) => appOf(cluster, container)));
  for (const app of apps)
    emit(cluster, app, { type: "node.changed", node: node.record.name, state: nodeStateOf(node) });
}

/** A node with an end drains itself in time for its work to get the usual notice, though not before half of its life is over. */
function watchEnd(cluster: Cluster, node: Node): void {
  const { id, endsAt, enrolledAt, emptyBy = Infinity } = node.record;
  cluster.timers.delete(`end ${id}`);
  if (endsAt === undefined || emptyBy <= endsAt) return;
  const drainAt = endsAt - Math.min(cluster.config.policy.preemptionGrace, (endsAt - enrolledAt) / 2);
  cluster.timers.set(`end ${id}`, Math.max(Math.floor(drainAt), cluster.now), () =>
    setDraining(cluster, node, true, endsAt),
  );
}

/** Otherwise the work that was killed would be granted the same memory at once, and killed again. */
export function onPressure(cluster: Cluster, node: Node): void {
  changeNode(cluster, node, { cautiousUntil: cluster.now + CAUTION_MS });
  watchCaution(cluster, node);
}

function watchCaution(cluster: Cluster, node: Node): void {
  const { id, cautiousUntil } = node.record;
  if (cautiousUntil !== undefined)
    cluster.timers.set(`caution ${id}`, cautiousUntil, () => changeNode(cluster, node, { cautiousUntil: undefined }));
}

export function loseNode(cluster: Cluster, node: Node, message: string): void {
  setNodeState(cluster, node, "lost");
  for (const hold of node.holds) dropHold(cluster, hold);
  // An ask that had settled on this node, or on its label, may now be free to settle elsewhere.
  for (const bid of cluster.settled) unblock(cluster, bid);
  for (const container of eachContainerOf(cluster, node)) {
    // One that was being stopped on purpose keeps that reason: a released index must not be run again.
    finish(cluster, container, container.stop ?? { reason: "node-lost", message }, cluster.now);
  }
}

export function removeNode(cluster: Cluster, node: Node): void {
  const { id, name } = node.record;
  loseNode(cluster, node, `node ${name} was removed`);
  count(cluster, node, -1);
  leavePools(cluster, node);
  cluster.timers.delete(`end ${id}`);
  cluster.timers.delete(`caution ${id}`);
  cluster.reviews.delete(node);
  cluster.nodes.delete(id);
  cluster.nodesByName.delete(name);
  cluster.changes.put("node", id, null);
  cluster.changes.put("departure", id, { node: id });
  cluster.departures.add(id);
  cluster.undelivered.add(id);
}

/** Sets the timer of an unreachable node. When it is overdue, a delivery asks its object once more. */
export function watchNode(cluster: Cluster, node: Node): void {
  const { id, state, stateSince } = node.record;
  const { lostAfter } = cluster.config.policy;
  const check = (): void => {
    const until = toleratedUntil(cluster, stateSince, lostAfter);
    node.suspect = until <= cluster.now;
    if (node.suspect) cluster.undelivered.add(id);
    else cluster.timers.set(`node ${id}`, until, check);
  };
  node.suspect = false;
  watchEnd(cluster, node);
  watchCaution(cluster, node);
  if (state === "unreachable") cluster.timers.set(`node ${id}`, toleratedUntil(cluster, stateSince, lostAfter), check);
  else cluster.timers.delete(`node ${id}`);
}

function count(cluster: Cluster, { record }: Node, sign: 1 | -1): void {
  cluster.nodeCounts[record.state] += sign;
  if (record.state === "ready" && record.isDraining) cluster.drainingCount += sign;
  if (record.state !== "lost" && !record.isDraining) cluster.capacity = add(cluster.capacity, record.capacity, sign);
}

/** Changing a node's capacity, and draining it. With a deadline, the cheapest work goes so that it fits by then. */
import { shortfallOf } from "../../../protocol/dimensions.ts";
import { appId, containerId } from "../../../protocol/ids.ts";
import { type Refusal, refuse } from "../../../protocol/problems.ts";
import {
  add,
  fits,
  isNothing,
  NOTHING,
  type Resources,
  subtract,
  withDimensions,
} from "../../../protocol/resources.ts";
import type { ShrinkPlan } from "../../../protocol/schemas/shrink.ts";
import { planEviction } from "../../eviction/planner.ts";
import { endsBy } from "../leases/terms.ts";
import { chargeOf, isUnderWay, reliefOf } from "../ledger/account.ts";
import { overflowOn } from "../ledger/room.ts";
import { chooseBorrowers } from "../preemption/displacement.ts";
import { giveNotice, reliefBy, spare } from "../preemption/notices.ts";
import {
  affectedBy,
  GangFindings,
  isNotAmong,
  type Priced,
  possibleActions,
  price,
  takesGang,
} from "../preemption/victims.ts";
import type { Container, NodeRecord } from "../records.ts";
import { type Cluster, containersOf, eachContainerOf, type Node, present } from "../state.ts";
import { nodeView } from "../views.ts";
import { changeNode, setDraining } from "./nodes.ts";

export type NodeChange = Pick<NodeRecord, "capacity" | "resized"> | Pick<NodeRecord, "isDraining">;

type Step = Pick<Priced, "container" | "action">;
type ShrinkReason = "node-shrunk" | "drained";
type Test = (container: Container) => boolean;

export function resizing({ record }: Node, given: Partial<Resources>): NodeChange | Refusal {
  const resized = { ...record.resized, ...given, extra: { ...record.resized?.extra, ...given.extra } };
  const capacity = withDimensions(record.machineCapacity, resized);
  const { gpus } = record.machineCapacity;
  if (capacity.gpus <= gpus) return { capacity, resized };
  return refuse("invalid-request", `resources.gpus: GPUs are devices, and the machine has ${gpus}`, "resources.gpus");
}

/** The change applies at once. Its deadline, or that it has none, replaces that of an earlier change of its kind. */
export function applyChange(
  cluster: Cluster,
  node: Node,
  change: NodeChange,
  deadlineAt: number | undefined,
): ShrinkPlan {
  const { steps, plan } = planChange(cluster, node, change, deadlineAt);
  const { capacity, resized, fitBy, isDraining, emptyBy } = recordAfter(node, change, deadlineAt);
  const isCalledOff = calledOffBy(node, change, deadlineAt);
  for (const container of eachContainerOf(cluster, node)) if (isCalledOff(container)) spare(cluster, container);
  changeNode(cluster, node, { capacity, resized, fitBy });
  setDraining(cluster, node, isDraining, emptyBy);
  // Whether the notice that a victim has already will do is for `meetDeadline` to say.
  warn(cluster, node, reasonFor(change), steps, ({ notice }) => notice === undefined);
  return { ...plan, dryRun: false };
}

export function previewChange(
  cluster: Cluster,
  node: Node,
  change: NodeChange,
  deadlineAt: number | undefined,
): ShrinkPlan {
  return planChange(cluster, node, change, deadlineAt).plan;
}

function planChange(
  cluster: Cluster,
  node: Node,
  change: NodeChange,
  deadlineAt: number | undefined,
): { steps: Step[]; plan: ShrinkPlan } {
  const changed = { ...node, record: recordAfter(node, change, deadlineAt) };
  const reason = reasonFor(change);
  // The plan shows all that the deadline costs, also where an earlier plan has named the same victims.
  const stands = (container: Container): boolean => container.notice?.reason !== reason || isUnderWay(container);
  const steps = (reason === "drained" ? stepsToEmpty : stepsToFit)(cluster, changed, stands);
  const actions = withGangs(cluster, steps).map(({ container, action }) => {
    const { id, app, resources, startedAt = Infinity, stop } = container;
    const ranMs = action === "stop" && stop === undefined ? Math.max((deadlineAt ?? 0) - startedAt, 0) : 0;
    const lostCpuSeconds = Math.round((resources.cpuMillis * ranMs) / 1e6);
    return { container: containerId(id), app: appId(app), action, resources, lostCpuSeconds };
  });
  const lostCpuSeconds = actions.reduce((sum, action) => sum + action.lostCpuSeconds, 0);
  return { steps, plan: { node: nodeView(changed), dryRun: true, deadlineAt, actions, lostCpuSeconds } };
}

function withGangs(cluster: Cluster, steps: Step[]): Step[] {
  const all = new Map<number, Step>();
  for (const { container: named, action } of steps) {
    if (takesGang(all.get(named.id)?.action)) continue;
    for (const container of affectedBy(cluster, named, action)) all.set(container.id, { container, action });
  }
  return [...all.values()];
}

/** To be called whenever the node is reviewed. It names more victims if those named no longer free enough. */
export function meetDeadline(cluster: Cluster, node: Node): void {
  const { record } = node;
  if (record.fitBy !== undefined && fits(node.guaranteed, record.capacity) && isNothing(overflowOn(node)))
    changeNode(cluster, node, { fitBy: undefined });
  const isAsPlanned = (current: Container, planned: Container): boolean => current.notice === planned.notice;
  if (record.fitBy !== undefined) warn(cluster, node, "node-shrunk", stepsToFit(cluster, node), isAsPlanned);
  if (record.emptyBy !== undefined) warn(cluster, node, "drained", stepsToEmpty(cluster, node), isAsPlanned);
}

/** Each victim is looked at again in its turn, as it may just have been warned with another of its gang. */
function warn(
  cluster: Cluster,
  node: Node,
  reason: ShrinkReason,
  steps: Step[],
  needsNotice: (current: Container, planned: Container) => boolean,
): void {
  const { name, capacity, fitBy, emptyBy } = node.record;
  const [room, by = 0, done] = reason === "drained" ? [NOTHING, emptyBy, "drained"] : [capacity, fitBy, "shrunk"];
  const shortfall = shortfallOf(add(node.guaranteed, node.opportunistic), ({ of }) => of(room));
  const warning = { reason, message: `node ${name} was ${done}`, deadlineAt: Math.max(by, cluster.now) };
  for (const step of steps) {
    if (needsNotice(present(cluster.containers.get(step.container.id)), step.container))
      giveNotice(cluster, step, shortfall, warning);
  }
}

/** What those with a notice give up of the machine itself. One that is demoted stays on it. */
export function vacatedBy(containers: readonly Container[]): Resources {
  return containers.reduce((sum, container) => {
    const { action = "demote" } = container.notice ?? {};
    return action === "demote" ? sum : add(sum, reliefOf(container, action, "guaranteed"));
  }, NOTHING);
}

/** What has to happen besides the notices that `stand`, and that are due in time. */
function stepsToEmpty(cluster: Cluster, node: Node, stands: Test = () => true): Step[] {
  if (node.record.emptyBy === undefined) return [];
  const deadlineAt = Math.max(node.record.emptyBy, cluster.now);
  const isSeenTo = (container: Container): boolean => {
    const { notice } = container;
    if (notice === undefined || notice.deadlineAt > deadlineAt || !stands(container)) return false;
    // One that an earlier shrink pauses or demotes is named again once that is done.
    return notice.action === "stop" || notice.action === "wait" || notice.reason === "node-shrunk";
  };
  return containersOf(cluster, node)
    .filter((container) => !isSeenTo(container))
    .map((container) => ({ container, action: endsBy(container, deadlineAt) ? "wait" : "stop" }));
}

/** Likewise. A drain that is due no later leaves nothing to do. */
function stepsToFit(cluster: Cluster, node: Node, stands: Test = () => true): Step[] {
  const { capacity, fitBy = Infinity, emptyBy = Infinity } = node.record;
  const deadlineAt = Math.max(fitBy, cluster.now);
  if (emptyBy <= deadlineAt) return [];
  const { leaving = [], staying = [] } = Object.groupBy(containersOf(cluster, node), (container) =>
    (container.notice?.deadlineAt ?? Infinity) <= deadlineAt && stands(container) ? "leaving" : "staying",
  );
  const freed = reliefBy(leaving, "guaranteed");
  const shortfall = shortfallOf(subtract(node.guaranteed, freed), ({ of }) => of(capacity));
  const holders = isNothing(shortfall)
    ? []
    : staying.filter((container) => chargeOf(container).guaranteed !== undefined);
  const gangs = new GangFindings();
  const options = price(
    cluster,
    holders,
    (container) => possibleActions(cluster, container, NOTHING, deadlineAt, gangs, node),
    deadlineAt,
  );
  const victims = planEviction<Priced>(shortfall, options, isNotAmong) ?? [];
  const vacated = victims.reduce(
    (sum, { action, frees }) => (action === "demote" ? sum : add(sum, frees)),
    vacatedBy(leaving),
  );
  return [
    ...chooseBorrowers(cluster, node, subtract(NOTHING, vacated), leaving, node.opportunistic, deadlineAt),
    ...victims,
  ];
}

function recordAfter({ record }: Node, change: NodeChange, deadlineAt: number | undefined): NodeRecord {
  return { ...record, ...change, ["isDraining" in change ? "emptyBy" : "fitBy"]: deadlineAt };
}

function reasonFor(change: NodeChange): ShrinkReason {
  return "isDraining" in change ? "drained" : "node-shrunk";
}

/** The notices of the deadline that is being replaced. A gang's may be for another node's. */
function calledOffBy({ record }: Node, change: NodeChange, deadlineAt: number | undefined): Test {
  const reason = reasonFor(change);
  const before = reason === "drained" ? record.emptyBy : record.fitBy;
  return (container) =>
    before !== deadlineAt &&
    container.notice?.reason === reason &&
    container.notice.deadlineAt >= (before ?? Infinity) &&
    !isUnderWay(container);
}

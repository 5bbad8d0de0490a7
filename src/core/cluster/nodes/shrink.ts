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
import { giveNotice, spare } from "../preemption/notices.ts";
import { isNotAmong, type Priced, possibleActions, price } from "../preemption/victims.ts";
import type { Container, NodeRecord } from "../records.ts";
import { type Cluster, containersOf, eachContainerOf, type Node } from "../state.ts";
import { nodeView } from "../views.ts";
import { changeNode, setDraining } from "./nodes.ts";

export type NodeChange = Pick<NodeRecord, "capacity" | "resized"> | Pick<NodeRecord, "isDraining">;

type Step = Pick<Priced, "container" | "action">;

export function resizing({ record }: Node, given: Partial<Resources>): NodeChange | Refusal {
  const resized = { ...record.resized, ...given, extra: { ...record.resized?.extra, ...given.extra } };
  const capacity = withDimensions(record.machineCapacity, resized);
  const { gpus } = record.machineCapacity;
  if (capacity.gpus <= gpus) return { capacity, resized };
  return refuse("invalid-request", `resources.gpus: GPUs are devices, and the machine has ${gpus}`, "resources.gpus");
}

/** The change applies at once. Its deadline, or that it has none, replaces that of any earlier one. */
export function applyChange(
  cluster: Cluster,
  node: Node,
  change: NodeChange,
  deadlineAt: number | undefined,
): ShrinkPlan {
  const plan = previewChange(cluster, node, change, deadlineAt);
  const after = recordAfter(node, change, deadlineAt);
  if (after.deadlineAt !== node.record.deadlineAt || after.isDraining !== node.record.isDraining) {
    for (const container of eachContainerOf(cluster, node))
      if (isForShrink(container) && !isUnderWay(container)) spare(cluster, container);
  }
  changeNode(cluster, node, { capacity: after.capacity, resized: after.resized });
  setDraining(cluster, node, after.isDraining, after.deadlineAt);
  return { ...plan, dryRun: false };
}

export function previewChange(
  cluster: Cluster,
  node: Node,
  change: NodeChange,
  deadlineAt: number | undefined,
): ShrinkPlan {
  const changed = { ...node, record: recordAfter(node, change, deadlineAt) };
  const actions = stepsFor(cluster, changed, (container) => !isForShrink(container) || isUnderWay(container)).map(
    ({ container, action }) => {
      const { id, app, resources, startedAt = Infinity, stop } = container;
      const ranMs =
        action === "stop" && stop === undefined ? Math.max((changed.record.deadlineAt ?? 0) - startedAt, 0) : 0;
      return {
        container: containerId(id),
        app: appId(app),
        action,
        resources,
        lostCpuSeconds: Math.round((resources.cpuMillis * ranMs) / 1e6),
      };
    },
  );
  const lostCpuSeconds = actions.reduce((sum, action) => sum + action.lostCpuSeconds, 0);
  return { node: nodeView(changed), dryRun: true, deadlineAt: changed.record.deadlineAt, actions, lostCpuSeconds };
}

/** To be called whenever the node is reviewed. It names more victims if those named no longer free enough. */
export function meetDeadline(cluster: Cluster, node: Node): void {
  const { name, deadlineAt, isDraining, capacity } = node.record;
  if (deadlineAt === undefined) return;
  if (!isDraining && fits(node.guaranteed, capacity) && isNothing(overflowOn(node))) {
    changeNode(cluster, node, { deadlineAt: undefined });
    return;
  }
  const shortfall = shortfallOf(add(node.guaranteed, node.opportunistic), ({ of }) => (isDraining ? 0 : of(capacity)));
  const why = isDraining
    ? ({ reason: "drained", message: `node ${name} was drained` } as const)
    : ({ reason: "node-shrunk", message: `node ${name} was shrunk` } as const);
  for (const step of stepsFor(cluster, node, () => true))
    giveNotice(cluster, step, shortfall, { ...why, deadlineAt: Math.max(deadlineAt, cluster.now) });
}

/** What those with a notice give up of the machine itself. One that is demoted stays on it. */
export function vacatedBy(containers: readonly Container[]): Resources {
  return containers.reduce((sum, container) => {
    const { action = "demote" } = container.notice ?? {};
    return action === "demote" ? sum : add(sum, reliefOf(container, action, "guaranteed"));
  }, NOTHING);
}

/** What has to happen besides the notices that `stand`, and that are due in time. */
function stepsFor(cluster: Cluster, node: Node, stands: (container: Container) => boolean): Step[] {
  const { capacity, isDraining } = node.record;
  if (node.record.deadlineAt === undefined) return [];
  const deadlineAt = Math.max(node.record.deadlineAt, cluster.now);
  const isLeaving = (container: Container): boolean => {
    const { notice } = container;
    const isWhole = notice?.action === "stop" || notice?.action === "wait";
    return notice !== undefined && notice.deadlineAt <= deadlineAt && stands(container) && (isWhole || !isDraining);
  };
  const { leaving = [], staying = [] } = Object.groupBy(containersOf(cluster, node), (container) =>
    isLeaving(container) ? "leaving" : "staying",
  );
  if (isDraining)
    return staying.map((container) => ({ container, action: endsBy(container, deadlineAt) ? "wait" : "stop" }));

  const freed = leaving.reduce(
    (sum, container) => add(sum, reliefOf(container, container.notice?.action ?? "stop", "guaranteed")),
    NOTHING,
  );
  const shortfall = shortfallOf(subtract(node.guaranteed, freed), ({ of }) => of(capacity));
  const holders = staying.filter((container) => chargeOf(container).guaranteed !== undefined);
  const options = price(
    cluster,
    holders,
    (container) => possibleActions(cluster, container, NOTHING, deadlineAt, node),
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
  // A change of capacity does not call off the deadline of a drain.
  const isDrainKept = record.isDraining && !("isDraining" in change);
  return { ...record, ...change, deadlineAt: isDrainKept ? record.deadlineAt : deadlineAt };
}

function isForShrink({ notice }: Container): boolean {
  return notice !== undefined && notice.reason !== "preempted";
}

/** Nodes, and plans to shrink them, as tables and fields. */
import type { Node, ShrinkPlan } from "../../client/index.ts";
import {
  ago,
  describeCost,
  describeIfAny,
  describeLoss,
  describeTarget,
  describeUsage,
  due,
} from "../../client/wording/index.ts";
import { formatCpu, formatMemory, formatResources } from "../../protocol/units.ts";
import { historyFields } from "./sparkline.ts";
import { fields, stateCell, table } from "./table.ts";
import type { Block, Layout } from "./text.ts";

export function nodeTable(nodes: Node[]): Layout {
  return table(
    nodes,
    {
      NAME: (node) => node.name,
      STATE: (node) => stateCell(node.state),
      ...(nodes.some(describeDeadline) && { DEADLINE: describeDeadline }),
      ...(nodes.some(({ endsAt }) => endsAt) && { ENDS: (node) => due(node.endsAt) }),
      CPU: ({ guaranteed, capacity }) => `${formatCpu(guaranteed.cpuMillis)}/${formatCpu(capacity.cpuMillis)}`,
      MEMORY: ({ guaranteed, capacity }) => `${formatMemory(guaranteed.memoryMiB)}/${formatMemory(capacity.memoryMiB)}`,
      GPUS: ({ guaranteed, capacity }) => `${guaranteed.gpus}/${capacity.gpus}`,
      OPPORTUNISTIC: (node) => describeIfAny(node.opportunistic),
      PREDICTED: (node) => describeUsage(node.predicted),
      LENDABLE: (node) => describeIfAny(node.lendable),
      CONTAINERS: (node) => node.containers,
      ADDRESS: (node) => node.address,
      ...(nodes.some(({ fault }) => fault) && { FAULT: (node) => node.fault }),
    },
    {
      amounts: ["CPU", "MEMORY", "GPUS"],
      loose: ["FAULT"],
      optional: ["ADDRESS", "LENDABLE", "PREDICTED", "OPPORTUNISTIC", "GPUS", "ENDS"],
    },
  );
}

export function describeNode(node: Node): Layout {
  return fields({
    Name: node.name,
    State: node.transient ? `${node.state} (transient)` : stateCell(node.state),
    Fault: node.fault,
    Deadline: describeDeadline(node),
    Ends: due(node.endsAt),
    Address: node.address,
    Tenants: String(node.tenants),
    Labels: Object.entries(node.labels)
      .map((label) => label.join("="))
      .join(" "),
    Capacity: formatResources(node.capacity),
    Guaranteed: describeIfAny(node.guaranteed) ?? "none",
    Opportunistic: describeIfAny(node.opportunistic) ?? "none",
    Usage: describeUsage(node.usage),
    Predicted: describeUsage(node.predicted) ?? "unknown, so it lends only what nobody holds",
    Lendable: describeIfAny(node.lendable) ?? "none",
    ...historyFields(node.history),
    Containers: node.containers,
    Enrolled: ago(node.enrolledAt),
    Heard: ago(node.heardAt),
  });
}

/** A node that is empty ahead of its deadline has nothing left to do by then. */
function describeDeadline({ state, deadlineAt }: Node): string | undefined {
  return state === "drained" ? undefined : due(deadlineAt);
}

export function describePlan(plan: ShrinkPlan): Block[] {
  const actions = table(
    plan.actions,
    {
      CONTAINER: ({ container }) => container,
      APP: ({ app }) => app,
      ACTION: ({ action }) => action,
      SIZE: ({ resources }) => formatResources(resources),
      "CPU TIME LOST": ({ lostCpuSeconds }) => describeLoss(lostCpuSeconds),
    },
    { amounts: ["CPU TIME LOST"] },
  );
  return [
    describeTarget(plan),
    plan.actions.length > 0 ? actions : undefined,
    describeCost(plan),
    plan.dryRun ? "Nothing was changed." : undefined,
  ].filter((block) => block !== undefined);
}

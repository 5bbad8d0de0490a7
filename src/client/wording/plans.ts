/** What a resize or a drain of a node does, or would do. */
import { fits } from "../../protocol/resources.ts";
import { formatDuration, formatResources } from "../../protocol/units.ts";
import type { ShrinkPlan } from "../index.ts";
import { counted } from "./amounts.ts";
import { due } from "./time.ts";

export function describeTarget({ node, dryRun }: ShrinkPlan): string {
  return `${node.name} ${dryRun ? "would be" : "is"} ${node.state}, with a capacity of ${formatResources(node.capacity)}.`;
}

/** Nothing if the node fits as it is. */
export function describeCost({ node, deadlineAt, actions, lostCpuSeconds }: ShrinkPlan): string | undefined {
  if (actions.length > 0)
    return `The deadline is ${due(deadlineAt)}. CPU time lost by then: ${describeLoss(lostCpuSeconds)}.`;
  const isOver = node.state === "draining" || !fits(node.guaranteed, node.capacity);
  if (!isOver) return undefined;
  if (deadlineAt !== undefined) return `The deadline is ${due(deadlineAt)}, and nothing more has to be evicted.`;
  return `It has ${counted(node.containers, "container")}. Without a deadline it evicts none, and waits for work to end.`;
}

export function describeLoss(cpuSeconds: number): string {
  return cpuSeconds === 0 ? "none" : formatDuration(cpuSeconds * 1000);
}

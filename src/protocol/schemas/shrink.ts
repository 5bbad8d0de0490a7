import * as z from "zod";
import { EvictionAction } from "./asks.ts";
import { Count, Instant, PartialResources, Resources } from "./common.ts";
import { SpanMs } from "./leases.ts";
import { Node } from "./nodes.ts";

export const DrainRequest = z
  .strictObject({
    deadlineMs: SpanMs.optional().describe(
      "The node fits by then. Without it nothing is evicted, and the node waits for work to end",
    ),
    dryRun: z.boolean().optional().describe("Show the plan, and change nothing"),
  })
  .meta({ id: "DrainRequest" });
export type DrainRequest = z.infer<typeof DrainRequest>;

export const CapacityRequest = DrainRequest.extend({
  resources: PartialResources.describe("The dimensions to change"),
}).meta({ id: "CapacityRequest" });
export type CapacityRequest = z.infer<typeof CapacityRequest>;

export const ShrinkPlan = z
  .strictObject({
    node: Node.describe("As it is after the change, or would be"),
    dryRun: z.boolean(),
    deadlineAt: Instant.optional(),
    actions: z.array(
      z.strictObject({
        container: z.string(),
        app: z.string(),
        action: z.enum([...EvictionAction.options, "wait"]).describe("`wait`: its lease ends in time"),
        resources: Resources,
        lostCpuSeconds: Count.describe("The work that it will have done by then, if that is lost"),
      }),
    ),
    lostCpuSeconds: Count,
  })
  .meta({ id: "ShrinkPlan" });
export type ShrinkPlan = z.infer<typeof ShrinkPlan>;

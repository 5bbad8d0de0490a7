/** The one document in human units. It is stored as it was written; parsing it gives integers and fills defaults. */
import * as z from "zod";
import { LIMITS } from "../limits.ts";
import { brokenPromises } from "../promises.ts";
import { boundedRecord, Name } from "./common.ts";
import { lendingPolicy, Oversubscription } from "./lending.ts";
import { TenantConfig } from "./queues.ts";
import { duration, numeric, section } from "./written.ts";

const CostWeight = numeric(z.number().min(0).max(4)).prefault(1);

const Policy = z
  .strictObject({
    oversubscription: section(Oversubscription),
    eviction: section(z.strictObject({ size: CostWeight, runningTime: CostWeight, priority: CostWeight })),
    preemptionGrace: duration(0).prefault("15s"),
    opportunisticGrace: duration(0).prefault("2s"),
    fairShareAfter: duration(0).optional(),
    askTimeout: duration(0).optional(),
    leaseWarning: duration(0).prefault("1m"),
    longLease: duration().prefault("1h"),
    foreverPerNode: numeric(z.int().min(1).max(LIMITS.containersPerNode)).prefault(100),
    holdPatience: duration().prefault("10m"),
    maxHandicap: duration(0).prefault("3d"),
    startTimeout: duration().prefault("1m"),
    masterTimeout: duration().prefault("10m"),
    unreachableAfter: duration().prefault("30s"),
    lostAfter: duration().prefault("5m"),
    outageGrace: duration().prefault("1h"),
    retention: duration().prefault("14d"),
  })
  .meta({ id: "Policy" });

type TenantsDocument = Record<string, z.input<typeof TenantConfig> | null | undefined>;

/** On the document as it came, since reading a queue costs far more than counting it. */
function checkLeaves(tenants: TenantsDocument, context: z.RefinementCtx): unknown {
  const count = (queues: unknown, levels: number): number =>
    levels < 0 || !z.util.isPlainObject(queues)
      ? 0
      : Object.values(queues).reduce<number>((sum, queue) => sum + (count(Object(queue).queues, levels - 1) || 1), 0);
  const leaves = count(tenants, LIMITS.queueDepth);
  if (leaves > LIMITS.queues)
    context.addIssue({ code: "custom", message: `${leaves} queues take work; a cluster has at most ${LIMITS.queues}` });
  return tenants;
}

export const Config = z
  .strictObject({
    tenants: section(z.preprocess(checkLeaves, boundedRecord(Name, section(TenantConfig), LIMITS.queues))),
    policy: section(Policy),
    nodes: section(
      boundedRecord(Name, section(z.strictObject({ oversubscription: section(Oversubscription) })), LIMITS.nodes),
    ),
  })
  .superRefine(
    ({ tenants, policy, nodes }, context) => {
      const lenders = [
        [["policy"], {}],
        ...Object.entries(nodes).map(([name, node]) => [["nodes", name], node.oversubscription]),
      ] as [string[], Partial<Oversubscription>][];
      for (const [path, own] of lenders) {
        const { memory } = lendingPolicy(policy.oversubscription, own);
        const message = `evictAt is ${memory.evictAt}, and must be above the threshold of ${memory.threshold}, or work would be evicted as soon as it is lent room`;
        if (memory.evictAt <= memory.threshold)
          context.addIssue({ code: "custom", path: [...path, "oversubscription", "memory"], message });
      }
      for (const [name, tenant] of Object.entries(tenants)) {
        for (const broken of brokenPromises(tenant, ["tenants", name])) context.addIssue({ code: "custom", ...broken });
      }
    },
    { when: ({ issues }) => issues.length === 0 },
  )
  .meta({ id: "Config" });

/** As written. */
export type ConfigDocument = z.input<typeof Config>;
/** As the scheduler reads it: durations are milliseconds. */
export type Config = z.output<typeof Config>;

export const ConfigQuery = z.strictObject({
  dryRun: z.stringbool().optional().describe("Check it against the live work, and change nothing"),
});

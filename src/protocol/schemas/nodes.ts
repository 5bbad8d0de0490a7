import * as z from "zod";
import { LIMITS } from "../limits.ts";
import { Count, GivenResources, Instant, Labels, Name, pageFields, Resources, Total, Usage } from "./common.ts";

export const NodeState = z.enum(["ready", "draining", "drained", "unreachable", "lost"]).meta({ id: "NodeState" });
export type NodeState = z.infer<typeof NodeState>;

export const Tenants = z.union([z.literal("*"), z.array(Name).min(1).max(LIMITS.queues)], {
  error: 'give a list of tenants, or "*" for all',
});
export type Tenants = z.infer<typeof Tenants>;

/** What a machine says of itself, when it enrols and again when it reconnects. */
export const Machine = z
  .strictObject({
    capacity: GivenResources.partial({ gpus: true }),
    address: z
      .string()
      .regex(/^[\w.:%-]{1,253}$/, "an address is a host name or an IP address")
      .optional()
      .describe("Where its containers can be reached; the node's name by default"),
    labels: Labels.optional(),
    endsAt: Instant.optional().describe("When it will be gone. It drains itself in time"),
    fault: z
      .string()
      .min(1)
      .max(200)
      .optional()
      .describe("Why it cannot start work just now, such as a full disk. It gets none until it leaves this out"),
  })
  .meta({ id: "Machine" });
export type Machine = z.infer<typeof Machine>;

export const Enrolment = Machine.extend({
  name: Name,
  transient: z.boolean().optional().describe("It may vanish, so it is removed once it is lost"),
  tenants: Tenants.optional().describe("Whom it serves; by default, all that the token allows"),
}).meta({ id: "Enrolment" });
export type Enrolment = z.infer<typeof Enrolment>;

export const History = z.array(z.strictObject({ at: Instant, ...Usage.shape }).meta({ id: "UsagePoint" }));
export type History = z.infer<typeof History>;

const Bounds = z.strictObject({
  threshold: z.number().describe("The part of its capacity up to which it lends what is not used"),
  maxRatio: z.number().describe("All its containers together hold at most this many times its capacity"),
});

const Thresholds = z
  .strictObject({
    cpu: Bounds,
    memory: Bounds.extend({ evictAt: z.number().describe("The part in use past which it evicts opportunistic work") }),
  })
  .meta({ id: "Thresholds" });

export const Node = z
  .strictObject({
    id: z.string(),
    name: z.string(),
    address: z.string(),
    state: NodeState,
    labels: Labels,
    tenants: Tenants,
    transient: z.boolean(),
    enrolledAt: Instant,
    endsAt: Instant.optional(),
    fault: z.string().optional().describe("Why its agent says that it cannot start work"),
    deadlineAt: Instant.optional().describe("Of a shrink or a drain that is under way"),
    capacity: Resources,
    guaranteed: Total,
    opportunistic: Total,
    predicted: Usage.optional().describe(
      "What it is expected to use. Absent while it has no recent forecast, and lends nothing",
    ),
    lendable: Total.describe("The room for more opportunistic work"),
    containers: Count,
    used: Usage.optional().describe("Its use when the coordinator last heard of it, about a minute ago at most"),
    lending: Thresholds.optional().describe("Its own settings over the cluster's. Only when one node is read"),
    usage: Usage.optional().describe("Peak use of the machine over the last heartbeat. Only when one node is read"),
    history: History.optional().describe(
      "Peak use from each instant to the next, oldest first, for up to a day. Only when one node is read",
    ),
    heardAt: Instant.optional().describe("Of its last message. Only when one node is read"),
  })
  .meta({ id: "Node" });
export type Node = z.infer<typeof Node>;

export const NodesQuery = z.strictObject({
  state: NodeState.optional(),
  label: z
    .string()
    .max(300)
    .regex(/^[^=]+=/, "write a label as KEY=VALUE")
    .optional()
    .describe("`KEY=VALUE`: only nodes with this label"),
  ...pageFields,
});
export type NodesQuery = z.infer<typeof NodesQuery>;

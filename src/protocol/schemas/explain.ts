import * as z from "zod";
import { Count, Execution, Instant, PartialTotal, Resources, Total } from "./common.ts";

/** In the order in which they are applied. A node counts under the first that rules it out. */
const Filter = z.enum([
  "not-ready",
  "draining",
  "tenant",
  "labels",
  "nodes",
  "avoidNodes",
  "too-small",
  "lease",
  "services",
  "spread",
  "same",
  "near",
  "apartFrom",
  "container-limit",
  "held",
  "cpu",
  "memory",
  "gpus",
  "extra",
]);
export type Filter = z.infer<typeof Filter>;

export const WaitReason = z
  .enum([
    "backoff",
    "max-running",
    "master-first",
    "reclaiming",
    "holding",
    "queue-max",
    "masters-share",
    "cluster-limit",
    "tenant-limit",
    "no-nodes",
    "no-match",
    "no-room",
    "in-line",
  ])
  .meta({ id: "WaitReason" });

const Wait = z
  .strictObject({
    name: z.string().describe("Of the ask; `@master` for a managed master's own container"),
    container: z.string().optional().describe("Present if it is an update of this container that waits"),
    paused: z.literal(true).optional().describe("The container is paused, and it is to resume that it waits"),
    execution: Execution,
    waiting: Count,
    resources: Resources.describe("For each container; for an update, what it needs on top"),
    reason: WaitReason,
    message: z.string().describe("The same in a sentence, with the figures"),
    position: Count.optional().describe("Its place among the waiting asks of its queue, from 1"),
    nodes: Count.describe("All the cluster's nodes"),
    ruledOut: z.partialRecord(Filter, Count).describe("How many of them each filter rules out"),
    expectedAt: Instant.optional().describe("When it can start, if that is known"),
  })
  .meta({ id: "Wait" });
export type Wait = z.infer<typeof Wait>;

export const Explanation = z
  .strictObject({
    app: z.string(),
    queue: z
      .strictObject({
        path: z.string(),
        min: PartialTotal,
        max: PartialTotal,
        guaranteed: Total,
        headroom: Total,
      })
      .optional()
      .describe("Absent once the application has finished. `max` is the tightest of the queue's and those above it"),
    asks: z.array(Wait).describe("The first 50 that wait"),
    more: Count.describe("Further asks that wait"),
  })
  .meta({ id: "Explanation" });
export type Explanation = z.infer<typeof Explanation>;

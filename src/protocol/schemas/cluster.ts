import * as z from "zod";
import { Count, Instant, queryInteger, Total } from "./common.ts";

const Load = z.strictObject({ cpuMillis: Count, memoryMiB: Count }).meta({ id: "Load" });

const Used = Load.optional().describe(
  "What the machines in `capacity` were last measured to use, their other processes included. Absent until one has been measured",
);

export const ClusterTotals = z
  .strictObject({
    name: z.string(),
    local: z.boolean().describe("Served by `heddle dev`, so work may use the caller's directory and PATH"),
    capacity: Total.describe("Of the nodes that are neither lost nor draining"),
    guaranteed: Total,
    opportunistic: Total,
    used: Used,
    nodes: z.strictObject({ ready: Count, draining: Count.describe("Or drained"), unreachable: Count, lost: Count }),
    apps: Count.describe("Live applications"),
    containers: Count.describe("Live containers"),
  })
  .meta({ id: "ClusterTotals" });
export type ClusterTotals = z.infer<typeof ClusterTotals>;

export const ClusterPoint = z
  .strictObject({ at: Instant, capacity: Load, guaranteed: Load, opportunistic: Load, used: Used })
  .meta({ id: "ClusterPoint" });
export type ClusterPoint = z.infer<typeof ClusterPoint>;

export const ClusterHistory = z
  .strictObject({
    items: z.array(ClusterPoint).describe("Oldest first. Each holds until the next, and the last is of this moment"),
  })
  .meta({ id: "ClusterHistory" });
export type ClusterHistory = z.infer<typeof ClusterHistory>;

export const HistoryQuery = z.strictObject({
  since: queryInteger(0, Number.MAX_SAFE_INTEGER).optional().describe("Unix milliseconds; a day ago by default"),
});
export type HistoryQuery = z.infer<typeof HistoryQuery>;

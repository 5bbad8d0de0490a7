import * as z from "zod";
import { Count, Total } from "./common.ts";

export const ClusterTotals = z
  .strictObject({
    name: z.string(),
    local: z.boolean().describe("Served by `heddle dev`, so work may use the caller's directory and PATH"),
    capacity: Total.describe("Of the nodes that are neither lost nor draining"),
    guaranteed: Total,
    opportunistic: Total,
    nodes: z.strictObject({ ready: Count, draining: Count.describe("Or drained"), unreachable: Count, lost: Count }),
    apps: Count.describe("Live applications"),
    containers: Count.describe("Live containers"),
  })
  .meta({ id: "ClusterTotals" });
export type ClusterTotals = z.infer<typeof ClusterTotals>;

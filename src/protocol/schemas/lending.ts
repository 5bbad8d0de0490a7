/** How much of what is allocated but idle a node may lend. A node's own settings lie over the cluster's, field by field. */
import * as z from "zod";
import { duration, numeric, section } from "./written.ts";

const PART = "is a part of the node's capacity, from 0 to 1, such as 0.8";
const Part = numeric(z.number({ error: PART }).min(0, PART).max(1, PART));
const Limits = z
  .strictObject({
    threshold: Part,
    maxRatio: numeric(z.number().min(1, "is at least 1, which lends nothing").max(100)),
  })
  .partial();

export const Oversubscription = z
  .strictObject({
    cpu: section(Limits),
    memory: section(Limits.extend({ evictAt: Part.optional() })),
    warmup: duration(0).optional(),
    window: duration().optional(),
  })
  .meta({ id: "Oversubscription" });
export type Oversubscription = z.output<typeof Oversubscription>;

export interface LendingPolicy {
  readonly cpu: { readonly threshold: number; readonly maxRatio: number };
  readonly memory: { readonly threshold: number; readonly maxRatio: number; readonly evictAt: number };
  readonly warmupMs: number;
  readonly windowMs: number;
}

export function lendingPolicy(cluster: Oversubscription, node: Partial<Oversubscription> = {}): LendingPolicy {
  return {
    cpu: { threshold: 0.8, maxRatio: 4, ...cluster.cpu, ...node.cpu },
    memory: { threshold: 0.8, maxRatio: 2, evictAt: 0.95, ...cluster.memory, ...node.memory },
    warmupMs: node.warmup ?? cluster.warmup ?? 10_000,
    windowMs: node.window ?? cluster.window ?? 60_000,
  };
}

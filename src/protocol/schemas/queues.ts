import * as z from "zod";
import { LIMITS } from "../limits.ts";
import type { Resources } from "../resources.ts";
import { MAX_AMOUNT, parseCpu, parseMemory } from "../units.ts";
import { boundedRecord, Count, Name, PartialTotal, Total } from "./common.ts";
import { duration, numeric, section, type Written, word, written } from "./written.ts";

const ORDERS = ["fair", "fifo", "short-first"] as const;
export type Order = (typeof ORDERS)[number];

const WholeAmount = numeric(Count.max(MAX_AMOUNT));

const Amounts = z
  .strictObject({
    cpu: written(parseCpu),
    memory: written(parseMemory),
    gpus: WholeAmount,
    extra: boundedRecord(Name, WholeAmount, 16),
  })
  .partial()
  .meta({ id: "Amounts" })
  .transform(
    ({ cpu, memory, gpus, extra }): Partial<Resources> => ({ cpuMillis: cpu, memoryMiB: memory, gpus, extra }),
  );

/** A tenant or a queue, as the scheduler reads it. */
export interface QueueConfig {
  weight: number;
  min: Partial<Resources>;
  max: Partial<Resources>;
  opportunisticMax: Partial<Resources>;
  order?: Order;
  preemptionGrace?: number;
  maxLease?: number;
  queues: Record<string, QueueConfig>;
}

interface QueueDocument {
  weight?: Written;
  min?: z.input<typeof Amounts> | null;
  max?: z.input<typeof Amounts> | null;
  opportunisticMax?: z.input<typeof Amounts> | null;
  order?: string;
  preemptionGrace?: Written;
  maxLease?: Written;
  queues?: Record<string, QueueDocument | null | undefined> | null;
}

/** No dots, so that a path may be written with dots or slashes. */
const QueueName = z
  .string()
  .regex(
    /^[A-Za-z0-9][\w-]{0,62}$/,
    "a queue's name has 1 to 63 letters, digits, dashes or underscores; nest queues under `queues`",
  );

const TOO_DEEP = z.never({ error: `queues nest at most ${LIMITS.queueDepth} deep` });

/** Written out level by level, and not by recursion, so that a document of any depth is refused quickly. */
function queueConfig(depth: number): z.ZodType<QueueConfig, QueueDocument> {
  const child = depth < LIMITS.queueDepth ? section(queueConfig(depth + 1)) : TOO_DEEP;
  return z
    .strictObject({
      weight: numeric(z.number().min(0.001).max(1_000_000)).prefault(1),
      min: section(Amounts),
      max: section(Amounts),
      opportunisticMax: section(Amounts),
      order: word(ORDERS).optional(),
      preemptionGrace: duration(0).optional(),
      maxLease: duration().optional(),
      queues: section(boundedRecord(QueueName, child, LIMITS.queues)),
    })
    .meta({ id: depth === 0 ? "TenantConfig" : `QueueConfig${depth}` });
}

export const TenantConfig = queueConfig(0);

export const Queue = z
  .strictObject({
    path: z.string().describe("The tenant, then the names of the queues below it, with slashes between"),
    name: z.string(),
    tenant: z.string(),
    parent: z.string().optional().describe("Its path; absent for a tenant"),
    leaf: z.boolean().describe("Only a leaf takes applications"),
    weight: z.number(),
    order: z.enum(ORDERS),
    min: PartialTotal,
    max: PartialTotal,
    opportunisticMax: PartialTotal,
    guaranteed: Total.describe("What its guaranteed containers hold"),
    opportunistic: Total.describe("What its opportunistic containers have borrowed"),
    demand: Total.describe("What its asks still wait for"),
    held: Total.describe("Room that is being freed, or kept, for it"),
    share: z.number().describe("Its dominant share of the cluster, from 0 to 1"),
    fairShare: z.number().describe("What its weight is worth among the queues that have work, from 0 to 1"),
    apps: Count,
    containers: Count,
    waiting: Count.describe("Containers that its asks still wait for"),
  })
  .meta({ id: "Queue" });
export type Queue = z.infer<typeof Queue>;

import * as z from "zod";
import { Count, Execution, Instant, Resources, Size } from "./common.ts";
import { Lease } from "./leases.ts";

const Ref = z
  .string()
  .min(1)
  .max(64)
  .describe("Your own name for the update. Its events carry it, and sending it again does nothing");

export const UpdateRequest = z
  .strictObject({
    container: z.string().max(100),
    version: Count.optional().describe("If given, it must be the container's current one"),
    resources: Size.optional().describe("The dimensions to change, up or down"),
    execution: Execution.optional(),
    lease: Lease.optional().describe("Renews the lease from now. By itself it does not disturb an update that waits"),
    timeoutMs: Count.max(365 * 86_400_000)
      .optional()
      .describe("How long it may wait for room. 0 is now or never; by default there is no limit"),
    ref: Ref.optional(),
  })
  .refine(
    ({ resources, execution, lease }) => (resources ?? execution ?? lease) !== undefined,
    "give `resources`, `execution` or `lease`",
  )
  .meta({ id: "UpdateRequest" });
export type UpdateRequest = z.infer<typeof UpdateRequest>;

/** What the container is to become. */
export const Update = z
  .strictObject({ id: Count, ref: Ref.optional(), resources: Resources, execution: Execution, lease: Lease.optional() })
  .meta({ id: "Update" });
export type Update = z.infer<typeof Update>;

export const PendingUpdate = Update.extend({
  state: z.enum(["waiting", "sent"]).describe("Only a waiting one can be replaced, cancelled or timed out"),
  expiresAt: Instant.optional(),
}).meta({ id: "PendingUpdate" });
export type PendingUpdate = z.infer<typeof PendingUpdate>;

export const UpdateCause = z.enum(["master", "operator", "promotion", "eviction", "lease"]);
export type UpdateCause = z.infer<typeof UpdateCause>;

export const DenialCode = z.enum([
  "never-fits",
  "exceeds-max",
  "gpus-fixed",
  "being-evicted",
  "paused",
  "too-late",
  "exceeds-max-lease",
  "node-ending",
  "too-many-services",
  "held",
  "timeout",
  "limit-reached",
  "memory-in-use",
  "not-applied",
]);
export type DenialCode = z.infer<typeof DenialCode>;

export const CancellationCode = z.enum(["cancelled", "replaced", "container-ended"]);
export type CancellationCode = z.infer<typeof CancellationCode>;

import * as z from "zod";

const TEN_YEARS_MS = 10 * 365 * 86_400_000;

/** A length of time from now. */
export const SpanMs = z.int().min(0).max(TEN_YEARS_MS, "must be at most ten years, in milliseconds");

export const Lease = z
  .union(
    [
      z.strictObject({
        durationMs: SpanMs.min(1).describe("From the grant, or from the renewal"),
        onExpiry: z.enum(["stop", "demote"]).optional().describe("`stop` by default, or on a renewal what it was"),
      }),
      z.literal("forever"),
    ],
    { error: 'give {"durationMs": …} or "forever"' },
  )
  .meta({ id: "Lease" });
export type Lease = z.infer<typeof Lease>;

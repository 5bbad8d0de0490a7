/** The one document in human units. It is stored as it was written; parsing it gives integers and fills defaults. */
import * as z from "zod";
import { LIMITS } from "../limits.ts";
import { formatDuration, type Parsed, parseDuration } from "../units.ts";
import { boundedRecord, Name } from "./common.ts";

type Written = string | number;

/** An amount as people write it, read by one of the parsers of `units.ts`. */
function written(parse: (text: Written) => Parsed): z.ZodType<number, Written> {
  return z
    .union([z.string().max(100), z.number()], { error: "give an amount, as text or a number" })
    .transform((text, context) => {
      const { value, error } = parse(text);
      if (error === undefined) return value;
      context.addIssue({ code: "custom", message: error });
      return z.NEVER;
    });
}

function duration(fallback: string, leastMs = 100): z.ZodPrefault<z.ZodType<number, Written>> {
  return written(parseDuration)
    .refine((ms) => ms >= leastMs, `must be at least ${formatDuration(leastMs)}`)
    .prefault(fallback);
}

/** In YAML, a key with nothing after it is null, and it means the same as an empty section. */
function section<T extends z.ZodType>(schema: T): z.ZodPrefault<z.ZodType<z.output<T>, z.input<T> | null>> {
  return z.preprocess((value: z.input<T> | null) => value ?? {}, schema).prefault(null);
}

const Policy = z.strictObject({
  startTimeout: duration("1m"),
  masterTimeout: duration("10m"),
  unreachableAfter: duration("30s"),
  lostAfter: duration("5m"),
  outageGrace: duration("1h"),
  retention: duration("14d"),
});

export const Config = z
  .strictObject({
    tenants: section(boundedRecord(Name, section(z.strictObject({})), LIMITS.tenants)),
    policy: section(Policy),
  })
  .meta({ id: "Config" });

/** As written. */
export type ConfigDocument = z.input<typeof Config>;
/** As the scheduler reads it: durations are milliseconds. */
export type Config = z.output<typeof Config>;

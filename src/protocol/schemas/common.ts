import * as z from "zod";
import { LIMITS } from "../limits.ts";
import { NAMED_KINDS, PROBLEMS, type Problem, type ProblemCode } from "../problems.ts";
import { MAX_AMOUNT, NO_CPU, NO_MEMORY } from "../units.ts";

/** Of a cluster, tenant, queue, node, ask or extra resource. */
export const Name = z
  .string()
  .regex(
    /^[A-Za-z0-9][A-Za-z0-9._-]{0,62}$/,
    "a name has 1 to 63 letters, digits, dots, dashes or underscores, and starts with a letter or digit",
  );

export const Count = z.int().min(0);

export const Instant = z.int().min(0).describe("Unix milliseconds");

/** For the items of a list. Any fault in one is final, so that the check of a large request can stop at the first. */
export function final<T>(item: z.ZodType<T>): z.ZodType<T> {
  // The wrapper leaves the item its name in the OpenAPI document, which a check of its own would not.
  return z
    .preprocess((value) => value, item)
    .check(({ issues }) => {
      for (const issue of issues) Object.assign(issue, { continue: false });
    });
}

export function boundedList<T>(item: z.ZodType<T>, most: number = LIMITS.itemsPerList): z.ZodArray<z.ZodType<T>> {
  return z.array(final(item)).max(most, `at most ${most} items`);
}

/** A map with at most `most` entries, which are counted before any is read. */
export function boundedRecord<V extends z.ZodType>(
  key: z.ZodString,
  value: V,
  most: number,
): z.ZodType<Record<string, z.output<V>>, Record<string, z.input<V>>> {
  const checkKeys = (map: Record<string, z.input<V>>, context: z.RefinementCtx): unknown => {
    if (!z.util.isPlainObject(map)) return map;
    // A record's schema passes over this one key without a word, and without checking its value.
    if (Object.hasOwn(map, "__proto__"))
      context.addIssue({ code: "custom", path: ["__proto__"], message: "not a usable name" });
    if (Object.keys(map).length > most) context.addIssue({ code: "custom", message: `at most ${most} entries` });
    return map;
  };
  return z.preprocess(checkKeys, z.record(key, value).meta({ maxProperties: most }));
}

export const LabelKey = z
  .string()
  .regex(/^[A-Za-z0-9][\w./-]{0,127}$/, "a label's key has letters, digits and . _ / - only");

export const Labels = boundedRecord(LabelKey, z.string().max(128), 32).meta({ id: "Labels" });

export const Priority = z.int().min(-1_000_000).max(1_000_000);

const Amount = Count.max(MAX_AMOUNT);

export const Resources = z
  .strictObject({
    cpuMillis: Amount.describe("Thousandths of a CPU"),
    memoryMiB: Amount,
    gpus: Count.max(100_000),
    extra: z.record(z.string(), Amount).optional().describe("Other countable resources, such as licences"),
  })
  .meta({ id: "Resources" });

/** In a request. Changes add up, so a reply may name more extra resources than any one of these. */
export const GivenResources = Resources.extend({ extra: boundedRecord(Name, Amount, 16).optional() });

export const PartialResources = GivenResources.partial().meta({ id: "PartialResources" });

/** Of a container. The dimensions that it leaves out keep their value, or take their default. */
export const Size = GivenResources.extend({
  cpuMillis: z.int().min(1, NO_CPU).max(MAX_AMOUNT).describe("Thousandths of a CPU"),
  memoryMiB: z.int().min(1, NO_MEMORY).max(MAX_AMOUNT),
})
  .partial()
  .meta({ id: "Size" });

/** A sum over many containers or nodes, which may pass the bound on any one of them. */
export const Total = z
  .strictObject({ cpuMillis: Count, memoryMiB: Count, gpus: Count, extra: z.record(z.string(), Count).optional() })
  .meta({ id: "Total" });

/** Guaranteed containers have their room to themselves. Opportunistic ones borrow room, and give way. */
export const Execution = z.enum(["guaranteed", "opportunistic"]).meta({ id: "Execution" });
export type Execution = z.infer<typeof Execution>;

export const PartialTotal = Total.partial().meta({ id: "PartialTotal" });

export const Usage = z.strictObject({ cpuMillis: Amount, memoryMiB: Amount }).meta({ id: "Usage" });
export type Usage = z.infer<typeof Usage>;

/** A whole number in a query string. */
export function queryInteger(least: number, most: number): z.ZodType<number> {
  return z.coerce.number({ error: "must be a whole number" }).int().min(least).max(most);
}

export const pageFields = {
  limit: queryInteger(1, LIMITS.itemsPerPage)
    .optional()
    .describe(`At most this many items; ${LIMITS.itemsPerPage} by default`),
  cursor: z.string().max(100).optional().describe("The `next` of the page before"),
};

export interface Page<T> {
  items: T[];
  /** Absent on the last page. A page before the last may be short, or empty. */
  next?: string;
}

export function pageOf<T>(item: z.ZodType<T>): z.ZodType<Page<T>> {
  return z.strictObject({ items: z.array(item), next: z.string().optional() }).meta({ id: `${item.meta()?.id}Page` });
}

export const ProblemReply: z.ZodType<Problem> = z
  .strictObject({
    type: z.string(),
    title: z.string(),
    status: z.int(),
    code: z.enum(Object.keys(PROBLEMS) as ProblemCode[]),
    detail: z.string(),
    field: z.string().optional(),
    missing: z
      .strictObject({ kind: z.enum(NAMED_KINDS), name: z.string() })
      .optional()
      .describe("What the call named that does not exist, as far as its token can see"),
  })
  .meta({ id: "Problem" });

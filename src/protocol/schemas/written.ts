/** Schemas for what people write by hand: amounts with units, and YAML's empty sections. */
import * as z from "zod";
import { formatDuration, type Parsed, parseDuration } from "../units.ts";

export type Written = string | number;

/** An amount as people write it, read by one of the parsers of `units.ts`. */
export function written(parse: (text: Written) => Parsed): z.ZodType<number, Written> {
  return z
    .union([z.string().max(100), z.number()], { error: "give an amount, as text or a number" })
    .transform((text, context) => {
      const { value, error } = parse(text);
      if (error === undefined) return value;
      context.addIssue({ code: "custom", message: error });
      return z.NEVER;
    });
}

/** In milliseconds. */
export function duration(leastMs = 100): z.ZodType<number, Written> {
  return written(parseDuration).refine((ms) => ms >= leastMs, `must be at least ${formatDuration(leastMs)}`);
}

/** A plain number, which may have been quoted. */
export function numeric(schema: z.ZodNumber): z.ZodType<number, Written> {
  return z.preprocess((value: Written, context) => {
    if (value === null) context.addIssue({ code: "custom", message: "has no value: give a number, or leave it out" });
    return typeof value === "string" && /^\s*(\d+(\.\d+)?|\.\d+)\s*$/.test(value) ? Number(value) : value;
  }, schema);
}

/** One of some words, in any letter case. */
export function word<const Words extends readonly string[]>(words: Words): z.ZodType<Words[number], string> {
  return z.preprocess(
    (value: string) => (typeof value === "string" ? value.trim().toLowerCase() : value),
    z.enum(words),
  );
}

/** In YAML, a key with nothing after it is null, which means an empty section, and for a field in it the default. */
export function section<T extends z.ZodType>(schema: T): z.ZodPrefault<z.ZodType<z.output<T>, z.input<T> | null>> {
  const object = schema instanceof z.ZodPipe ? schema.in : schema;
  const fields = object instanceof z.ZodObject ? Object.keys(object.shape) : [];
  return z.preprocess((value: z.input<T> | null) => withoutEmpty(value ?? {}, fields), schema).prefault(null);
}

/** Only known fields are left out, so that a misspelt one is still refused. */
function withoutEmpty(value: unknown, fields: string[]): unknown {
  const empty = fields.filter((field) => Reflect.get(Object(value), field) === null);
  if (empty.length === 0) return value;
  return Object.fromEntries(Object.entries(Object(value)).filter(([key]) => !empty.includes(key)));
}

/** Turns a failed schema check into one refusal that names the field and says what is wrong with it. */
import type * as z from "zod";
import { type Refusal, refuse } from "./problems.ts";

export interface Invalid extends Refusal {
  /** The failing field in parts, for finding its line in a file. */
  readonly path: readonly PropertyKey[];
}

/** A large input may have a fault in each of 100,000 values, so `abortEarly` takes the first instead of the best. */
export function validate<T>(schema: z.ZodType<T>, input: unknown, abortEarly = false): T | Invalid {
  const context: z.core.ParseContextInternal<z.core.$ZodIssue> = { error: reword, abortEarly };
  const result = schema.safeParse(input, context);
  if (result.success) return result.data;
  // A misspelt field also makes the right one missing, and the misspelling is the cause.
  const { issues } = result.error;
  const issue = issues.find(({ code }) => code === "unrecognized_keys") ?? issues[0];
  const path = [...(issue?.path ?? []), ...(issue?.code === "unrecognized_keys" ? issue.keys.slice(0, 1) : [])];
  const message = issue?.code === "invalid_key" ? issue.issues[0]?.message : issue?.message;
  return invalid(path, message ?? "not valid");
}

export function invalid(path: readonly PropertyKey[], message: string): Invalid {
  const field = path
    .map((part) => (typeof part === "number" ? `[${part}]` : `.${String(part).slice(0, 100)}`))
    .join("")
    .replace(/^\./, "");
  return { ...refuse("invalid-request", field === "" ? message : `${field}: ${message}`, field || undefined), path };
}

function reword(issue: z.core.$ZodRawIssue): string | undefined {
  if (issue.code === "unrecognized_keys") {
    const { shape } = issue.inst as z.ZodObject;
    const known = Object.keys(shape);
    return known.length === 0 ? "unknown field" : `unknown field; the fields here are ${known.join(", ")}`;
  }
  if (issue.code !== "invalid_type") return undefined;
  if (issue.input === undefined) return "is required";
  return issue.expected === "int" ? "must be a whole number" : undefined;
}

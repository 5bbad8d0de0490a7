import type * as z from "zod";
import { isRefusal, type Refusal, refuse } from "../protocol/problems.ts";
import { validate } from "../protocol/validation.ts";

/** Up to this size, all faults are looked at to find the one that explains the rest. */
const THOROUGH_CHARS = 4096;

/** A request's body or a socket's message, both as `written` and as its schema reads it. No text means `{}`. */
export function readJson<T>(schema: z.ZodType<T>, text: string): { written: unknown; value: T } | Refusal {
  let written: unknown;
  try {
    written = JSON.parse(text.trim() || "{}");
  } catch (error) {
    return refuse("invalid-request", `the body is not JSON: ${(error as SyntaxError).message}`);
  }
  const value = validate(schema, written, text.length > THOROUGH_CHARS);
  return isRefusal(value) ? value : { written, value };
}

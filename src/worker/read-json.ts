import type * as z from "zod";
import { LIMITS } from "../protocol/limits.ts";
import { isRefusal, type Refusal, refuse } from "../protocol/problems.ts";
import { validate } from "../protocol/validation.ts";

export const TOO_LARGE = refuse(
  "too-large",
  `a request is at most ${LIMITS.requestBytes / 1024} KiB; send it in parts`,
);

/** A request's body or a socket's message, both as `written` and as its schema reads it. No text means `{}`. */
export function readJson<T>(schema: z.ZodType<T>, text: string): { written: unknown; value: T } | Refusal {
  let written: unknown;
  try {
    written = JSON.parse(text.trim() || "{}");
  } catch (error) {
    return refuse("invalid-request", `the body is not JSON: ${(error as SyntaxError).message}`);
  }
  const value = validate(schema, written);
  return isRefusal(value) ? value : { written, value };
}

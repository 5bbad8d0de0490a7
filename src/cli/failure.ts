import { ConnectionError, HeddleError, type ProblemCode } from "../client/index.ts";
import { note } from "./terminal.ts";

/** The server says what to do in terms of its API. These say it in terms of this command. */
const NEXT_STEPS: Partial<Record<ProblemCode, string>> = {
  unauthenticated: "Set HEDDLE_TOKEN to a valid token, or sign in again with `heddle login URL`.",
  "not-found": "See `heddle ls`, `heddle node ls` or `heddle token ls`, and check HEDDLE_CLUSTER if you set it.",
  forbidden: "An admin can make a token with another role: see `heddle token create --help`.",
};

/** Every failure ends here, as its cause and the next step. HEDDLE_DEBUG adds the stack. */
export function reportFailure(error: unknown): void {
  process.exitCode = 1;
  note(`heddle: ${error instanceof Error ? error.message : String(error)}`);
  const step = error instanceof HeddleError ? NEXT_STEPS[error.code] : undefined;
  if (step !== undefined) note(step);
  if (error instanceof ConnectionError) {
    note("Start a local cluster with `heddle dev`, or name another with HEDDLE_URL or `heddle login URL`.");
  }
  if (process.env.HEDDLE_DEBUG) console.error(error);
}

import type { Problem, ProblemCode } from "../protocol/problems.ts";
import type { Container } from "../protocol/schemas/containers.ts";
import type { Event } from "../protocol/schemas/events.ts";

/**
 * The server refused a call.
 *
 * @example
 * try { await heddle.getApp(id); } catch (error) { if (isRefused(error, "not-found")) forget(id); }
 */
export class HeddleError extends Error {
  override readonly name = "HeddleError";
  readonly code: ProblemCode;
  readonly problem: Problem;

  constructor(problem: Problem) {
    super(problem.detail);
    this.code = problem.code;
    this.problem = problem;
  }
}

/**
 * Any code of `update.denied`, `update.cancelled` or `request.rejected`, or one of two that say that the answer is not
 * known: `answer-expired` when its event is no longer kept, and `abandoned` when the master stopped first.
 */
export type UpdateErrorCode = Extract<Event, { code: string }>["code"] | "answer-expired" | "abandoned";

/**
 * An update, or the cancelling of one, did not go through.
 *
 * @example
 * try { await master.promote(id, { timeoutMs: 0 }); } catch (error) { if (!(error instanceof UpdateError)) throw error; }
 */
export class UpdateError extends Error {
  override readonly name = "UpdateError";
  readonly code: UpdateErrorCode;
  /** As it was then, if it was a live one of the application's. */
  readonly container: Container | undefined;

  constructor(code: UpdateErrorCode, message: string, container?: Container) {
    super(message);
    this.code = code;
    this.container = container;
  }
}

/** No Heddle server answered, for as long as the client was willing to retry. */
export class ConnectionError extends Error {
  override readonly name = "ConnectionError";
}

/** Whether the server refused with one of these codes. */
export function isRefused(error: unknown, ...codes: ProblemCode[]): error is HeddleError {
  return error instanceof HeddleError && codes.includes(error.code);
}

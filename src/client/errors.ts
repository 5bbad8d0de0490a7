import type { Problem, ProblemCode } from "../protocol/problems.ts";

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

/** No Heddle server answered, for as long as the client was willing to retry. */
export class ConnectionError extends Error {
  override readonly name = "ConnectionError";
}

/** Whether the server refused with one of these codes. */
export function isRefused(error: unknown, ...codes: ProblemCode[]): error is HeddleError {
  return error instanceof HeddleError && codes.includes(error.code);
}

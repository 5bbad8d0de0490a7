import { LIMITS } from "./limits.ts";

/** Every way that a call is refused: its stable code, HTTP status and title. */
export const PROBLEMS = {
  "invalid-request": [400, "The request is not valid"],
  unauthenticated: [401, "The token is missing or not valid"],
  forbidden: [403, "This token may not do that"],
  "not-found": [404, "Not found"],
  "method-not-allowed": [405, "Method not allowed"],
  fenced: [409, "This attempt has ended"],
  "sequence-gap": [409, "A call was skipped"],
  "app-finished": [409, "The application has finished"],
  "wrong-kind": [409, "Not possible for this kind of application"],
  "name-in-use": [409, "The name is in use"],
  "still-in-use": [409, "It still has live work"],
  "cursor-expired": [410, "Those events are no longer kept"],
  "node-removed": [410, "This enrolment has ended"],
  "logs-gone": [410, "The output is no longer kept"],
  "config-changed": [412, "The configuration was changed by someone else"],
  "too-large": [413, "The request is too large"],
  "key-reused": [422, "The idempotency key was used for another request"],
  "upgrade-required": [426, "This route is a WebSocket"],
  "limit-reached": [429, "A limit is reached"],
  "rate-limited": [429, "Too many requests; send this one again shortly"],
  internal: [500, "Internal error"],
  "not-configured": [503, "The deployment has no secret"],
  "node-unreachable": [503, "The machine does not answer"],
  unavailable: [503, "Try again shortly"],
} as const satisfies Record<string, readonly [number, string]>;

export type ProblemCode = keyof typeof PROBLEMS;

export const NAMED_KINDS = ["cluster", "tenant", "application", "container", "node", "token"] as const;

/** What a call named that does not exist, as far as its token can see. */
export interface Missing {
  kind: (typeof NAMED_KINDS)[number];
  name: string;
}

/** A refusal is a value, because error classes do not survive a call between objects. A throw is a bug. */
export interface Refusal {
  readonly refused: ProblemCode;
  /** The cause, and what to do about it. */
  readonly detail: string;
  /** The failing field, such as `asks[0].resources.cpuMillis`. */
  readonly field?: string;
  readonly missing?: Missing;
}

export function refuse(code: ProblemCode, detail: string, field?: string): Refusal {
  return field === undefined ? { refused: code, detail } : { refused: code, detail, field };
}

export function notFound(kind: Missing["kind"], given: string, advice?: string): Refusal {
  const name = given.slice(0, 100);
  const cause = `there is no ${kind} ${JSON.stringify(name)}`;
  return { refused: "not-found", detail: advice ? `${cause}; ${advice}` : cause, missing: { kind, name } };
}

export const TOO_LARGE = refuse(
  "too-large",
  `a request is at most ${LIMITS.requestBytes / 1024} KiB; send it in parts`,
);

export function isRefusal(value: unknown): value is Refusal {
  return typeof value === "object" && value !== null && "refused" in value;
}

/** An error reply, after RFC 9457. */
export interface Problem {
  type: string;
  title: string;
  status: number;
  code: ProblemCode;
  detail: string;
  field?: string;
  missing?: Missing;
}

export function toProblem({ refused: code, detail, field, missing }: Refusal): Problem {
  const [status, title] = PROBLEMS[code];
  return { type: `urn:heddle:problem:${code}`, title, status, code, detail, field, missing };
}

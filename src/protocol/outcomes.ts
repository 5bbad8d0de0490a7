import type { Outcome, OutcomeReason } from "./schemas/containers.ts";

const BLAMELESS: ReadonlySet<OutcomeReason> = new Set<OutcomeReason>([
  "preempted",
  "pressure",
  "node-shrunk",
  "drained",
  "relocated",
  "node-lost",
]);

export function succeeded({ reason, exitCode }: Outcome): boolean {
  return reason === "exited" && exitCode === 0;
}

/** The cluster ended the work, so running it again spends no retry and no attempt. */
export function isBlameless({ reason }: Outcome): boolean {
  return BLAMELESS.has(reason);
}

/** The work itself went wrong, which is what spends a retry. */
export function hasFailed(outcome: Outcome): boolean {
  return !succeeded(outcome) && !wasGivenUp(outcome) && !isBlameless(outcome);
}

export function wasGivenUp({ reason }: Outcome): boolean {
  return reason === "released" || reason === "cancelled";
}

/** Whichever of the coordinator and the agent acts first, the outcome is the same. */
export const LEASE_EXPIRED = { reason: "lease-expired", message: "its lease ended" } as const;

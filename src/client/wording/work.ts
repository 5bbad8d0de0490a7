/** Applications and containers: their names, states, terms and ends. */
import { formatDuration, formatResources } from "../../protocol/units.ts";
import type { App, Container, Lease, Outcome, Update } from "../index.ts";
import { due, timeLeft } from "./time.ts";

/** Such as `c-7 (maps[3])`. */
export function nameContainer({ id, ask, index }: Container): string {
  return `${id} (${ask}[${index}])`;
}

export function describeState({ state, deadlineAt, replaces }: Container): string {
  if (replaces !== undefined && state === "allocated") return `allocated, to replace ${replaces}`;
  if (deadlineAt === undefined) return state;
  return `${state}, evicted within ${timeLeft(deadlineAt)}`;
}

export function describeOutcome({ reason, message }: Outcome): string {
  return reason === "exited" ? message : `${reason}: ${message}`;
}

export function describeEnd({ id, state, message }: Pick<App, "id" | "state" | "message">): string {
  return `${id} ${state}${message ? `: ${message}` : ""}`;
}

/** Such as `guaranteed, with 2 CPU, 4Gi`. */
export function describeTerms({ execution, resources }: Pick<Update, "execution" | "resources">): string {
  return `${execution}, with ${formatResources(resources)}`;
}

/** Nothing if none is pending. */
export function describeUpdates({ pendingUpdate, nextUpdate }: Container): string | undefined {
  const updates = [pendingUpdate, nextUpdate].filter((update) => update !== undefined);
  const parts = updates.map((update) => {
    if (update.state === "sent") return `becoming ${describeTerms(update)}`;
    const limit = update.expiresAt === undefined ? "" : ` up to ${timeLeft(update.expiresAt)}`;
    return `waiting${limit} to become ${describeTerms(update)}`;
  });
  return parts.join("; ") || undefined;
}

export function describeLease(lease: Lease): string {
  if (lease === "forever") return lease;
  return `${formatDuration(lease.durationMs)}${lease.onExpiry === "demote" ? ", then demoted" : ""}`;
}

/** Such as `ends in 5m`. Nothing if it has no lease and awaits none, or has finished. */
export function describeLeaseLeft({ state, forever, leaseEndsAt, pendingRenewal }: Container): string | undefined {
  if (state === "finished") return undefined;
  const parts = [
    forever ? "forever" : leaseEndsAt && `ends ${due(leaseEndsAt)}`,
    pendingRenewal?.lease && `renewal (${describeLease(pendingRenewal.lease)}) awaits its node`,
  ];
  return parts.filter(Boolean).join("; ") || undefined;
}

/** One of the counts that each ask keeps, over all of them. */
export function totalOf({ asks }: App, field: "count" | "waiting" | "live" | "succeeded" | "failed"): number {
  return asks.reduce((total, ask) => total + ask[field], 0);
}

/** Quotes show where an argument begins and ends. */
export function describeCommand(command: string[]): string {
  return command.map((word) => (/^[\w@%+=:,./-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`)).join(" ");
}

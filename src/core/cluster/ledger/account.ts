/** The totals that nodes, applications and queues all keep, and what a container adds to each. */
import { MASTER_ASK } from "../../../protocol/ids.ts";
import { atLeastNothing, larger, NOTHING, type Resources, subtract } from "../../../protocol/resources.ts";
import type { Execution } from "../../../protocol/schemas/common.ts";
import type { Action } from "../../eviction/cost.ts";
import type { Container } from "../records.ts";

export const EXECUTIONS = ["guaranteed", "opportunistic"] as const satisfies Execution[];

/** Only `ledger.ts` changes these. */
export interface Account {
  guaranteed: Resources;
  /** The part of `guaranteed` that has a notice of eviction. */
  leaving: Resources;
  /** The part of `leaving` that can no longer be spared. */
  evicted: Resources;
  /** The part of `guaranteed` that waits for opportunistic work to leave. */
  withheld: Resources;
  opportunistic: Resources;
  /** The part of `opportunistic` that has been told to make way. */
  displaced: Resources;
  /** What changes of type that have been sent may yet add to `opportunistic`: a demotion applied, or a promotion denied. */
  converting: Resources;
  /** Of its holds. */
  held: Resources;
  /** Of the containers and holds of managed masters. */
  masters: Resources;
}

export const EMPTY_ACCOUNT: Readonly<Account> = {
  guaranteed: NOTHING,
  leaving: NOTHING,
  evicted: NOTHING,
  withheld: NOTHING,
  opportunistic: NOTHING,
  displaced: NOTHING,
  converting: NOTHING,
  held: NOTHING,
  masters: NOTHING,
};

export const COLUMNS = Object.keys(EMPTY_ACCOUNT) as (keyof Account)[];

/** A paused container uses no CPU, and keeps everything else. */
export function sizeOf(resources: Resources, isPaused: boolean): Resources {
  return isPaused ? { ...resources, cpuMillis: 0 } : resources;
}

/**
 * Until the node has answered an update, the container may be either the old or the new, so it is charged the larger
 * in each dimension. Of that, as much is guaranteed as is guaranteed in either.
 */
export function chargeOf({ resources, execution, isPaused, sent }: Container): Partial<Record<Execution, Resources>> {
  const size = sizeOf(resources, isPaused);
  if (sent === undefined) return execution === "guaranteed" ? { guaranteed: size } : { opportunistic: size };
  const next = sizeOf(sent.resources, sent.cause === "pause");
  const whole = larger(size, next);
  if (execution === sent.execution) return { [execution]: whole };
  const guaranteed = execution === "guaranteed" ? size : next;
  return { guaranteed, opportunistic: subtract(whole, guaranteed) };
}

/** What an action frees of the container's charge of one type. */
export function reliefOf(container: Container, action: Action, execution: Execution): Resources {
  const charge = chargeOf(container)[execution] ?? NOTHING;
  return action === "pause" ? { ...NOTHING, cpuMillis: charge.cpuMillis } : charge;
}

/** Its stop, or its pause or demotion, has been ordered. It can no longer be spared. */
export function isUnderWay({ stop, sent }: Container): boolean {
  return stop !== undefined || sent?.cause === "pause" || sent?.cause === "eviction";
}

export function entriesOf(container: Container): Partial<Account> {
  const { ask, notice, withheld, execution, resources, sent } = container;
  const entries: Partial<Account> = chargeOf(container);
  if (ask === MASTER_ASK) entries.masters = entries.guaranteed ?? NOTHING;
  if (withheld !== undefined) entries.withheld = withheld;
  if (sent !== undefined && sent.execution !== execution) {
    const borrowed = execution === "guaranteed" ? sent.resources : resources;
    entries.converting = atLeastNothing(subtract(borrowed, entries.opportunistic ?? NOTHING));
  }
  if (notice === undefined) return entries;
  const leaving = reliefOf(container, notice.action, "guaranteed");
  const displaced = notice.ground === undefined ? reliefOf(container, notice.action, "opportunistic") : NOTHING;
  return { ...entries, leaving, displaced, evicted: isUnderWay(container) ? leaving : NOTHING };
}

/** For the limits on containers, one that is changing type counts as opportunistic. */
export function countsAsOpportunistic({ execution, sent }: Container): boolean {
  return execution === "opportunistic" || sent?.execution === "opportunistic";
}

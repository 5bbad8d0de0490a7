/** The totals that nodes, applications and queues all keep, and what a container adds to each. */
import { MASTER_ASK } from "../../protocol/ids.ts";
import { larger, NOTHING, type Resources, subtract } from "../../protocol/resources.ts";
import type { Execution } from "../../protocol/schemas/common.ts";
import type { Container } from "./records.ts";

export const EXECUTIONS = ["guaranteed", "opportunistic"] as const satisfies Execution[];

/** Only `ledger.ts` changes these. */
export interface Account {
  guaranteed: Resources;
  /** The part of `guaranteed` that has a notice of eviction. */
  leaving: Resources;
  /** The part of `leaving` that is being stopped already. */
  evicted: Resources;
  /** The part of `guaranteed` that waits for opportunistic work to leave. */
  withheld: Resources;
  opportunistic: Resources;
  /** The part of `opportunistic` that has been told to make way. */
  displaced: Resources;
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
  held: NOTHING,
  masters: NOTHING,
};

export const COLUMNS = Object.keys(EMPTY_ACCOUNT) as (keyof Account)[];

type Shape = Pick<Container, "resources" | "execution">;

/**
 * Until the node has answered an update, the container may be either the old or the new, so it is charged the larger
 * in each dimension. Of that, as much is guaranteed as is guaranteed in either.
 */
export function chargeOf({
  resources,
  execution,
  sent,
}: Shape & { sent?: Shape }): Partial<Record<Execution, Resources>> {
  if (sent === undefined) return execution === "guaranteed" ? { guaranteed: resources } : { opportunistic: resources };
  const whole = larger(resources, sent.resources);
  if (execution === sent.execution) return { [execution]: whole };
  const guaranteed = execution === "guaranteed" ? resources : sent.resources;
  return { guaranteed, opportunistic: subtract(whole, guaranteed) };
}

export function entriesOf(container: Container): Partial<Account> {
  const { ask, notice, stop, withheld } = container;
  const entries: Partial<Account> = chargeOf(container);
  const { guaranteed = NOTHING, opportunistic = NOTHING } = entries;
  if (ask === MASTER_ASK) entries.masters = guaranteed;
  if (withheld !== undefined) entries.withheld = withheld;
  if (notice === undefined) return entries;
  if (notice.ground === undefined) return { ...entries, displaced: opportunistic };
  return { ...entries, leaving: guaranteed, evicted: stop === undefined ? NOTHING : guaranteed };
}

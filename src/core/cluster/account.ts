import { NOTHING, type Resources } from "../../protocol/resources.ts";

/** The totals that nodes, applications and queues all keep. Only `ledger.ts` changes them. */
export interface Account {
  /** Of its live containers. */
  guaranteed: Resources;
  /** The part of that which has a notice of eviction. */
  leaving: Resources;
  /** The part of that which is being stopped already. */
  evicted: Resources;
  /** Of its holds. */
  held: Resources;
  /** Of the containers and holds of managed masters. */
  masters: Resources;
}

export const EMPTY_ACCOUNT: Readonly<Account> = {
  guaranteed: NOTHING,
  leaving: NOTHING,
  evicted: NOTHING,
  held: NOTHING,
  masters: NOTHING,
};

export const COLUMNS = Object.keys(EMPTY_ACCOUNT) as (keyof Account)[];

/** Keeps evictions and leases by this machine's clock, so that they hold with no agent and no server. */
import { changesEviction, changesLease } from "../../core/node/reconcile.ts";
import { LEASE_EXPIRED } from "../../protocol/outcomes.ts";
import type { StopOrder, Terms } from "../../protocol/schemas/agent.ts";
import { Alarms } from "./alarms.ts";
import type { Records } from "./records.ts";

export interface Enforcer {
  stop(order: StopOrder): void;
  endGrace(id: string): void;
}

export class Deadlines {
  readonly #records: Records;
  readonly #enforcer: Enforcer;
  readonly #evictions = new Alarms((id) => this.#keepEviction(id));
  readonly #leases = new Alarms((id) => this.#enforcer.stop({ id, ...LEASE_EXPIRED }));

  constructor(records: Records, enforcer: Enforcer) {
    this.#records = records;
    this.#enforcer = enforcer;
  }

  set(terms: Terms, clockLeadMs: number): void {
    this.#setEviction(terms, clockLeadMs);
    this.#setLease(terms, clockLeadMs);
  }

  clear(id: string): void {
    this.#evictions.clear(id);
    this.#leases.clear(id);
  }

  #setEviction({ id, eviction }: Terms, clockLeadMs: number): void {
    const record = this.#records.live(id);
    if (record === undefined || !changesEviction(record, eviction)) return;
    this.#records.announce(id, { eviction, clockLeadMs });
    this.#keepEviction(id);
  }

  #setLease({ id, lease }: Terms, clockLeadMs: number): void {
    const record = this.#records.live(id);
    if (record === undefined || !changesLease(record, lease)) return;
    const late = record.stop !== undefined || undefined;
    if (lease?.renewal !== undefined) this.#records.amend(id, { renewal: { id: lease.renewal, late } });
    if (late) return;
    const leaseEndsAt = lease?.endsAt === undefined ? undefined : lease.endsAt + clockLeadMs;
    this.#records.announce(id, { lease, leaseEndsAt });
    this.#leases.clear(id);
    if (leaseEndsAt === undefined || !lease?.stops) return;
    if (leaseEndsAt > Date.now()) this.#leases.set(id, leaseEndsAt);
    else this.#enforcer.stop({ id, ...LEASE_EXPIRED });
  }

  /** Does what is due, and sets the alarm for what is not. */
  #keepEviction(id: string): void {
    this.#evictions.clear(id);
    const { eviction, clockLeadMs = 0 } = this.#records.live(id) ?? {};
    if (eviction === undefined) return;
    const killAt = eviction.killAt + clockLeadMs;
    const stopAt = Math.min(eviction.stopAt + clockLeadMs, killAt);
    const now = Date.now();
    if (now < killAt) this.#evictions.set(id, now < stopAt ? stopAt : killAt);
    if (now >= stopAt) this.#enforcer.stop({ id, reason: eviction.reason, message: eviction.message });
    if (now >= killAt) this.#enforcer.endGrace(id);
  }
}

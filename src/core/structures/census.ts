import { LIMITS } from "../../protocol/limits.ts";

/**
 * How many more a tenant may have under a limit. While it shares the limit, it may take only a part of what the others
 * leave, so it can never shut them out, and no share has to be set aside for a tenant that wants none.
 */
export function roomUnder(limit: number, total: number, own: number, isShared: boolean): number {
  return isShared ? Math.ceil((limit - (total - own)) * LIMITS.tenantsPart) - own : limit - total;
}

/** How many of something each tenant has. */
export class Census {
  total = 0;
  readonly #counts = new Map<string, number>();

  of(tenant: string): number {
    return this.#counts.get(tenant) ?? 0;
  }

  add(tenant: string, more: number): void {
    const count = this.of(tenant) + more;
    if (count === 0) this.#counts.delete(tenant);
    else this.#counts.set(tenant, count);
    this.total += more;
  }

  roomFor(tenant: string, limit: number, isShared: boolean): number {
    return roomUnder(limit, this.total, this.of(tenant), isShared);
  }
}

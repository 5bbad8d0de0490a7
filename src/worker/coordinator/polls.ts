import { hasNeighbours } from "../../core/cluster/ledger/places.ts";
import type { App, Cluster } from "../../core/cluster/state.ts";
import { Census } from "../../core/structures/census.ts";
import { LIMITS } from "../../protocol/limits.ts";
import { type Refusal, refuse } from "../../protocol/problems.ts";

export interface Poll {
  readonly app: number;
  /** While it waits, it counts as the master's heartbeat. */
  readonly isHeartbeat: boolean;
  /** Of the request, which stays in memory for as long. */
  readonly bodyChars?: number;
}

/** Long polls, by application. Each has its own deadline, because a client that goes away may never be noticed. */
export class Polls {
  readonly #wakers = new Map<number, Set<() => void>>();
  readonly #places = new Census();

  /** Why it may not wait, if it may not. */
  refusalOf(cluster: Cluster, app: App, poll: Poll): Refusal | undefined {
    const { tenant } = app.record;
    // Watchers are counted apart, so that they cannot shut the master out.
    const alike = poll.isHeartbeat ? app.polls : (this.#wakers.get(poll.app)?.size ?? 0) - app.polls;
    if (alike >= LIMITS.pollsPerApp)
      return refuse("rate-limited", `an application has at most ${LIMITS.pollsPerApp} open polls`, "waitMs");
    if (placesOf(poll) <= this.#places.roomFor(tenant, LIMITS.polls, hasNeighbours(cluster, tenant))) return undefined;
    const detail = `tenant "${tenant}" has all that it may of the cluster's ${LIMITS.polls} open polls`;
    return refuse("rate-limited", detail, "waitMs");
  }

  /** Resolves with whether it was woken before the time ran out. */
  wait(tenant: string, poll: Poll, waitMs: number): Promise<boolean> {
    const { app } = poll;
    this.#places.add(tenant, placesOf(poll));
    return new Promise((resolve) => {
      const wakers = this.#wakers.get(app) ?? new Set();
      const end = (woken: boolean): void => {
        clearTimeout(timer);
        this.#places.add(tenant, -placesOf(poll));
        wakers.delete(wake);
        if (wakers.size === 0) this.#wakers.delete(app);
        resolve(woken);
      };
      const wake = (): void => end(true);
      const timer = setTimeout(() => end(false), waitMs);
      this.#wakers.set(app, wakers.add(wake));
    });
  }

  wake(app: number): void {
    for (const wake of this.#wakers.get(app) ?? []) wake();
  }

  wakeAll(): void {
    for (const app of this.#wakers.keys()) this.wake(app);
  }
}

function placesOf({ bodyChars = 0 }: Poll): number {
  return 1 + Math.floor(bodyChars / 1024);
}

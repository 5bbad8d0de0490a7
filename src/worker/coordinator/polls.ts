/** Long polls, by application. Each has its own deadline, because a client that goes away may never be noticed. */
export class Polls {
  readonly #wakers = new Map<number, Set<() => void>>();

  count(app: number): number {
    return this.#wakers.get(app)?.size ?? 0;
  }

  /** Resolves with whether it was woken before the time ran out. */
  wait(app: number, waitMs: number): Promise<boolean> {
    return new Promise((resolve) => {
      const wakers = this.#wakers.get(app) ?? new Set();
      const end = (woken: boolean): void => {
        clearTimeout(timer);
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

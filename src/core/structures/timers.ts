import { FitTree } from "./fit-tree.ts";

interface Timer {
  readonly key: string;
  readonly at: number;
  readonly fire: () => void;
}

/** Deadlines by key. They are never stored: each follows from a record, and is set again when that is loaded. */
export class Timers {
  readonly #byKey = new Map<string, Timer>();
  readonly #byTime = new FitTree<Timer>();
  #made = 0;

  /** Replaces any timer that has this key. */
  set(key: string, at: number, fire: () => void): void {
    this.delete(key);
    const timer = { key, at, fire };
    this.#byKey.set(key, timer);
    this.#byTime.set(timer, [at, this.#made++], [at]);
  }

  has(key: string): boolean {
    return this.#byKey.has(key);
  }

  delete(key: string): void {
    const timer = this.#byKey.get(key);
    if (timer === undefined) return;
    this.#byKey.delete(key);
    this.#byTime.delete(timer);
  }

  /** Infinity if there is none. */
  get nextAt(): number {
    return this.#byTime.least?.[0] ?? Infinity;
  }

  /** Fires the earliest timer if it is due, and says whether it was. */
  fireNext(now: number): boolean {
    if (this.nextAt > now) return false;
    const timer = this.#byTime.find(
      ([at = Infinity]) => at <= now,
      (due) => due,
    );
    if (timer === undefined) return false;
    this.delete(timer.key);
    timer.fire();
    return true;
  }
}

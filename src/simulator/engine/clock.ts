/** Virtual time, which starts at 0 and jumps from one thing that happens to the next. */
import { Timers } from "../../core/structures/timers.ts";

export class Clock {
  #now = 0;
  #serial = 0;
  readonly #timers = new Timers();

  get now(): number {
    return this.#now;
  }

  /** Of two things that are due together, the one that was planned first happens first. Gives a way to call it off. */
  at(atMs: number, happen: () => void): () => void {
    const key = String(this.#serial++);
    this.#timers.set(key, atMs, happen);
    return () => this.#timers.delete(key);
  }

  /** Moves on to the next thing and does it, unless that is after `limitMs`. Then it stops there, and gives false. */
  tick(limitMs: number): boolean {
    this.#now = Math.max(this.#now, Math.min(this.#timers.nextAt, limitMs));
    return this.#timers.fireNext(this.#now);
  }
}

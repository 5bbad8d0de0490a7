import { createHash } from "node:crypto";
import { randomLcg } from "d3-random";

/** All the randomness of one run. */
export class Chance {
  /** From 0 up to 1. */
  readonly next: () => number;

  readonly #tastes = new Map<string, unknown>();

  constructor(seed: number) {
    // Neighbouring seeds would otherwise begin with neighbouring numbers.
    this.next = randomLcg(createHash("sha256").update(String(seed)).digest().readUInt32BE() / 2 ** 32);
  }

  odds(probability: number): boolean {
    return this.next() < probability;
  }

  /** A whole number, with both ends included. */
  between(least: number, most: number): number {
    return least + Math.floor(this.next() * (most - least + 1));
  }

  /** As likely from 10 to 100 as from 100 to 1,000, so that both near misses and long waits occur. */
  span(least: number, most: number): number {
    return Math.round(least * (most / least) ** this.next());
  }

  pick<T>(items: readonly T[]): T {
    return items[Math.floor(this.next() * items.length)];
  }

  /** The same all through a run, so that one run has much of what another has none of. */
  taste<T>(name: string, items: readonly T[]): T {
    if (!this.#tastes.has(name)) this.#tastes.set(name, this.pick(items));
    return this.#tastes.get(name) as T;
  }

  maybe<T>(probability: number, value: T): T | undefined {
    return this.odds(probability) ? value : undefined;
  }
}

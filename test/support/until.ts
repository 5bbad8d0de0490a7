import { setTimeout as sleep } from "node:timers/promises";

export type Found<T> = NonNullable<Exclude<T, false>>;

/** `expect.poll` for scripts: gives the first value that is not false or absent. */
export async function until<T>(
  what: string,
  look: () => T | Promise<T>,
  everyMs = 10,
  patienceMs = 90_000,
): Promise<Found<T>> {
  for (const endMs = performance.now() + patienceMs; performance.now() < endMs; await sleep(everyMs)) {
    const value = await look();
    if (value) return value as Found<T>;
  }
  throw new Error(`Waited ${patienceMs / 1000} s in vain until ${what}.`);
}

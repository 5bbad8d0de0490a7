import { setTimeout as sleep } from "node:timers/promises";

const PATIENCE_MS = 90_000;

/** `expect.poll` for scripts: gives the first value that is not false or absent. */
export async function until<T>(what: string, look: () => T | Promise<T>, everyMs = 10): Promise<NonNullable<T>> {
  for (const endMs = performance.now() + PATIENCE_MS; performance.now() < endMs; await sleep(everyMs)) {
    const value = await look();
    if (value) return value;
  }
  throw new Error(`Waited ${PATIENCE_MS / 1000} s in vain until ${what}.`);
}

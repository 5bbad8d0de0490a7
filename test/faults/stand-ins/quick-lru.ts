/** The Worker's caches are the only state that would outlast a run, and so make a seed depend on those before it. */
import QuickLRU, { type Options } from "quick-lru";

const caches: QuickLRU<unknown, unknown>[] = [];

export default class Cache extends QuickLRU<unknown, unknown> {
  constructor(options: Options<unknown, unknown>) {
    super(options);
    caches.push(this);
  }
}

export function clearCaches(): void {
  for (const cache of caches) cache.clear();
}

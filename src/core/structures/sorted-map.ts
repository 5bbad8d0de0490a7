/** A map whose values can also be read in the order of their keys, from any key on. It is for lists that change rarely. */
export class SortedMap<V> extends Map<string, V> {
  #sortedKeys: string[] | undefined;

  override set(key: string, value: V): this {
    if (!this.has(key)) this.#sortedKeys = undefined;
    return super.set(key, value);
  }

  override delete(key: string): boolean {
    this.#sortedKeys = undefined;
    return super.delete(key);
  }

  *after(key: string): Generator<V, undefined> {
    this.#sortedKeys ??= [...this.keys()].sort();
    for (const later of this.#sortedKeys) if (later > key) yield this.get(later) as V;
  }
}

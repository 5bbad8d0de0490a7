/**
 * Items in rank order, where a search can skip all those that are too large.
 *
 * Each item has a `rank` and a `size`, both short lists of numbers. The tree is a treap, and each subtree knows the
 * least size in it, dimension by dimension. If even that does not fit, nothing in the subtree does. This answers both
 * of the scheduler's questions in logarithmic time: the first ask in line that fits some room, and, with sizes
 * negated, the tightest node that has room for an ask. An item may also have `tags`, a set of bits, of which each
 * subtree knows the union.
 */
export class FitTree<T> {
  readonly #entries = new Map<T, Entry<T>>();
  #root: Entry<T> | undefined;
  #seed = 1;
  /** The sum of all sizes, if it was asked to keep that. */
  readonly total: number[];

  /** `summed` is how many of the first dimensions `total` covers. */
  constructor(summed = 0) {
    this.total = summed === 0 ? NO_TOTAL : Array(summed).fill(0);
  }

  get size(): number {
    return this.#entries.size;
  }

  /** The least of each dimension over all items. */
  get least(): Vector | undefined {
    return this.#root?.least;
  }

  /** The union of all items' tags. */
  get tags(): number {
    return this.#root?.allTags ?? 0;
  }

  items(): IterableIterator<T> {
    return this.#entries.keys();
  }

  get first(): T | undefined {
    let entry = this.#root;
    while (entry?.left !== undefined) entry = entry.left;
    return entry?.item;
  }

  /** In rank order. */
  ordered(): T[] {
    return [...this.#entries.values()].sort((a, b) => compare(a.rank, b.rank)).map(({ item }) => item);
  }

  has(item: T): boolean {
    return this.#entries.has(item);
  }

  rankOf(item: T): Vector | undefined {
    return this.#entries.get(item)?.rank;
  }

  /** Adds the item, or moves it. No two items may have the same rank. */
  set(item: T, rank: Vector, size: Vector, tags = 0): void {
    const old = this.#entries.get(item);
    if (old?.tags === tags && compare(old.rank, rank) === 0 && compare(old.size, size) === 0) return;
    if (old !== undefined) this.#root = remove(this.#root, old);
    this.#count(size, old?.size);
    // A fixed sequence balances the tree as well as chance would, and keeps every run repeatable.
    this.#seed = (Math.imul(this.#seed, 1_103_515_245) + 12_345) & 0x3fff_ffff;
    const least = size.slice();
    const entry = {
      item,
      rank,
      size,
      least,
      tags,
      allTags: tags,
      height: this.#seed,
      barren: 0,
      left: undefined,
      right: undefined,
    };
    this.#entries.set(item, entry);
    this.#root = insert(this.#root, entry);
  }

  delete(item: T): void {
    const entry = this.#entries.get(item);
    if (entry === undefined) return;
    this.#entries.delete(item);
    this.#count(undefined, entry.size);
    this.#root = remove(this.#root, entry);
  }

  clear(): void {
    this.#entries.clear();
    this.#root = undefined;
    this.total.fill(0);
  }

  #count(added: Vector | undefined, removed: Vector | undefined): void {
    const { total } = this;
    for (let i = 0; i < total.length; i++) total[i] = (total[i] as number) + (added?.[i] ?? 0) - (removed?.[i] ?? 0);
  }

  /**
   * What `pick` gives for the first item, in rank order, that `admits` lets through and `pick` accepts.
   * Neither may change the tree. `admits` must also accept anything smaller, or with more tags.
   *
   * Searches that pass the same positive `round` promise that an item refused once stays refused until its rank,
   * size or tags change. Together they then look at each refused item about once.
   */
  find<R>(admits: Admits, pick: (item: T) => R | undefined, round = -1): R | undefined {
    return search(this.#root, admits, pick, round);
  }
}

const NO_TOTAL: number[] = [];

export type Vector = readonly number[];

export type Admits = (size: Vector, tags: number) => boolean;

interface Entry<T> {
  readonly item: T;
  readonly rank: Vector;
  readonly size: Vector;
  readonly least: number[];
  readonly tags: number;
  allTags: number;
  readonly height: number;
  /** The round in which a search found nothing in this subtree. */
  barren: number;
  left: Entry<T> | undefined;
  right: Entry<T> | undefined;
}

export function compare(a: Vector, b: Vector): number {
  for (let i = 0; i < a.length; i++) {
    if (a[i] !== b[i]) return (a[i] as number) < (b[i] as number) ? -1 : 1;
  }
  return 0;
}

function search<T, R>(
  entry: Entry<T> | undefined,
  admits: Admits,
  pick: (item: T) => R | undefined,
  round: number,
): R | undefined {
  if (entry === undefined || entry.barren === round || !admits(entry.least, entry.allTags)) return undefined;
  const found =
    search(entry.left, admits, pick, round) ??
    (admits(entry.size, entry.tags) ? pick(entry.item) : undefined) ??
    search(entry.right, admits, pick, round);
  if (found === undefined && round > 0) entry.barren = round;
  return found;
}

function summarise<T>(entry: Entry<T>): Entry<T> {
  const { size, least } = entry;
  const left = entry.left?.least ?? size;
  const right = entry.right?.least ?? size;
  for (let i = 0; i < size.length; i++) least[i] = Math.min(size[i] as number, left[i] as number, right[i] as number);
  entry.allTags = entry.tags | (entry.left?.allTags ?? 0) | (entry.right?.allTags ?? 0);
  entry.barren = 0;
  return entry;
}

function insert<T>(root: Entry<T> | undefined, entry: Entry<T>): Entry<T> {
  if (root === undefined) return entry;
  if (compare(entry.rank, root.rank) < 0) {
    const left = insert(root.left, entry);
    root.left = left;
    if (left.height <= root.height) return summarise(root);
    root.left = left.right;
    left.right = summarise(root);
    return summarise(left);
  }
  const right = insert(root.right, entry);
  root.right = right;
  if (right.height <= root.height) return summarise(root);
  root.right = right.left;
  right.left = summarise(root);
  return summarise(right);
}

function remove<T>(root: Entry<T> | undefined, entry: Entry<T>): Entry<T> | undefined {
  if (root === undefined) throw new Error("two items of a tree had the same rank");
  if (root === entry) return join(root.left, root.right);
  if (compare(entry.rank, root.rank) < 0) root.left = remove(root.left, entry);
  else root.right = remove(root.right, entry);
  return summarise(root);
}

function join<T>(left: Entry<T> | undefined, right: Entry<T> | undefined): Entry<T> | undefined {
  if (left === undefined || right === undefined) return left ?? right;
  if (left.height > right.height) {
    left.right = join(left.right, right);
    return summarise(left);
  }
  right.left = join(left, right.left);
  return summarise(right);
}

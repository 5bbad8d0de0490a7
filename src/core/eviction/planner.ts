/**
 * The one victim planner: given what must be freed, the cheapest set of candidates that frees it.
 *
 * That is a covering knapsack in several dimensions, so it is a branch-and-bound search with a budget of steps. The
 * first branch is the greedy choice, a dozen candidates are searched to the end, and with more the best set found
 * within the budget stands. Whatever it returns, no member of it could be spared.
 */
import { dimensionsOf } from "../../protocol/dimensions.ts";
import { equal, type Resources } from "../../protocol/resources.ts";
import { compare } from "../structures/fit-tree.ts";
import { TIERS } from "./cost.ts";

export interface Candidate {
  readonly frees: Resources;
  readonly tier: (typeof TIERS)[keyof typeof TIERS];
  readonly cost: number;
  /** Of two that free the same and are of one kind, `allows` lets either stand in for the other. */
  readonly kind?: unknown;
}

/** Whether one more may go together with those chosen. Whatever it allows, it must allow with fewer chosen. */
export type Allows<C> = (chosen: readonly C[], next: C) => boolean;

/** The cost in each tier, highest tier first, so that `compare` orders plans. */
export type Price = number[];

const MAX_STEPS = 10_000;

interface Option<C> {
  readonly candidate: C;
  /** What it frees of each dimension that is short. */
  readonly frees: number[];
  /** Cost for each unit of shortfall that it covers. */
  readonly ratio: number;
}

export function priceOf(candidates: readonly Candidate[]): Price {
  const price = [0, 0, 0];
  for (const candidate of candidates) addCost(price, candidate.tier, candidate.cost);
  return price;
}

/** Nothing if no allowed set frees enough, in which case nothing should be evicted. */
export function planEviction<C extends Candidate>(
  shortfall: Resources,
  candidates: readonly C[],
  allows?: Allows<C>,
): C[] | undefined {
  const short = dimensionsOf(shortfall).filter(({ amount }) => amount > 0);
  const need = short.map(({ amount }) => amount);
  const options = candidates
    .map((candidate) => {
      const frees = short.map(({ of }) => of(candidate.frees));
      return { candidate, frees, ratio: candidate.cost / coverage(frees, need) };
    })
    .filter(({ frees }) => frees.some((amount) => amount > 0))
    .sort((a, b) => a.candidate.tier - b.candidate.tier || a.ratio - b.ratio);
  return new Search(options, need, allows).run();
}

class Search<C extends Candidate> {
  readonly #options: Option<C>[];
  readonly #need: number[];
  readonly #allows: Allows<C> | undefined;
  /** What the options from each position on free together. */
  readonly #supply: number[][];
  readonly #chosen: Option<C>[] = [];
  #best: { victims: C[]; price: Price } | undefined;
  #steps = 0;

  constructor(options: Option<C>[], need: number[], allows: Allows<C> | undefined) {
    this.#options = options;
    this.#need = need;
    this.#allows = allows;
    this.#supply = [need.map(() => 0)];
    for (const { frees } of options.toReversed()) this.#supply.push(plus(this.#supply.at(-1) ?? [], frees, 1));
    this.#supply.reverse();
  }

  run(): C[] | undefined {
    if (this.#allows !== undefined) this.#tryLargestFirst();
    this.#explore(0, this.#need, priceOf([]));
    return this.#best?.victims;
  }

  /** Where only a few may go, the budget could be spent on sets of small ones before a large one that would do is reached. */
  #tryLargestFirst(): void {
    let missing = this.#need;
    for (const option of this.#options.toSorted(
      (a, b) => coverage(b.frees, this.#need) - coverage(a.frees, this.#need),
    )) {
      if (isCovered(missing)) break;
      if (
        !this.#allows?.(
          this.#chosen.map(({ candidate }) => candidate),
          option.candidate,
        )
      )
        continue;
      this.#chosen.push(option);
      missing = plus(missing, option.frees, -1);
    }
    if (isCovered(missing)) this.#offer(missing);
    this.#chosen.length = 0;
  }

  #explore(from: number, missing: number[], spent: Price): void {
    if (isCovered(missing)) {
      this.#offer(missing);
      return;
    }
    const chosen = this.#allows && this.#chosen.map(({ candidate }) => candidate);
    const tried: C[] = [];
    for (let at = from; at < this.#options.length && this.#steps++ < MAX_STEPS; at++) {
      const option = this.#options[at] as Option<C>;
      const { candidate, frees, ratio } = option;
      if (!isCovered(plus(missing, this.#supply[at] ?? [], -1))) return;
      // No later option of this tier covers more for its cost, and one of a higher tier costs more than any of these.
      if (!this.#couldWin(addCost([...spent], candidate.tier, ratio * coverage(missing, this.#need)))) return;
      const total = addCost([...spent], candidate.tier, candidate.cost);
      const helps = frees.some((amount, i) => amount > 0 && (missing[i] as number) > 0);
      if (!helps || !this.#couldWin(total) || tried.some((other) => isLike(other, candidate))) continue;
      tried.push(candidate);
      if (this.#allows?.(chosen ?? [], candidate) === false) continue;
      this.#chosen.push(option);
      this.#explore(at + 1, plus(missing, frees, -1), total);
      this.#chosen.pop();
    }
  }

  /** A plan that is equal but for rounding is no better, and among many alike that ends the search at once. */
  #couldWin(price: Price): boolean {
    const best = this.#best?.price;
    if (best === undefined) return true;
    const tier = price.findIndex((cost, i) => Math.abs(cost - (best[i] as number)) > cost * 1e-9);
    return tier >= 0 && (price[tier] as number) < (best[tier] as number);
  }

  /** A large late choice can make earlier ones needless. The dearest of those are spared first. */
  #offer(missing: number[]): void {
    const victims: C[] = [];
    let left = missing;
    for (const { candidate, frees } of this.#chosen.toSorted((a, b) => dearestFirst(a.candidate, b.candidate))) {
      const without = plus(left, frees, 1);
      if (isCovered(without)) left = without;
      else victims.push(candidate);
    }
    const price = priceOf(victims);
    if (this.#best === undefined || compare(price, this.#best.price) < 0) this.#best = { victims, price };
  }
}

export function dearestFirst(a: Candidate, b: Candidate): number {
  return b.tier - a.tier || b.cost - a.cost;
}

/** A set with the dearer of two such could do no better than the same set with the cheaper. */
function isLike(a: Candidate, b: Candidate): boolean {
  return a.kind !== undefined && a.kind === b.kind && a.tier === b.tier && equal(a.frees, b.frees);
}

function addCost(price: Price, tier: number, cost: number): Price {
  price[TIERS.master - tier] = (price[TIERS.master - tier] as number) + cost;
  return price;
}

/** How much of the need these amounts are, adding up the dimensions and counting none past its need. */
function coverage(amounts: number[], need: number[]): number {
  return need.reduce((sum, whole, i) => sum + Math.min(Math.max(amounts[i] as number, 0), whole) / whole, 0);
}

function plus(a: number[], b: number[], sign: 1 | -1): number[] {
  return a.map((amount, i) => amount + sign * (b[i] as number));
}

function isCovered(missing: number[]): boolean {
  return missing.every((amount) => amount <= 0);
}

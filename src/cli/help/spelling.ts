import { distance } from "fastest-levenshtein";

const MOST_SUGGESTED = 3;

/** The known words that the typed one is most likely a slip for. None, if it is not near any. */
export function closest(typed: string, known: readonly string[]): string[] {
  const word = typed.trim().toLowerCase();
  const costs = new Map(known.map((candidate) => [candidate, cost(word, candidate.toLowerCase())]));
  const least = Math.min(...costs.values(), Math.max(1, Math.floor(word.length / 3)));
  return [...costs.keys()].filter((candidate) => costs.get(candidate) === least).slice(0, MOST_SUGGESTED);
}

/** Letters in the wrong order, and a word that is cut short, count as one slip. */
function cost(word: string, candidate: string): number {
  const letters = (text: string): string => [...text].sort().join("");
  const isOneSlip = letters(word) === letters(candidate) || (word.length >= 3 && candidate.startsWith(word));
  return Math.min(distance(word, candidate), isOneSlip ? 1 : Infinity);
}

export function suggest(alternatives: readonly string[]): string | undefined {
  return alternatives.length === 0 ? undefined : `Did you mean ${alternatives.join(" or ")}?`;
}

export function didYouMean(typed: string, known: readonly string[]): string | undefined {
  return suggest(closest(typed, known));
}

/** Readers for the values of flags. Commander puts the flag's name in front of their messages. */
import { InvalidArgumentError, Option } from "commander";
import type { Parsed } from "../protocol/units.ts";
import { didYouMean } from "./help/spelling.ts";

export function amount(parse: (text: string) => Parsed): (text: string) => number {
  return (text) => {
    const { value, error } = parse(text);
    if (error !== undefined) throw new InvalidArgumentError(error);
    return value;
  };
}

export function wholeNumber(least = 0, most = Number.MAX_SAFE_INTEGER): (text: string) => number {
  return (text) => {
    const value = Number(text);
    if (/^\d+$/.test(text.trim()) && value >= least && value <= most) return value;
    const range = most === Number.MAX_SAFE_INTEGER ? `of at least ${least}` : `from ${least} to ${most}`;
    throw new InvalidArgumentError(`Write a whole number ${range}, in digits alone.`);
  };
}

export function integer(text: string): number {
  if (/^[+-]?\d+$/.test(text.trim())) return Number(text);
  throw new InvalidArgumentError("Write a whole number, such as 10 or -5.");
}

export function trimmed(text: string): string {
  return text.trim();
}

/** An unset shell variable gives an empty path, which would be read as the current folder or as the root. */
export function somePath(text: string): string {
  if (text.trim() === "") throw new InvalidArgumentError("The path is empty. Is a shell variable not set?");
  return text;
}

/** One of some words, in any letter case. */
function oneOf<Word extends string>(words: readonly Word[]): (text: string) => Word {
  return (text) => {
    const word = words.find((candidate) => candidate === text.trim().toLowerCase());
    if (word !== undefined) return word;
    throw new InvalidArgumentError(`${didYouMean(text, words) ?? ""} Choose from ${words.join(", ")}.`.trim());
  };
}

export function choice(flags: string, description: string, words: readonly string[]): Option {
  return new Option(flags, description).choices(words).argParser(oneOf(words));
}

export function paths(text: string, earlier: string[] = []): string[] {
  return [...earlier, somePath(text)];
}

/** A flag that may be repeated, or list its names with commas between. */
export function names(text: string, earlier: string[] = []): string[] {
  return [...earlier, ...text.split(",").map((name) => name.trim())];
}

/** A repeated `KEY=VALUE`. The value may hold more `=`. */
export function pairs(text: string, earlier: Record<string, string> = {}): Record<string, string> {
  const split = text.indexOf("=");
  if (split < 1) throw new InvalidArgumentError("Write it as KEY=VALUE.");
  return { ...earlier, [text.slice(0, split).trim()]: text.slice(split + 1) };
}

/** Labels that a node has to have. */
export function labels(text: string, earlier: Record<string, string> = {}): Record<string, string> {
  const all = pairs(text, earlier);
  const clash = Object.keys(earlier).find((key) => earlier[key] !== all[key]);
  if (clash !== undefined) throw new InvalidArgumentError(`A node has one ${clash}, so none could have both values.`);
  return all;
}

/** A repeated `NAME=COUNT`. */
export function counts(text: string, earlier: Record<string, number> = {}): Record<string, number> {
  const given = Object.entries(pairs(text)).map(([name, count]) => [name, wholeNumber()(count)]);
  return { ...earlier, ...Object.fromEntries(given) };
}

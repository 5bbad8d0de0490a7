/** What the demo prints. A claim gets its tick only once it has been checked. */
import { inspect, isDeepStrictEqual, styleText } from "node:util";

export function heading(title: string): void {
  console.log(`\n${styleText("bold", title)}`);
}

export function say(...lines: string[]): void {
  for (const line of lines) console.log(`  ${line}`);
}

export function check<T>(claim: string, seen: T, expected: T): void {
  if (!isDeepStrictEqual(seen, expected))
    throw new Error(`This did not hold: ${claim}\nExpected ${inspect(expected)}, and saw ${inspect(seen)}.`);
  say(`${styleText("green", "✓")} ${claim}`);
}

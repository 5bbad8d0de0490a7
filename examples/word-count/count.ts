/** A worker: counts the words in its share of the files that it is given, and prints the counts as JSON. */
import { readFileSync } from "node:fs";

const index = Number(process.env.HEDDLE_INDEX);
const shares = Number(process.env.HEDDLE_COUNT);

const counts = new Map<string, number>();
for (const file of process.argv.slice(2).filter((_, position) => position % shares === index)) {
  const text = readFileSync(file, "utf8").toLowerCase();
  for (const [word] of text.matchAll(/\p{L}+/gu)) counts.set(word, (counts.get(word) ?? 0) + 1);
}
console.log(JSON.stringify([...counts]));

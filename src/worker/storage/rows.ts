/** A row holds at most 2 MB. These keep any amount of text under that. */

/** A character takes at most three bytes. */
const ROW_CHARS = 500_000;

export function splitText(text: string): string[] {
  const parts: string[] = [];
  for (let start = 0; start < text.length; ) {
    // Half of a surrogate pair would not survive being stored as UTF-8.
    const splitsPair = (text.codePointAt(start + ROW_CHARS - 1) ?? 0) > 0xffff;
    const end = start + ROW_CHARS - (splitsPair ? 1 : 0);
    parts.push(text.slice(start, end));
    start = end;
  }
  return parts;
}

/** Neighbours, in groups that fit one row. An item that is longer than `mostChars` gets a row to itself. */
export function groupForRows<T extends { text: string }>(items: T[], mostChars = ROW_CHARS): T[][] {
  const groups: T[][] = [];
  let chars = Infinity;
  for (const item of items) {
    if (chars + item.text.length > mostChars) {
      groups.push([]);
      chars = 0;
    }
    groups.at(-1)?.push(item);
    chars += item.text.length;
  }
  return groups;
}

export function jsonArray(items: { text: string }[]): string {
  return `[${items.map(({ text }) => text).join(",")}]`;
}

export function* slices<T>(items: Iterable<T>, size: number): Generator<T[], undefined> {
  let slice: T[] = [];
  for (const item of items) {
    if (slice.push(item) < size) continue;
    yield slice;
    slice = [];
  }
  if (slice.length > 0) yield slice;
}

import type { Block } from "./display/text.ts";
import { type Format, note, show } from "./terminal.ts";

/** An empty list is `[]` in JSON. Otherwise it is no data at all, and `ifNone` is said beside it. */
export function showList<T>(format: Format, items: T[], layOut: (items: T[]) => Block, ifNone: string): void {
  if (items.length === 0 && !format.json) note(ifNone);
  else show(format, items, () => [layOut(items)]);
}

/** The start of a listing, fetching no more pages than that takes. */
export async function firstOf<T>(items: AsyncIterable<T>, most = Infinity): Promise<{ shown: T[]; hasMore: boolean }> {
  const shown: T[] = [];
  for await (const item of items) {
    if (shown.length === most) return { shown, hasMore: true };
    shown.push(item);
  }
  return { shown, hasMore: false };
}

/** The start of a listing, fetching no more pages than that takes. */
export async function firstOf<T>(items: AsyncIterable<T>, most = Infinity): Promise<{ shown: T[]; hasMore: boolean }> {
  const shown: T[] = [];
  for await (const item of items) {
    if (shown.length === most) return { shown, hasMore: true };
    shown.push(item);
  }
  return { shown, hasMore: false };
}

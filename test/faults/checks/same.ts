/** As JSON would have it: absent and undefined are alike, and the order of fields is nothing. */
export function isSame(a: unknown, b: unknown): boolean {
  if (typeof a !== "object" || typeof b !== "object" || a === null || b === null) return a === b;
  return Object.keys({ ...a, ...b }).every((key) => isSame(a[key as never], b[key as never]));
}

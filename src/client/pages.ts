import type { Page } from "../protocol/schemas/common.ts";
import type { Call, Connection } from "./connection.ts";

/** Every item of a listing. A page is fetched only when the one before it has been used. */
export async function* items<T>(
  connection: Connection,
  name: string,
  query: Call["query"],
  signal?: AbortSignal,
): AsyncGenerator<T, void> {
  let next = query;
  while (true) {
    const page = await connection.json<Page<T>>({ method: "GET", path: [name], query: next, signal });
    yield* page.items;
    if (page.next === undefined) return;
    next = { ...query, cursor: page.next };
  }
}

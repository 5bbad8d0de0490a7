/** A listing that the server pages. Its place is in the page's address, so Back returns to it. */
import type { JSX } from "preact";
import type { Heddle } from "../../client/heddle.ts";
import type { Page } from "../../protocol/schemas/common.ts";
import { type Address, changeQuery } from "../address.ts";
import { type Live, useLive } from "../live.ts";
import { Pager, ROWS_PER_PAGE } from "./table.tsx";

/** A filter that matches little gives short pages. So many are joined before the user is asked to go on. */
const MOST_REQUESTS = 10;

type List<T> = (heddle: Heddle, page: { cursor?: string; limit: number }, signal: AbortSignal) => Promise<Page<T>>;

interface Listing<T> extends Live<Page<T>> {
  readonly pager: JSX.Element;
}

/** It is read afresh when `query` changes, and only then if `isFinal`. */
export function useListing<T>(list: List<T>, query: Address["query"], isFinal = false): Listing<T> {
  const cursors = query.pages?.split(" ") ?? [];
  const start = cursors.at(-1);

  const live = useLive<Page<T> & { start?: string }>(
    async (heddle, signal) => {
      const items: T[] = [];
      let next = start;
      for (let requests = 0; requests < MOST_REQUESTS; requests++) {
        const page = await list(heddle, { cursor: next, limit: ROWS_PER_PAGE - items.length }, signal);
        items.push(...page.items);
        next = page.next;
        if (next === undefined || items.length === ROWS_PER_PAGE) break;
      }
      return { items, next, start };
    },
    [query, isFinal],
    () => isFinal,
  );

  const next = live.data?.next;
  const turn = (page: number): void => {
    if (page < cursors.length) changeQuery({ pages: cursors.slice(0, page).join(" ") });
    else if (live.data?.start === start) changeQuery({ pages: [...cursors, next].join(" ") });
  };
  return { ...live, pager: <Pager page={cursors.length} isLast={next === undefined} onTurn={turn} /> };
}

/** A listing that the server pages. */
import type { JSX } from "preact";
import { useMemo, useState } from "preact/hooks";
import type { Heddle } from "../../client/heddle.ts";
import type { Page } from "../../protocol/schemas/common.ts";
import { type Live, useLive } from "../live.ts";
import { Pager, ROWS_PER_PAGE } from "./table.tsx";

/** A filter that matches little gives short pages. So many are joined before the user is asked to go on. */
const MOST_REQUESTS = 10;

type List<T> = (heddle: Heddle, page: { cursor?: string; limit: number }, signal: AbortSignal) => Promise<Page<T>>;

export interface Listing<T> extends Live<Page<T>> {
  readonly pager: JSX.Element;
}

/** A change of `filters` goes back to the first page. */
export function useListing<T>(list: List<T>, filters: (string | undefined)[]): Listing<T> {
  const filter = useMemo(() => Symbol(), filters);
  const [place, setPlace] = useState<{ filter: symbol; cursors: string[] }>();
  const cursors = place?.filter === filter ? place.cursors : [];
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
    [filter, start],
  );

  const next = live.data?.next;
  const turn = (page: number): void => {
    if (page < cursors.length) setPlace({ filter, cursors: cursors.slice(0, page) });
    else if (next !== undefined && live.data?.start === start) setPlace({ filter, cursors: [...cursors, next] });
  };
  return { ...live, pager: <Pager page={cursors.length} isLast={next === undefined} onTurn={turn} /> };
}

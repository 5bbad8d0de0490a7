import type { ComponentChildren, JSX } from "preact";
import { useState } from "preact/hooks";

export interface Column<Row> {
  readonly title: string;
  /** `number` is aligned right, `name` is cut short if it is long, `text` may wrap, and `wide` takes the room that is left. */
  readonly kind?: "number" | "name" | "text" | "wide";
  /** In place of the title, which screen readers still get. */
  readonly head?: ComponentChildren;
  cell(row: Row): ComponentChildren;
}

interface Props<Row> {
  label: string;
  rows: readonly Row[];
  keyOf(row: Row): string | number;
  columns: readonly (Column<Row> | false)[];
}

export const ROWS_PER_PAGE = 50;

export function Table<Row>({ label, rows, keyOf, columns }: Props<Row>): JSX.Element {
  const shown = columns.filter((column) => column !== false);
  return (
    // biome-ignore lint/a11y/noNoninteractiveTabindex: on a narrow screen it scrolls, which the keyboard must be able to do
    <div class="scroller" tabIndex={0}>
      <table aria-label={label}>
        <thead>
          <tr>
            {shown.map(({ title, kind, head }) => (
              <th key={title} scope="col" class={kind}>
                <span class={head ? "unseen" : undefined}>{title}</span>
                {head}
              </th>
            ))}
          </tr>
        </thead>
        <tbody>
          {rows.map((row) => (
            <tr key={keyOf(row)}>
              {shown.map(({ title, kind, cell }) => (
                <td key={title} class={kind} data-title={title}>
                  {cell(row)}
                </td>
              ))}
            </tr>
          ))}
        </tbody>
      </table>
    </div>
  );
}

/** For rows that are all at hand. */
export function PagedTable<Row>({
  rows,
  perPage = ROWS_PER_PAGE,
  ...table
}: Props<Row> & { perPage?: number }): JSX.Element {
  const [wanted, setPage] = useState(0);
  const last = Math.max(Math.ceil(rows.length / perPage) - 1, 0);
  const page = Math.min(wanted, last);
  return (
    <>
      <Pager page={page} isLast={page === last} onTurn={setPage} />
      <Table {...table} rows={rows.slice(page * perPage, (page + 1) * perPage)} />
    </>
  );
}

/** Nothing if there is only one page. */
export function Pager({
  page,
  isLast,
  onTurn,
}: {
  page: number;
  isLast: boolean;
  onTurn(page: number): void;
}): JSX.Element | null {
  if (page === 0 && isLast) return null;
  // A button that was truly disabled would drop the keyboard's place.
  const turn = (text: string, to: number, isEnd: boolean): JSX.Element => (
    <button type="button" aria-disabled={isEnd} onClick={() => isEnd || onTurn(to)}>
      {text}
    </button>
  );
  return (
    <div class="pager">
      {turn("Previous", page - 1, page === 0)}
      <span class="quiet">Page {page + 1}</span>
      {turn("Next", page + 1, isLast)}
    </div>
  );
}

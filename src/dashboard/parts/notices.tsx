/** What stands in a page when there is nothing to show, or something is wrong. */
import type { ComponentChildren, JSX } from "preact";
import { ConnectionError } from "../../client/errors.ts";
import type { Live } from "../live.ts";

export function adviceFor(error: Error): string {
  if (error instanceof ConnectionError)
    return "The server does not answer. Check your connection, and that it is running.";
  // An id or a field's name keeps its case.
  return error.message.replace(/^[a-z](?=[a-z]* )/, (initial) => initial.toUpperCase()).replace(/\.?$/, ".");
}

export function Failure({ error, children }: { error: Error; children?: ComponentChildren }): JSX.Element {
  return (
    <p class="notice bad" role="alert">
      {adviceFor(error)} {children}
    </p>
  );
}

export function Empty({ children }: { children: ComponentChildren }): JSX.Element {
  return <p class="empty">{children}</p>;
}

export function NoNodes(): JSX.Element {
  return (
    <Empty>
      No machine has joined, so nothing can run yet. Run <code>heddle agent</code> on one, with a join token.
    </Empty>
  );
}

/** Its children once the data is there. After a failure they stay, under a notice that they may be out of date. */
export function Loaded<T>({
  live,
  children,
}: {
  live: Live<T>;
  children: (data: T) => ComponentChildren;
}): JSX.Element {
  const { data, error, refresh } = live;
  return (
    <>
      {error !== undefined && (
        <Failure error={error}>
          {data !== undefined && "What is shown may be out of date. "}
          <button type="button" onClick={refresh}>
            Try again
          </button>
        </Failure>
      )}
      {data !== undefined ? children(data) : error === undefined && <p class="empty loading">Loading…</p>}
    </>
  );
}

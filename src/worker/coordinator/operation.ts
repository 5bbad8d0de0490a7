/** The shape of the code that serves a route inside the coordinator. */
import { LIMITS } from "../../protocol/limits.ts";
import { type Refusal, refuse } from "../../protocol/problems.ts";
import type { BodyOf, QueryOf, RouteName } from "../../protocol/routes.ts";
import type { Page } from "../../protocol/schemas/common.ts";
import type { Answer, Call, Env } from "../env.ts";
import type { AuditEvent, Fields } from "../log.ts";
import type { Store } from "../storage/store.ts";
import type { Caller } from "./access.ts";
import type { Polls } from "./polls.ts";

/** Runs a step that no caller waits for. */
export type Step = (decide: (store: Store) => void) => void;

export interface Context {
  readonly env: Env;
  readonly store: Store;
  readonly caller: Caller;
  readonly polls: Polls;
  /** Logs what the caller did, once it is committed. */
  readonly audit: (event: AuditEvent, fields: Fields) => void;
  /** Runs a later step for the same caller, whose token is checked afresh. */
  readonly resume: (decide: (context: Context) => Decision) => Promise<Answer | Refusal>;
  /** Resolves when what is on its way to this node has arrived or failed. */
  readonly delivered: (node: string) => Promise<void>;
}

/**
 * An operation decides with no `await`, so nothing can come between its checks and its changes. It returns a refusal,
 * having changed nothing, or a function that makes the answer once the scheduling pass and the commit are done.
 */
export type Decision = Refusal | (() => Answer | Refusal | Promise<Answer | Refusal>);

export type Operations<Names extends RouteName> = {
  [Name in Names]: (context: Context, call: Call<QueryOf<Name>, BodyOf<Name>>) => Decision;
};

/** The number that a listing's cursor stands for. */
export function readCursor(cursor: string | undefined, first: number): number | Refusal {
  const position = Number(cursor ?? first);
  return Number.isSafeInteger(position)
    ? position
    : refuse("invalid-request", "cursor: send the `next` of a page", "cursor");
}

export function answer(value: unknown): Answer {
  return { json: JSON.stringify(value) };
}

/** One page from items in listing order. */
export function page<T, View>(
  items: Iterable<T>,
  limit: number | undefined,
  cursorOf: (item: T) => string,
  view: (item: T) => View,
): Page<View> {
  const most = limit ?? LIMITS.itemsPerPage;
  const taken = Iterator.from(items)
    .take(most + 1)
    .toArray();
  const next = taken.length > most ? cursorOf(taken[most - 1] as T) : undefined;
  return { items: taken.slice(0, most).map(view), next };
}

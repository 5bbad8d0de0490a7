import type { App } from "../protocol/schemas/apps.ts";
import type { Container } from "../protocol/schemas/containers.ts";
import type { Event, EventsReply } from "../protocol/schemas/events.ts";
import type { Connection } from "./connection.ts";
import { isRefused } from "./errors.ts";
import { items } from "./pages.ts";
import { Sightings } from "./sightings.ts";

export interface Reading extends EventsReply {
  /** Stands in for the containers' events up to `cursor`, when those are no longer kept. */
  listing?: Container[];
}

/** A place in one application's events. Each container's event passes it once, however replies overlap and whatever expires. */
export class EventReader {
  /** Of the latest event that has passed. */
  cursor: number;
  readonly #connection: Connection;
  readonly #app: string;
  readonly #sightings = new Sightings();

  constructor(connection: Connection, app: string, cursor: number) {
    this.#connection = connection;
    this.#app = app;
    this.cursor = cursor;
  }

  /** The events of a reply that have not passed yet. */
  accept({ cursor, events, listing }: Reading): Event[] {
    if (cursor <= this.cursor) return [];
    const rebuilt = listing === undefined ? [] : this.#sightings.catchUp(listing, cursor);
    const news = events.filter((event) => event.cursor > this.cursor && this.#sightings.admit(event));
    this.cursor = cursor;
    return rebuilt.concat(news);
  }

  /** The next events, without acknowledging any. The caller passes them through `accept`. */
  async fetch(waitMs: number, signal?: AbortSignal): Promise<Reading> {
    const query = { after: this.cursor, waitMs };
    try {
      return await this.#connection.json({ method: "GET", path: ["apps", this.#app, "events"], query, waitMs, signal });
    } catch (error) {
      if (!isRefused(error, "cursor-expired")) throw error;
      return this.#readState(signal);
    }
  }

  async #readState(signal?: AbortSignal): Promise<Reading> {
    // The cursor is read first, so whatever the listing is too early for comes as an event after it.
    const app = await this.#connection.json<App>({ method: "GET", path: ["apps", this.#app], signal });
    const { cursor, state, message, finishedAt } = app;
    const listing: Container[] = [];
    for await (const container of items<Container>(this.#connection, "containers", { app: this.#app }, signal)) {
      if (!this.#sightings.isOver(container)) listing.push(container);
    }
    const events = expiriesOf(app);
    if (finishedAt !== undefined && state !== "pending" && state !== "running")
      events.push({ cursor, at: finishedAt, type: "app.finished", state, message });
    return { cursor, listing, events };
  }
}

/** An ask does not say which of its expiries this is. Telling one twice is safer than leaving a master to wait for ever. */
function expiriesOf({ asks, cursor, finishedAt: at = Date.now() }: App): Event[] {
  const why = { code: "no-room", message: "it timed out, and the reason that it waited is no longer kept" } as const;
  return asks.flatMap(({ name, expired }): Event[] =>
    expired ? [{ cursor, at, type: "ask.expired", ask: name, waiting: expired, ...why }] : [],
  );
}

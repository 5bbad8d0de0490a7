import type { App } from "../protocol/schemas/apps.ts";
import type { Container } from "../protocol/schemas/containers.ts";
import type { Event, EventsReply } from "../protocol/schemas/events.ts";
import type { Connection } from "./connection.ts";
import { isRefused } from "./errors.ts";
import { items } from "./pages.ts";

/** The steps of a container's life, in order, each with the field that says when it was taken. */
const STEPS = [
  ["container.allocated", "allocatedAt"],
  ["container.started", "startedAt"],
  ["container.finished", "finishedAt"],
] as const;

/** A place in one application's events. Each event passes it once, however replies overlap and whatever expires. */
export class EventReader {
  /** Of the latest event that has passed. */
  cursor: number;
  readonly #connection: Connection;
  readonly #app: string;
  /** The latest step that has passed for each container, which is what tells a recovery what is news. */
  readonly #steps = new Map<string, number>();

  constructor(connection: Connection, app: string, cursor: number) {
    this.#connection = connection;
    this.#app = app;
    this.cursor = cursor;
  }

  /** The events of a reply that have not passed yet. */
  accept({ cursor, events }: EventsReply): Event[] {
    const news = events.filter((event) => event.cursor > this.cursor && this.#isNews(event));
    this.cursor = Math.max(this.cursor, cursor);
    return news;
  }

  /** The next events, without acknowledging any. The caller passes them through `accept`. */
  async fetch(waitMs: number, signal?: AbortSignal): Promise<EventsReply> {
    const query = { after: this.cursor, waitMs };
    try {
      return await this.#connection.json({ method: "GET", path: ["apps", this.#app, "events"], query, waitMs, signal });
    } catch (error) {
      if (!isRefused(error, "cursor-expired")) throw error;
      return this.#rebuild(signal);
    }
  }

  /** Stands in for events that are no longer kept, with ones made from the present state. They share one cursor. */
  async #rebuild(signal?: AbortSignal): Promise<EventsReply> {
    // The cursor is read first, so whatever the listing is too early for comes as an event after it.
    const app = await this.#connection.json<App>({ method: "GET", path: ["apps", this.#app], signal });
    const { cursor, state, message, finishedAt } = app;
    const events: Event[] = [];
    for await (const container of items<Container>(this.#connection, "containers", { app: this.#app }, signal)) {
      for (const [type, field] of STEPS) {
        const at = container[field];
        if (at !== undefined) events.push({ cursor, at, type, container });
      }
    }
    events.sort((a, b) => a.at - b.at);
    if (finishedAt !== undefined && state !== "pending" && state !== "running") {
      events.push({ cursor, at: finishedAt, type: "app.finished", state, message });
    }
    return { cursor, events };
  }

  #isNews(event: Event): boolean {
    const step = STEPS.findIndex(([type]) => type === event.type);
    if (step < 0 || !("container" in event)) return true;
    if (step <= (this.#steps.get(event.container.id) ?? -1)) return false;
    this.#steps.set(event.container.id, step);
    return true;
  }
}

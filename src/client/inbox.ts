import type { Event } from "../protocol/schemas/events.ts";

/** Events on their way to a master's code, and how far that code has finished with them. */
export class Inbox {
  #events: Event[] = [];
  #head = 0;
  #inHand: Event | undefined;
  #handled: number;
  #received: number;

  constructor(cursor: number) {
    this.#handled = cursor;
    this.#received = cursor;
  }

  get hasNext(): boolean {
    return this.#head < this.#events.length;
  }

  get isCaughtUp(): boolean {
    return this.#inHand === undefined && !this.hasNext;
  }

  /** The cursor that may be acknowledged. */
  get handled(): number {
    return this.isCaughtUp ? this.#received : this.#handled;
  }

  /** `cursor` also covers the events that were left out as none of the master's business. */
  add(events: Event[], cursor: number): void {
    this.#handled = this.handled;
    this.#received = cursor;
    for (const event of events) this.#events.push(event);
  }

  /** Counts the event before as handled, and hands out the next if there is one. */
  take(): Event | undefined {
    const next = this.#events[this.#head];
    // Rebuilt events share a cursor, which is handled only with the last of them.
    if (this.#inHand !== undefined && this.#inHand.cursor !== next?.cursor) this.#handled = this.#inHand.cursor;
    this.#inHand = next;
    if (next !== undefined && ++this.#head * 2 >= this.#events.length) {
      this.#events = this.#events.slice(this.#head);
      this.#head = 0;
    }
    return next;
  }
}

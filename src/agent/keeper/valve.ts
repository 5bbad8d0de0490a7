/**
 * Holds a container's output back while more of it would overwrite what a follower has yet to read. The container then
 * blocks as it would on any full pipe, but only for followers that keep reading. A flood is held back too, as copying
 * it takes CPU that no container is charged for.
 */
import type { Readable } from "node:stream";
import { KEPT_BYTES } from "../logs/ring.ts";

/** The rest of the log takes what is still in the pipe when the container ends. */
const MOST_UNREAD_BYTES = KEPT_BYTES - 2 * 1024 * 1024;
/** A follower that has not read for this long is dead or stalled. */
const FOLLOWER_PATIENCE_MS = 5000;
/** A follower's first read has to come by way of the server, and a fast writer could outrun it. */
const FIRST_READ_MS = 3000;
/** Past a burst of one second's worth, a pipe is read this seldom. A read takes up to 64 KiB. */
const READ_EVERY_MS = 2;
const BURST_MS = 1000;

interface Follower {
  offset: number;
  untilMs: number;
}

export class Valve {
  readonly source: Readable;
  #followers: Follower[] = [{ offset: 0, untilMs: performance.now() + FIRST_READ_MS }];
  #size = 0;
  #nextReadMs = Number.NEGATIVE_INFINITY;
  #isOpenForGood = false;
  #timer: NodeJS.Timeout | undefined;

  constructor(source: Readable) {
    this.source = source;
  }

  onWritten(size: number): void {
    this.#size = size;
    this.#nextReadMs = Math.max(this.#nextReadMs, performance.now() - BURST_MS) + READ_EVERY_MS;
    this.#adjust();
  }

  /** Followers have no names. A read continues the one that had got to where it begins. */
  onRead(from: number, to: number): void {
    const index = this.#followers.findIndex(({ offset }) => offset === from);
    if (index >= 0) this.#followers.splice(index, 1);
    this.#followers.push({ offset: to, untilMs: performance.now() + FOLLOWER_PATIENCE_MS });
    this.#adjust();
  }

  /** For when the container can write no more. */
  openForGood(): void {
    this.#isOpenForGood = true;
    this.#adjust();
  }

  #adjust(): void {
    const nowMs = performance.now();
    this.#followers = this.#followers.filter(({ untilMs }) => untilMs > nowMs && !this.#isOpenForGood);
    const laggard = this.#followers.find(({ offset }) => this.#size - offset > MOST_UNREAD_BYTES);
    const waitMs = this.#isOpenForGood ? 0 : (laggard?.untilMs ?? this.#nextReadMs) - nowMs;
    clearTimeout(this.#timer);
    if (waitMs <= 0) {
      this.source.resume();
    } else {
      this.source.pause();
      this.#timer = setTimeout(() => this.#adjust(), Math.ceil(waitMs));
    }
  }
}

/**
 * Copies the output of any number of containers with a bounded number of requests. A few streams are followed as they
 * are written. The others are read now and then while they run, and to their end once they have finished.
 */
import { type Container, type Heddle, isRefused, type LogStream } from "../../client/index.ts";
import { nameContainer } from "../../client/wording/index.ts";
import { LIMITS } from "../../protocol/limits.ts";
import { note } from "../terminal.ts";
import { type OutputMode, openSink, type Sink } from "./sink.ts";

const MOST_FOLLOWED = 16;
const MOST_READ = 16;
/** Visits to running streams are spread out to about 50 a second, and come at most every second to each. */
const VISIT_SPACING_MS = 20;
const LEAST_PAUSE_MS = 1000;

export interface OutputOptions {
  mode: OutputMode;
  /** Both by default. */
  stream?: LogStream;
  /** Go on to each container's end, and wait for a machine that does not answer. */
  follow: boolean;
}

interface Source {
  container: Container;
  finished: boolean;
  /** Each cuts short a pause between two visits. */
  wakers: Set<() => void>;
}

interface Tail {
  source: Source;
  stream: LogStream;
  sink: Sink;
  offset: number;
}

export class OutputCopier {
  /** False if some output could not be had. The user has been told why. */
  isWhole = true;
  readonly #heddle: Heddle;
  readonly #options: OutputOptions;
  readonly #running = new Map<string, Source>();
  /** The latest copy for each index, which that index's next run waits for. */
  readonly #copies = new Map<string, Promise<void>>();
  readonly #reads = new Turns(MOST_READ);
  readonly #told = new Set<string>();
  #followed = 0;

  constructor(heddle: Heddle, options: OutputOptions) {
    this.#heddle = heddle;
    this.#options = options;
  }

  /** Takes a container when it is first seen to have started, and again when it finishes. */
  add(container: Container): void {
    const known = this.#running.get(container.id);
    const source = known ?? { container, finished: false, wakers: new Set() };
    source.finished = container.state === "finished" || !this.#options.follow;
    if (source.finished) this.#running.delete(container.id);
    else this.#running.set(container.id, source);
    for (const wake of source.wakers) wake();
    if (known !== undefined || (source.finished && container.startedAt === undefined)) return;
    const { stream } = this.#options;
    for (const name of stream ? [stream] : (["stdout", "stderr"] as const)) this.#enqueue(source, name);
  }

  async done(): Promise<void> {
    await Promise.all(this.#copies.values());
  }

  #enqueue(source: Source, stream: LogStream): void {
    const { container } = source;
    const key = `${container.ask} ${container.index} ${stream}`;
    const tail = { source, stream, offset: 0, sink: openSink(this.#options.mode, container, stream) };
    const copy = Promise.resolve(this.#copies.get(key)).then(async () => {
      await this.#copy(tail).catch((error) =>
        this.#lose(`The ${stream} of ${nameContainer(container)} is incomplete: ${error.message}`),
      );
      await tail.sink.end();
      if (this.#copies.get(key) === copy) this.#copies.delete(key);
    });
    this.#copies.set(key, copy);
  }

  async #copy(tail: Tail): Promise<void> {
    const { source } = tail;
    /** A stream that writes much could outrun what its machine keeps, so it gets no pause. */
    let isBusy = false;
    while (true) {
      const isLastRead = source.finished;
      if (!isLastRead && this.#followed < MOST_FOLLOWED) {
        this.#followed++;
        if (await this.#read(tail, true).finally(() => this.#followed--)) return;
      } else {
        if (!isLastRead && !isBusy) await this.#pause(source);
        const toEnd = source.finished;
        const from = tail.offset;
        // A follower is made to wait for a silent machine, where another reader would get only the kept end.
        const hasRead = await this.#reads.take(() => this.#read(tail, toEnd && this.#options.follow));
        if (hasRead && toEnd) return;
        isBusy = tail.offset - from >= LIMITS.logReadBytes;
        if (!toEnd) continue;
      }
      await this.#pause(source);
    }
  }

  /** False if the machine did not answer and is worth waiting for. Waiting here would hold up other machines' output. */
  async #read(tail: Tail, follow: boolean): Promise<boolean> {
    const { container } = tail.source;
    const { stream, offset } = tail;
    const skip = (bytes: number, why: string): void => {
      tail.offset += bytes;
      // What comes after the gap does not continue the line before it.
      void tail.sink.end();
      this.#lose(`${bytes} bytes of the ${stream} of ${nameContainer(container)} ${why}.`);
    };
    const onDropped = (bytes: number): void =>
      skip(bytes, "were dropped: only the end of a stream is kept. Write large results to a file");
    const onTailOnly = (bytes: number): void =>
      skip(bytes, `cannot be read now: ${container.node} does not answer. Try again when it is back`);
    try {
      for await (const bytes of this.#heddle.logs(container.id, { stream, offset, follow, onDropped, onTailOnly })) {
        tail.offset += bytes.length;
        await tail.sink.write(bytes);
      }
      return true;
    } catch (error) {
      if (!this.#options.follow || !isRefused(error, "node-unreachable")) throw error;
      if (!this.#told.has(container.node)) note(`Waiting for ${container.node} to answer, for its output.`);
      this.#told.add(container.node);
      return false;
    }
  }

  #pause({ wakers, finished }: Source): Promise<void> {
    return new Promise((resolve) => {
      const wake = (): void => {
        clearTimeout(timer);
        wakers.delete(wake);
        resolve();
      };
      const timer = setTimeout(wake, Math.max(LEAST_PAUSE_MS, finished ? 0 : this.#copies.size * VISIT_SPACING_MS));
      wakers.add(wake);
    });
  }

  #lose(message: string): void {
    this.isWhole = false;
    note(message);
  }
}

/** Lets a fixed number of tasks run at once, in order of arrival. */
class Turns {
  readonly #waiting = new Set<() => void>();
  #free: number;

  constructor(count: number) {
    this.#free = count;
  }

  async take<T>(task: () => Promise<T>): Promise<T> {
    if (this.#free > 0) this.#free--;
    else await new Promise<void>((resolve) => this.#waiting.add(resolve));
    try {
      return await task();
    } finally {
      const [next] = this.#waiting;
      if (next === undefined) this.#free++;
      else if (this.#waiting.delete(next)) next();
    }
  }
}

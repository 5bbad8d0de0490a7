import type { App, Event, Heddle } from "../../client/index.ts";
import { totalOf } from "../../client/wording/index.ts";
import { canDrawProgress, drawProgress, endProgress } from "../display/progress-line.ts";
import { note } from "../terminal.ts";

const DRAW_EVERY_MS = 250;
/** Where no line can be redrawn, as in a log. */
const NOTE_EVERY_MS = 60_000;

/** Shows how far an application with several containers has come. Its events say when to read its counts again. */
export class ArrayProgress {
  readonly #heddle: Pick<Heddle, "getApp">;
  readonly #app: string;
  readonly #isDrawn: boolean;
  readonly #stop = new AbortController();
  #timer: NodeJS.Timeout | undefined;
  #isStale = false;

  constructor(heddle: Pick<Heddle, "getApp">, app: App, isDrawn: boolean = canDrawProgress()) {
    this.#heddle = heddle;
    this.#app = app.id;
    this.#isDrawn = isDrawn;
    // One container's output is passed on as it comes, in parts of lines that a progress line would erase.
    if (app.kind === "job" && totalOf(app, "count") <= 1) this.#stop.abort();
    this.#readSoon();
  }

  hear({ type }: Event): void {
    if (type === "container.allocated" || type === "container.finished") this.#readSoon();
  }

  stop(): void {
    clearTimeout(this.#timer);
    this.#stop.abort();
    endProgress();
  }

  #readSoon(): void {
    this.#isStale = true;
    if (this.#stop.signal.aborted) return;
    this.#timer ??= setTimeout(() => this.#read(), this.#isDrawn ? DRAW_EVERY_MS : NOTE_EVERY_MS);
  }

  async #read(): Promise<void> {
    const { signal } = this.#stop;
    this.#isStale = false;
    // The events report a failure of the connection; here it only means that there is nothing to show.
    const app = await this.#heddle.getApp(this.#app, signal).catch(() => undefined);
    this.#timer = undefined;
    if (this.#isStale) this.#readSoon();
    if (app === undefined || signal.aborted || totalOf(app, "count") === 0) return;
    const [count, failed] = [totalOf(app, "count"), totalOf(app, "failed")];
    const done = totalOf(app, "succeeded") + failed;
    const others = Object.entries({ failed, running: totalOf(app, "live"), waiting: totalOf(app, "waiting") })
      .filter(([, number]) => number > 0)
      .map(([word, number]) => `, ${number} ${word}`);
    const text = `${app.id}: ${done}/${count} done${others.join("")}`;
    if (this.#isDrawn) drawProgress(done / count, text);
    else note(text);
  }
}

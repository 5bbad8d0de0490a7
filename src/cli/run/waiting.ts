import type { Event, Heddle, Wait } from "../../client/index.ts";
import { describeWait } from "../../client/wording/index.ts";
import { note } from "../terminal.ts";

/** How long a job goes without a grant before it is said to wait. An array that is being served in turn says nothing. */
const IDLE_PATIENCE_MS = 1000;
const RUNNING_PATIENCE_MS = 5000;
/** An explanation tries every node, so a long wait asks less and less often. */
const LONGEST_PAUSE_MS = 5000;

/** Passes on the server's explanation while a job waits, and again whenever the reason changes. */
export class WaitReporter {
  readonly #heddle: Heddle;
  readonly #app: string;
  readonly #stop = new AbortController();
  #timer: NodeJS.Timeout | undefined;
  #live: number;
  #said: string | undefined;

  constructor(heddle: Heddle, app: string, live = 0) {
    this.#heddle = heddle;
    this.#app = app;
    this.#live = live;
    this.#askIn(live === 0 ? IDLE_PATIENCE_MS : RUNNING_PATIENCE_MS);
  }

  hear({ type }: Event): void {
    if (type === "container.preempting") this.#said = undefined;
    if (type !== "container.allocated" && type !== "container.finished") return;
    this.#live += type === "container.allocated" ? 1 : -1;
    if (this.#live === 0) this.#askIn(IDLE_PATIENCE_MS);
    else if (type === "container.allocated" || this.#timer === undefined) this.#askIn(RUNNING_PATIENCE_MS);
  }

  stop(): void {
    clearTimeout(this.#timer);
    this.#timer = undefined;
    this.#stop.abort();
  }

  #askIn(delayMs: number): void {
    clearTimeout(this.#timer);
    const mine = setTimeout(async () => {
      const live = this.#live;
      // The events report a failure of the connection; here it only means that there is nothing to say.
      const explanation = await this.#heddle.explainApp(this.#app, this.#stop.signal).catch(() => undefined);
      if (this.#timer !== mine) return;
      this.#timer = undefined;
      const [wait] = explanation?.asks ?? [];
      if (wait !== undefined) this.#say(wait);
      // Once nothing waits, only a container's end can change that.
      const isServed = explanation?.asks.length === 0 && live === this.#live;
      if (isServed) this.#said = undefined;
      else this.#askIn(Math.min(2 * delayMs, LONGEST_PAUSE_MS));
    }, delayMs);
    this.#timer = mine;
  }

  #say(wait: Wait): void {
    // The message is no use for telling a change, as its figures move all the time.
    const gist = [wait.reason, ...(wait.reason === "no-match" ? Object.keys(wait.ruledOut).sort() : [])].join();
    // `--max-running` is the user's own wish.
    if (gist !== this.#said && wait.reason !== "max-running") note(describeWait(this.#app, wait));
    this.#said = gist;
  }
}

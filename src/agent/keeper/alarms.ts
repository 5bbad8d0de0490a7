/** Timers count elapsed time and overflow after 24 days, so a long wait looks at the clock again this often. */
const LONGEST_WAIT_MS = 1000;

/** At most one alarm for each container, by this machine's calendar clock. */
export class Alarms {
  readonly #timers = new Map<string, NodeJS.Timeout>();
  readonly #onDue: (id: string) => void;

  constructor(onDue: (id: string) => void) {
    this.#onDue = onDue;
  }

  set(id: string, at: number): void {
    this.clear(id);
    const check = (): void => {
      if (Date.now() < at) {
        this.set(id, at);
      } else {
        this.clear(id);
        this.#onDue(id);
      }
    };
    this.#timers.set(id, setTimeout(check, Math.max(0, Math.min(at - Date.now(), LONGEST_WAIT_MS))));
  }

  clear(id: string): void {
    clearTimeout(this.#timers.get(id));
    this.#timers.delete(id);
  }
}

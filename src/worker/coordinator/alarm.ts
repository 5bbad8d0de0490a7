/** An alarm may be up to a minute late. One that is later than this was dropped. */
const DROPPED_AFTER_MS = 90_000;

/** Setting the alarm is a billed write, so it is only ever moved earlier. Going off with nothing to do is harmless. */
export class Alarm {
  readonly #storage: DurableObjectStorage;
  #armedAt = Infinity;

  constructor(storage: DurableObjectStorage) {
    this.#storage = storage;
  }

  async load(): Promise<void> {
    this.#armedAt = (await this.#storage.getAlarm()) ?? Infinity;
  }

  onFired(): void {
    this.#armedAt = Infinity;
  }

  /** The write joins the commit of the step that calls this. */
  ensure(wantedAt: number, now: number): void {
    if (this.#armedAt < now - DROPPED_AFTER_MS) this.#armedAt = Infinity;
    // An alarm set for exactly now can be lost.
    const at = Math.max(Math.ceil(wantedAt), now + 1);
    if (at >= this.#armedAt) return;
    this.#armedAt = at;
    void this.#storage.setAlarm(at);
  }
}

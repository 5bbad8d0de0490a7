/** Updates by someone who is not the master. However many of an application's are awaited, one poll serves them all. */
import type { AllocateReply, AllocateRequest, App } from "../protocol/schemas/apps.ts";
import type { Container } from "../protocol/schemas/containers.ts";
import { type Connection, POLL_MS } from "./connection.ts";
import { isRefused } from "./errors.ts";
import { EventReader } from "./event-reader.ts";
import { AwaitedUpdates, type NamedUpdate } from "./updates.ts";

export interface UpdateOptions {
  /** Stops the waiting, and not the update. */
  signal?: AbortSignal;
  /** Told once the server has the request, unless that is also the end of it. */
  onPending?: () => void;
}

interface Watch {
  readonly awaited: AwaitedUpdates;
  readonly calls: Set<Promise<unknown>>;
  readonly stop: AbortController;
}

export class Operator {
  readonly #connection: Connection;
  readonly #watches = new Map<string, Watch>();

  constructor(connection: Connection) {
    this.#connection = connection;
  }

  update(update: NamedUpdate, options: UpdateOptions): Promise<Container> {
    return this.#request(update.container, { update: [update] }, (awaited) => awaited.expect(update), options);
  }

  cancel(container: string): Promise<Container> {
    return this.#request(container, { cancelUpdate: [container] }, (awaited, cursor) => {
      const answer = awaited.expectCancellation(container);
      awaited.dateCancellation(container, cursor);
      return answer;
    });
  }

  async #request(
    container: string,
    body: AllocateRequest,
    expect: (awaited: AwaitedUpdates, cursor: number) => Promise<Container>,
    { signal, onPending }: UpdateOptions = {},
  ): Promise<Container> {
    const { app } = await this.#connection.json<Container>({ method: "GET", path: ["containers", container], signal });
    // The cursor comes first: if the reply is lost, the repeat does nothing and would not bring the answer again.
    const { cursor } = await this.#connection.json<App>({ method: "GET", path: ["apps", app], signal });
    const watch = this.#watches.get(app) ?? this.#watch(app, cursor);
    const { awaited, calls } = watch;
    const answer = expect(awaited, cursor);
    const abandon = (): void => awaited.abandon(container, answer, signal?.reason);
    signal?.addEventListener("abort", abandon);
    const call = this.#send(app, { ...body, after: cursor }, awaited, signal).catch((error) =>
      awaited.abandon(container, answer, error),
    );
    calls.add(call);
    try {
      // Of two that have both settled, the first wins.
      if ((await Promise.race([answer, call])) === undefined) onPending?.();
      return await answer;
    } finally {
      calls.delete(call);
      signal?.removeEventListener("abort", abandon);
      if (awaited.isEmpty) this.#close(app, watch);
    }
  }

  async #send(app: string, body: AllocateRequest, awaited: AwaitedUpdates, signal?: AbortSignal): Promise<void> {
    try {
      const path = ["apps", app, "allocate"];
      awaited.hear((await this.#connection.json<AllocateReply>({ method: "POST", path, body, signal })).events);
    } catch (error) {
      // The change was made, and the watch finds its answer.
      if (!isRefused(error, "cursor-expired")) throw error;
    }
  }

  #watch(app: string, cursor: number): Watch {
    const watch: Watch = { awaited: new AwaitedUpdates(), calls: new Set(), stop: new AbortController() };
    this.#watches.set(app, watch);
    this.#follow(app, cursor, watch).catch((error) => {
      this.#close(app, watch);
      watch.awaited.abandonAll(error);
    });
    return watch;
  }

  async #follow(app: string, cursor: number, { awaited, calls, stop: { signal } }: Watch): Promise<void> {
    const reader = new EventReader(this.#connection, app, cursor);
    while (!signal.aborted) {
      const reading = await reader.fetch(POLL_MS, signal);
      reader.accept(reading);
      awaited.hear(reading.events);
      if (reading.listing !== undefined) await awaited.recover(this.#connection, app, Promise.all(calls), signal);
    }
  }

  #close(app: string, watch: Watch): void {
    if (this.#watches.get(app) === watch) this.#watches.delete(app);
    watch.stop.abort();
  }
}

/**
 * An attempt's traffic with the server, in two loops. One sends changes, a call at a time so that `seq` has no gaps.
 * The other keeps a poll open, which brings events and is the heartbeat.
 */
import { MASTER_ASK } from "../protocol/ids.ts";
import type { AllocateReply, AllocateRequest, App } from "../protocol/schemas/apps.ts";
import type { Container } from "../protocol/schemas/containers.ts";
import type { Event } from "../protocol/schemas/events.ts";
import { ChangeQueue } from "./changes.ts";
import { type Connection, POLL_MS } from "./connection.ts";
import { isRefused, UpdateError } from "./errors.ts";
import { EventReader, type Reading } from "./event-reader.ts";
import { Inbox } from "./inbox.ts";
import { isAboutContainer } from "./sightings.ts";
import { AwaitedUpdates, type NamedUpdate } from "./updates.ts";

export class Attempt {
  headroom: AllocateReply["headroom"] | undefined;
  readonly #connection: Connection;
  readonly #app: string;
  readonly #reader: EventReader;
  readonly #inbox: Inbox;
  readonly #changes = new ChangeQueue();
  readonly #awaited = new AwaitedUpdates();
  readonly #stop = new AbortController();
  #failure: unknown;
  #progress = Promise.withResolvers<void>();
  #sentSeq = 0;
  #appliedSeq = 0;
  #acknowledged: number;
  #allocatedAt = Date.now();
  #readingAhead = false;

  constructor(connection: Connection, app: string, cursor: number) {
    this.#connection = connection;
    this.#app = app;
    this.#reader = new EventReader(connection, app, cursor);
    this.#inbox = new Inbox(cursor);
    this.#acknowledged = cursor;
    Promise.all([this.#keepSending(), this.#keepPolling()]).catch((error) => this.stop(error));
  }

  get isStopped(): boolean {
    return this.#stop.signal.aborted;
  }

  change(edit: (changes: ChangeQueue) => void): void {
    edit(this.#changes);
    this.#notify();
  }

  update(update: NamedUpdate): Promise<Container> {
    this.change((changes) => changes.update(update));
    return this.#unlessStopped(this.#awaited.expect(update));
  }

  cancelUpdate(container: string): Promise<Container> {
    this.change((changes) => changes.cancelUpdate(container));
    return this.#unlessStopped(this.#awaited.expectCancellation(container));
  }

  /** Asking for the next event is what says that the one before has been handled. */
  async next(): Promise<Event | undefined> {
    while (true) {
      if (this.#failure !== undefined) throw this.#failure;
      const event = this.#inbox.take();
      if (event !== undefined || this.isStopped) return event;
      this.#notify();
      await this.#until(() => this.#inbox.hasNext);
    }
  }

  async flush(): Promise<void> {
    const seq = this.#sentSeq + this.#changes.length;
    await this.#until(() => this.#appliedSeq >= seq);
    if (this.#failure !== undefined) throw this.#failure;
    if (this.#appliedSeq < seq) throw new Error(`The master of ${this.#app} has stopped, so a change was not made`);
  }

  /** Tells the server how far the master's code has come, if it does not know. */
  async acknowledge(): Promise<void> {
    const after = this.#inbox.handled;
    if (this.#isIdle && after > this.#acknowledged) await this.#allocate({ after });
  }

  stop(failure?: unknown): void {
    if (this.isStopped) return;
    this.#failure = failure;
    this.#stop.abort();
    this.#abandonUpdates();
    this.#notify();
  }

  #unlessStopped(answer: Promise<Container>): Promise<Container> {
    if (this.isStopped) this.#abandonUpdates();
    return answer;
  }

  #abandonUpdates(): void {
    const message = `the master of ${this.#app} stopped before it had the answer`;
    this.#awaited.abandonAll(this.#failure ?? new UpdateError("abandoned", message));
  }

  get #isIdle(): boolean {
    return this.#changes.length === 0 && this.#appliedSeq === this.#sentSeq;
  }

  /** A poll that reads ahead acknowledges nothing, so another call has to. */
  get #owesAcknowledgement(): boolean {
    return this.#readingAhead && this.#inbox.isCaughtUp && this.#inbox.handled > this.#acknowledged;
  }

  async #keepSending(): Promise<void> {
    while (true) {
      await this.#until(() => this.#changes.length > 0 || this.#owesAcknowledgement);
      await endOfTick();
      if (this.isStopped) return;
      const changes = this.#changes.take();
      // An event is acknowledged no sooner than the changes that it led to are made, so a crash loses neither.
      const after = this.#changes.length === 0 ? this.#inbox.handled : this.#acknowledged;
      const body = changes === undefined ? { after } : { seq: ++this.#sentSeq, after, ...changes };
      if (changes?.cancelUpdate?.length) await this.#dateCancellations(changes.cancelUpdate);
      await this.#allocate(body);
    }
  }

  /** The reader may be behind, so its cursor would let an earlier attempt's answer pass for the new one. */
  async #dateCancellations(containers: string[]): Promise<void> {
    const { signal } = this.#stop;
    const { cursor } = await this.#connection.json<App>({ method: "GET", path: ["apps", this.#app], signal });
    for (const container of containers) this.#awaited.dateCancellation(container, cursor);
  }

  async #keepPolling(): Promise<void> {
    while (true) {
      await this.#until(() => this.#isIdle);
      // The master's code gets its turn first. If that leads to a change, its call brings the events.
      await endOfTick();
      if (this.isStopped) return;
      if (!this.#isIdle) continue;
      if (this.#inbox.isCaughtUp) await this.#allocate({ after: this.#inbox.handled, waitMs: POLL_MS });
      else await this.#pollWhileBusy();
    }
  }

  async #pollWhileBusy(): Promise<void> {
    // Only a reply to `allocate` can bring a fresh token.
    if (Date.now() - this.#allocatedAt >= POLL_MS) await this.#allocate({ after: this.#acknowledged });
    this.#readingAhead = true;
    this.#notify();
    this.#receive(await this.#reader.fetch(POLL_MS, this.#stop.signal));
    this.#readingAhead = false;
  }

  async #allocate(body: AllocateRequest): Promise<void> {
    const { signal } = this.#stop;
    const call = { path: ["apps", this.#app, "allocate"], body, waitMs: body.waitMs, signal };
    this.#allocatedAt = Date.now();
    const reply = await this.#connection.json<AllocateReply>({ method: "POST", ...call }).then(
      (answer) => {
        this.#connection.token = answer.token ?? this.#connection.token;
        this.headroom = answer.headroom;
        return answer;
      },
      (error) => {
        if (!isRefused(error, "cursor-expired")) throw error;
        // The call's changes were made. Only its reading failed.
        return this.#reader.fetch(0, signal);
      },
    );
    this.#acknowledged = Math.max(this.#acknowledged, body.after ?? 0);
    this.#appliedSeq = Math.max(this.#appliedSeq, body.seq ?? 0);
    this.#receive(reply);
  }

  #receive(reply: Reading): void {
    this.#awaited.hear(reply.events);
    if (reply.listing !== undefined)
      this.#awaited
        .recover(this.#connection, this.#app, this.flush(), this.#stop.signal)
        .catch((error) => this.stop(error));
    // All that a managed master can do about its own container is to renew it.
    const events = this.#reader
      .accept(reply)
      .filter(
        (event) =>
          !isAboutContainer(event) || event.container.ask !== MASTER_ASK || event.type === "container.expiring",
      );
    this.#inbox.add(events, this.#reader.cursor);
    if (events.at(-1)?.type === "app.finished") this.stop();
    this.#notify();
  }

  /** Also returns once the attempt has stopped. */
  async #until(condition: () => boolean): Promise<void> {
    while (!condition() && !this.isStopped) await this.#progress.promise;
  }

  #notify(): void {
    this.#progress.resolve();
    this.#progress = Promise.withResolvers();
  }
}

/** After all that is ready to run has run. A timer, which is all that browsers have, takes a millisecond. */
function endOfTick(): Promise<void> {
  return new Promise((resolve) => (globalThis.setImmediate ?? setTimeout)(() => resolve()));
}

/** Updates and cancellations that someone waits for, and the events that end them. */
import { equal, withDimensions } from "../protocol/resources.ts";
import type { Container } from "../protocol/schemas/containers.ts";
import type { Event } from "../protocol/schemas/events.ts";
import type { Lease } from "../protocol/schemas/leases.ts";
import type { UpdateRequest } from "../protocol/schemas/updates.ts";
import type { Connection } from "./connection.ts";
import { UpdateError } from "./errors.ts";
import { items } from "./pages.ts";

/** What a container is to become. Whatever is left out stays as it is. */
export type Change = Omit<UpdateRequest, "container" | "ref">;

export type NamedUpdate = UpdateRequest & { ref: string };

interface Waiter extends PromiseWithResolvers<Container> {
  readonly container: string;
  readonly askedAt: number;
  /** Absent for a cancellation. */
  readonly update?: NamedUpdate;
  /** A cancellation has no ref, so only its place in the events tells its answer from an earlier one's. */
  after?: number;
}

const CANCELLATIONS = {
  cancelled: "it was cancelled",
  replaced: "a newer update took its place",
  "container-ended": "the container was stopped or has ended",
} as const;

/** A copy, since the caller may change its object while the update waits. */
export function named(container: string, change: Change): NamedUpdate {
  return { ...structuredClone(change), container, ref: crypto.randomUUID() };
}

/** A denial is an ordinary answer, and an event too, so one that nobody awaits must not end the process. */
export function optionalToAwait<T>(promise: Promise<T>): Promise<T> {
  promise.catch(() => undefined);
  return promise;
}

/** Of one application. */
export class AwaitedUpdates {
  readonly #byContainer = new Map<string, Set<Waiter>>();
  readonly #byRef = new Map<string, Waiter>();

  get isEmpty(): boolean {
    return this.#byContainer.size === 0;
  }

  expect(update: NamedUpdate): Promise<Container> {
    return this.#add(update.container, update);
  }

  /** No event ends it before `dateCancellation`. */
  expectCancellation(container: string): Promise<Container> {
    return this.#add(container);
  }

  /** The container's oldest unsent cancellation is about to be sent, and its answer will come after `cursor`. */
  dateCancellation(container: string, cursor: number): void {
    const waiter = this.#cancellationsOf(container).find(({ after }) => after === undefined);
    if (waiter !== undefined) waiter.after = cursor;
  }

  /** Takes events as they come off the wire, repeats included, so that no slow consumer holds an answer up. */
  hear(events: Event[]): void {
    if (this.isEmpty) return;
    for (const event of events) {
      const answer = answerIn(event);
      if (answer === undefined) continue;
      const waiter = this.#byRef.get(answer.ref ?? "");
      if (waiter !== undefined) this.#end(waiter, answer.result);
      if (event.type === "update.cancelled" && event.code === "cancelled")
        this.#endCancellations(event.container.id, event.cursor, event.container);
      if (event.type === "request.rejected" && event.field.startsWith("cancelUpdate"))
        this.#endCancellations(event.item, event.cursor, answer.result);
    }
  }

  /**
   * After events have expired, ends those whose answer may have been among them, by how the containers are now.
   * `delivered` resolves once the server has every request made so far.
   */
  async recover(connection: Connection, app: string, delivered: Promise<unknown>, signal: AbortSignal): Promise<void> {
    const doubtful = this.#all();
    await delivered;
    if (doubtful.length === 0) return;
    const live = new Map<string, Container>();
    for await (const container of items<Container>(connection, "containers", { app, state: "live" }, signal))
      live.set(container.id, container);
    for (const waiter of doubtful) {
      const result = resultByState(waiter, live.get(waiter.container));
      if (result !== undefined) this.#end(waiter, result);
    }
  }

  /** Stops waiting for one, by the promise that was given for it. */
  abandon(container: string, promise: Promise<Container>, reason: unknown): void {
    const waiter = [...(this.#byContainer.get(container) ?? [])].find((each) => each.promise === promise);
    if (waiter !== undefined) this.#remove(waiter).reject(reason);
  }

  abandonAll(reason: unknown): void {
    for (const waiter of this.#all()) this.#remove(waiter).reject(reason);
  }

  #all(): Waiter[] {
    return [...this.#byContainer.values()].flatMap((waiters) => [...waiters]);
  }

  #cancellationsOf(container: string): Waiter[] {
    return [...(this.#byContainer.get(container) ?? [])].filter(({ update }) => update === undefined);
  }

  #endCancellations(container: string, cursor: number, result: Container | UpdateError): void {
    for (const waiter of this.#cancellationsOf(container))
      if (cursor > (waiter.after ?? Infinity)) this.#end(waiter, result);
  }

  #add(container: string, update?: NamedUpdate): Promise<Container> {
    const waiter: Waiter = { container, update, askedAt: Date.now(), ...Promise.withResolvers<Container>() };
    this.#byContainer.set(container, (this.#byContainer.get(container) ?? new Set<Waiter>()).add(waiter));
    if (update !== undefined) this.#byRef.set(update.ref, waiter);
    return optionalToAwait(waiter.promise);
  }

  #end(waiter: Waiter, result: Container | UpdateError): void {
    const { resolve, reject } = this.#remove(waiter);
    if (result instanceof UpdateError) reject(result);
    else resolve(result);
  }

  #remove(waiter: Waiter): Waiter {
    const { container, update } = waiter;
    const waiters = this.#byContainer.get(container);
    if (waiters?.delete(waiter) && waiters.size === 0) this.#byContainer.delete(container);
    if (update !== undefined) this.#byRef.delete(update.ref);
    return waiter;
  }
}

function answerIn(event: Event): { ref?: string; result: Container | UpdateError } | undefined {
  switch (event.type) {
    case "container.updated":
      return { ref: event.update.ref, result: event.container };
    case "update.denied":
      return { ref: event.update.ref, result: new UpdateError(event.code, event.message, event.container) };
    case "update.cancelled":
      return { ref: event.update.ref, result: new UpdateError(event.code, CANCELLATIONS[event.code], event.container) };
    case "request.rejected":
      return { ref: event.ref, result: new UpdateError(event.code, event.message, event.container) };
    default:
      return undefined;
  }
}

/** Nothing if the update is still pending, so that its event is yet to come. */
function resultByState(
  { update, askedAt }: Waiter,
  container: Container | undefined,
): Container | UpdateError | undefined {
  if (container === undefined || container.state === "stopping")
    return new UpdateError("container-ended", CANCELLATIONS["container-ended"], container);
  const { resources, execution, pendingUpdate, nextUpdate, pendingRenewal } = container;
  if (update !== undefined && [pendingUpdate?.ref, nextUpdate?.ref, pendingRenewal?.ref].includes(update.ref))
    return undefined;
  const isInForce =
    update !== undefined &&
    (update.lease === undefined || hasLease(container, update.lease, askedAt)) &&
    (update.execution ?? execution) === execution &&
    equal(withDimensions(resources, update.resources), resources);
  if (isInForce) return container;
  return new UpdateError("answer-expired", "the event that answered it is no longer kept", container);
}

/** A renewal counts from when the server had it, which was between the asking and now. */
function hasLease({ forever, leaseEndsAt = 0 }: Container, lease: Lease, askedAt: number): boolean {
  if (lease === "forever") return forever === true;
  const renewedAt = leaseEndsAt - lease.durationMs;
  return renewedAt >= askedAt && renewedAt <= Date.now();
}

import { containerSerial } from "../protocol/ids.ts";
import type { Container } from "../protocol/schemas/containers.ts";
import type { Event } from "../protocol/schemas/events.ts";

type ContainerEvent = Extract<Event, { container: Container }>;

/** A rejection may show a container too, but it is about a request. */
export function isAboutContainer(event: Event): event is ContainerEvent {
  return event.type !== "request.rejected" && "container" in event;
}

/** The steps of a container's life, in order, each with the field that says when it was taken. */
const STEPS = [
  ["container.allocated", "allocatedAt"],
  ["container.started", "startedAt"],
  ["container.finished", "finishedAt"],
] as const;

interface Sighting extends Partial<Pick<Container, "deadlineAt" | "version" | "execution">> {
  readonly step: number;
  readonly isPaused?: boolean;
  /** The end of the lease that the server's latest warning was about. */
  readonly warnedOf?: number;
  /** It comes from a listing, which may be ahead of the events. */
  readonly isListed?: boolean;
}

const UNSEEN: Sighting = { step: -1 };
const OVER: Sighting = { step: STEPS.length - 1 };

/**
 * What a reader has been told of each container, which is what tells a recovery what is news. Containers are granted in
 * the order of their serials, so one range stands for all that have come and gone, and only the others need an entry.
 */
export class Sightings {
  readonly #bySerial = new Map<number, Sighting>();
  /** Every container from here to `#newest` has been seen. An older one was granted before the reader began. */
  #seenFrom = Infinity;
  #newest = 0;

  /** The live containers, and at most those that were live when the reader began. */
  get size(): number {
    return this.#bySerial.size;
  }

  isOver(container: Container): boolean {
    return this.#of(container).step === OVER.step;
  }

  /** Takes note of an event. False if a listing has already told of it, or of a later step. */
  admit(event: Event): boolean {
    if (!isAboutContainer(event)) return true;
    const { type, container } = event;
    const known = this.#of(container);
    if (stepOf(container) < known.step) return false;
    if (stepOf(container) === known.step && isTold(type, known, container)) return false;
    if (type === "container.allocated") this.#seenFrom = Math.min(this.#seenFrom, containerSerial(container.id));
    this.#note(container, false, type === "container.expiring" ? container.leaseEndsAt : known.warnedOf);
    return true;
  }

  /** The events that lead to a listing, which must have every container that is not over. They share one cursor. */
  catchUp(listing: Container[], cursor: number): Event[] {
    const behind = listing.filter(
      (container) => !this.isOver(container) && stepOf(container) >= this.#of(container).step,
    );
    const events = behind.flatMap((container) => eventsSince(this.#of(container), container, cursor));
    for (const container of behind) this.#note(container, true, this.#of(container).warnedOf);
    this.#seenFrom = 0;
    for (const [serial, { step }] of this.#bySerial) if (step === OVER.step) this.#bySerial.delete(serial);
    return events.sort((a, b) => a.at - b.at);
  }

  #of({ id }: Container): Sighting {
    const serial = containerSerial(id);
    return this.#bySerial.get(serial) ?? (serial >= this.#seenFrom && serial <= this.#newest ? OVER : UNSEEN);
  }

  #note(container: Container, isListed: boolean, warnedOf: number | undefined): void {
    const { id, deadlineAt, version, execution, state } = container;
    const serial = containerSerial(id);
    const step = stepOf(container);
    this.#newest = Math.max(this.#newest, serial);
    if (step === OVER.step && serial >= this.#seenFrom) this.#bySerial.delete(serial);
    else
      this.#bySerial.set(serial, {
        step,
        deadlineAt,
        version,
        execution,
        isPaused: state === "paused",
        isListed,
        warnedOf,
      });
  }
}

function stepOf(container: Container): number {
  return STEPS.findLastIndex(([, field]) => container[field] !== undefined);
}

function eventsSince(known: Sighting, container: Container, cursor: number): Event[] {
  const events = STEPS.slice(known.step + 1).flatMap(([type, field]): Event[] => {
    const at = container[field];
    return at === undefined ? [] : [{ cursor, at, type, container }];
  });
  if (container.finishedAt !== undefined) return events;
  // A listing does not say when its terms changed, only that they are so now.
  const at = Math.max(Date.now(), container.startedAt ?? container.allocatedAt);
  return [...events, ...changesSince(known, { cursor, at, container })];
}

function changesSince(known: Sighting, stamp: Pick<ContainerEvent, "cursor" | "at" | "container">): Event[] {
  const { state, version, resources, execution, deadlineAt } = stamp.container;
  const events: Event[] = [];
  const hasLostNotice = known.deadlineAt !== undefined && deadlineAt === undefined;
  const wasDemoted = hasLostNotice && known.execution === "guaranteed" && execution === "opportunistic";
  const wasPaused = state === "paused" && !known.isPaused;
  if (known.isPaused && state === "running") events.push({ ...stamp, type: "container.resumed" });
  if (version > (known.version ?? version)) {
    const update = { id: 0, resources, execution };
    events.push({ ...stamp, type: "container.updated", update, cause: wasDemoted ? "eviction" : "operator" });
  }
  if (wasPaused) events.push({ ...stamp, type: "container.paused" });
  if (hasLostNotice && !wasDemoted && !wasPaused) events.push({ ...stamp, type: "container.spared" });
  if (deadlineAt !== undefined && deadlineAt !== known.deadlineAt) {
    const notice = { reason: "preempted", action: "stop", deadlineAt, shortfall: resources } as const;
    events.push({ ...stamp, type: "container.preempting", ...notice });
  }
  if (mayHaveMissedWarning(known, stamp.container, stamp.at)) events.push({ ...stamp, type: "container.expiring" });
  return events;
}

/** A listing does not say whether the warning was given, but none is given in the first half of a lease. */
function mayHaveMissedWarning(known: Sighting, { state, allocatedAt, leaseEndsAt }: Container, at: number): boolean {
  if (leaseEndsAt === undefined || leaseEndsAt === known.warnedOf || state === "stopping") return false;
  return at >= (allocatedAt + leaseEndsAt) / 2;
}

/** For an event at the known step. An update's own event always passes, as only it has the `ref` and the cause. */
function isTold(type: Event["type"], known: Sighting, { deadlineAt, state }: Container): boolean {
  if (type === "container.preempting" || type === "container.spared")
    return known.isListed === true && deadlineAt === known.deadlineAt;
  if (type === "container.paused" || type === "container.resumed")
    return known.isListed === true && (state === "paused") === known.isPaused;
  return STEPS.some(([step]) => step === type);
}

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

interface Sighting {
  readonly step: number;
  readonly deadlineAt?: number;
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
    const isNotice = type === "container.preempting" || type === "container.spared";
    // A listing stands in for steps and notices only.
    if (!isNotice && !STEPS.some(([step]) => step === type)) return true;
    if (stepOf(container) === known.step && (!isNotice || container.deadlineAt === known.deadlineAt)) return false;
    if (type === "container.allocated") this.#seenFrom = Math.min(this.#seenFrom, containerSerial(container.id));
    this.#note(container);
    return true;
  }

  /** The events that lead to a listing, which must have every container that is not over. They share one cursor. */
  catchUp(listing: Container[], cursor: number): Event[] {
    const behind = listing.filter(
      (container) => !this.isOver(container) && stepOf(container) >= this.#of(container).step,
    );
    const events = behind.flatMap((container) => eventsSince(this.#of(container), container, cursor));
    for (const container of behind) this.#note(container);
    this.#seenFrom = 0;
    for (const [serial, { step }] of this.#bySerial) if (step === OVER.step) this.#bySerial.delete(serial);
    return events.sort((a, b) => a.at - b.at);
  }

  #of({ id }: Container): Sighting {
    const serial = containerSerial(id);
    return this.#bySerial.get(serial) ?? (serial >= this.#seenFrom && serial <= this.#newest ? OVER : UNSEEN);
  }

  #note(container: Container): void {
    const serial = containerSerial(container.id);
    const step = stepOf(container);
    this.#newest = Math.max(this.#newest, serial);
    if (step === OVER.step && serial >= this.#seenFrom) this.#bySerial.delete(serial);
    else this.#bySerial.set(serial, { step, deadlineAt: container.deadlineAt });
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
  const { deadlineAt, finishedAt, startedAt, allocatedAt, resources } = container;
  if (finishedAt !== undefined || deadlineAt === known.deadlineAt) return events;
  // A listing does not say when a notice came or went, only that it is so now.
  const notice = { cursor, at: Math.max(Date.now(), startedAt ?? allocatedAt), container };
  if (deadlineAt === undefined) return [...events, { ...notice, type: "container.spared" }];
  return [
    ...events,
    { ...notice, type: "container.preempting", reason: "preempted", action: "stop", deadlineAt, shortfall: resources },
  ];
}

/** What a machine must do, and say, to close the gap between the set it should hold and the one it does. */
import type {
  ContainerStatus,
  Eviction,
  LaunchOrder,
  StopOrder,
  Terms,
  WantedSet,
} from "../../protocol/schemas/agent.ts";

const EVICTION_FIELDS = ["reason", "message", "stopAt", "killAt", "deadlineAt"] as const;

export interface Held {
  readonly id: string;
  /** `accepted` has no process yet. `finished` has none any more. */
  readonly state: "accepted" | "running" | "finished";
  /** The order that it is already being stopped by. */
  readonly stop?: StopOrder;
  /** The one in force, as the server gave it. */
  readonly eviction?: Eviction;
  /** The answer to its latest update. */
  readonly update?: ContainerStatus["update"];
  /** The one in force, as the server gave it. */
  readonly lease?: Terms["lease"];
  /** The answer to its latest renewal. */
  readonly renewal?: ContainerStatus["renewal"];
}

export interface Plan {
  start: LaunchOrder[];
  /** One that is not held has no process to signal, and simply finishes for the reason given. */
  stop: StopOrder[];
  /** All the terms of each live or starting container for which they call for something. */
  terms: Terms[];
  /** Finished, and no longer listed: the outcome is acknowledged. */
  forget: string[];
  /** Some live container is not listed, which happens when the node was declared lost. */
  hasStrays: boolean;
  /** Some launch was lost on its way and must be asked for again. */
  lacksLaunches: boolean;
}

/** An equal generation counts, because it may bring launches. */
export function isCurrent(wanted: WantedSet, highestGeneration: number): boolean {
  return wanted.generation >= highestGeneration;
}

function listedIn({ starting, running, stopping }: WantedSet): Set<string> {
  return new Set([...starting, ...running, ...stopping.map(({ id }) => id)]);
}

export function reconcile(wanted: WantedSet, held: ReadonlyMap<string, Held>): Plan {
  const listed = listedIn(wanted);
  const unlisted = [...held.values()].filter(({ id }) => !listed.has(id));
  const strays = unlisted.filter(({ state }) => state !== "finished");

  // Taking each id out as its launch is found starts it once, even if two launches name it.
  const unstarted = new Set(wanted.starting.filter((id) => !held.has(id)));
  // The server may not know of a stray yet, and so may have granted its room again.
  const start = (strays.length > 0 ? [] : wanted.launches)
    .map((order) => ({ ...order, containers: order.containers.filter(({ id }) => unstarted.delete(id)) }))
    .filter(({ containers }) => containers.length > 0);

  const stop = [
    ...wanted.stopping,
    ...wanted.running.filter((id) => !held.has(id)).map((id) => lost(id, "the machine has no record of it")),
    ...strays.map(({ id }) => lost(id, "the cluster had given it up")),
  ].filter(({ id }) => needsStop(held.get(id)));

  return {
    start,
    stop,
    terms: termsToApply(wanted, held, start),
    forget: unlisted.filter(({ state }) => state === "finished").map(({ id }) => id),
    hasStrays: strays.length > 0,
    lacksLaunches: unstarted.size > 0 && !wanted.more && strays.length === 0,
  };
}

/**
 * The starts, outcomes and answers that the set does not show yet. Before any set has come, that may be any start or
 * outcome but a stray's. A container keeps its `update` and its `renewal` only if the set awaits that answer.
 */
export function news<T extends Held>(wanted: WantedSet | undefined, held: ReadonlyMap<string, T>): T[] {
  const listed = wanted && listedIn(wanted);
  const starting = new Set(wanted?.starting);
  const terms = wanted && termsIn(wanted);
  return [...held.values()].flatMap((container) => {
    const { id, state, stop } = container;
    if (state === "accepted" || (listed === undefined ? stop?.reason === "node-lost" : !listed.has(id))) return [];
    const awaited = terms?.get(id);
    const update = container.update?.id === awaited?.update?.id ? container.update : undefined;
    const renewal = container.renewal?.id === awaited?.lease?.renewal ? container.renewal : undefined;
    const isNews =
      listed === undefined || state === "finished" || starting.has(id) || (update ?? renewal) !== undefined;
    return isNews ? [{ ...container, update, renewal }] : [];
  });
}

/** Once a container has been told to stop, its end can be brought forward, but neither put off nor called off. */
export function changesEviction({ stop, eviction }: Held, given: Eviction | undefined): boolean {
  if (stop === undefined) return EVICTION_FIELDS.some((field) => given?.[field] !== eviction?.[field]);
  return given !== undefined && (eviction === undefined || given.killAt < eviction.killAt);
}

/** Once a container has been told to stop its lease no longer matters, but a renewal still needs its answer. */
export function changesLease({ stop, lease, renewal }: Held, given: Terms["lease"]): boolean {
  const isChanged = given?.endsAt !== lease?.endsAt || given?.stops !== lease?.stops;
  return (isChanged && stop === undefined) || (given?.renewal ?? 0) > (renewal?.id ?? 0);
}

/** Ids rise, so an update is applied once, however often it is listed. */
export function isUnanswered({ update }: Held, given: Terms["update"]): given is NonNullable<Terms["update"]> {
  return given !== undefined && (update === undefined || given.id > update.id);
}

function termsToApply(wanted: WantedSet, held: ReadonlyMap<string, Held>, start: LaunchOrder[]): Terms[] {
  const listed = termsIn(wanted);
  const fresh = start.flatMap(({ containers }) => containers.map(({ id }): Held => ({ id, state: "accepted" })));
  return [...held.values(), ...fresh].flatMap((container) => {
    const terms = listed.get(container.id) ?? { id: container.id };
    const { eviction, lease, update } = terms;
    const isDue =
      changesEviction(container, eviction) || changesLease(container, lease) || isUnanswered(container, update);
    return isDue && container.state !== "finished" ? [terms] : [];
  });
}

function termsIn({ terms = [] }: WantedSet): Map<string, Terms> {
  return new Map(terms.map((own) => [own.id, own]));
}

function needsStop(container: Held | undefined): boolean {
  return container === undefined || (container.state !== "finished" && container.stop === undefined);
}

function lost(id: string, message: string): StopOrder {
  return { id, reason: "node-lost", message };
}

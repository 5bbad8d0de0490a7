/**
 * What a node's object remembers, and when it troubles the coordinator.
 *
 * It keeps no copy of starts, outcomes or launches. The agent keeps the first two until a wanted set acknowledges
 * them, and the coordinator keeps launches until it hears of the start. So the object can be evicted between any two
 * messages, and work that flows over a socket costs it no commit.
 */
import type { Heartbeat, WantedSet } from "../../protocol/schemas/agent.ts";
import type { Liveness } from "./messages.ts";
import type { RelayPolicy } from "./relay.ts";

export interface Presence extends Liveness, RelayPolicy {
  /** The coordinator has acknowledged this epoch. */
  readonly told: boolean;
}

/** For an agent without a socket: the newest wanted set, less its launches, until a heartbeat collects it. */
export interface Mailbox {
  readonly wanted: WantedSet;
  readonly collected: boolean;
}

/** Until the coordinator's first answer says otherwise. */
export const UNHEARD: Presence = { epoch: 0, alive: false, told: true, unreachableAfterMs: 30_000 };

export function withLiveness(presence: Presence, alive: boolean): Presence {
  return presence.alive === alive ? presence : { ...inNextEpoch(presence), alive };
}

export function inNextEpoch(presence: Presence): Presence {
  return { ...presence, epoch: presence.epoch + 1, told: false };
}

/** The same presence if nothing differs, so that a delivery costs no write. */
export function withPolicy(presence: Presence, { unreachableAfterMs, deadBand }: RelayPolicy): Presence {
  const isSame =
    unreachableAfterMs === presence.unreachableAfterMs &&
    deadBand?.cpuMillis === presence.deadBand?.cpuMillis &&
    deadBand?.memoryMiB === presence.deadBand?.memoryMiB;
  return isSame ? presence : { ...presence, unreachableAfterMs, deadBand };
}

/** Two heartbeats can go missing before the node counts as silent. */
export function heartbeatMs({ unreachableAfterMs }: Presence): number {
  return Math.floor(unreachableAfterMs / 3);
}

/** With some allowance for a slow network. */
export function isOverdue(presence: Presence, heardAt: number | undefined, now: number): boolean {
  return now - (heardAt ?? -Infinity) > 1.2 * heartbeatMs(presence);
}

/** The set in the mailbox, if the sender of this heartbeat does not have it. */
export function uncollected(mailbox: Mailbox | undefined, { generation }: Heartbeat): WantedSet | undefined {
  if (mailbox === undefined) return undefined;
  const isBehind = generation === undefined ? !mailbox.collected : generation < mailbox.wanted.generation;
  return isBehind ? mailbox.wanted : undefined;
}

/** Any other heartbeat ends at the node's object, unless its forecast has moved. */
export function needsCoordinator(presence: Presence, heartbeat: Heartbeat, waiting: WantedSet | undefined): boolean {
  const { holding, machine, containers = [], starved = [] } = heartbeat;
  const lacksLaunches = waiting !== undefined && waiting.starting.length > 0;
  const hasNews = containers.length > 0 || starved.length > 0;
  return !presence.told || holding !== undefined || machine !== undefined || hasNews || lacksLaunches;
}

/** The line between the agent, which decides what runs, and a driver, which runs it. */
import type { Held } from "../core/node/reconcile.ts";
import type { Resources } from "../protocol/resources.ts";
import type { ContainerStatus, Sample, StopOrder, Terms, WantedSet } from "../protocol/schemas/agent.ts";
import type { Launch } from "../protocol/schemas/asks.ts";
import type { Execution } from "../protocol/schemas/common.ts";
import type { LogStream, Outcome } from "../protocol/schemas/containers.ts";

export interface User {
  uid: number;
  gid: number;
  /** Besides `gid`. */
  groups: number[];
}

/** What of the machine is a container's alone until it finishes. */
export interface Assignment {
  ports?: Record<string, number>;
  gpus?: string[];
}

/** What an update can change. */
export interface Allotment {
  resources: Resources;
  execution: Execution;
  paused?: boolean;
}

/** The node's policy, and the memory that it defends. */
export type Lending = NonNullable<WantedSet["lending"]> & { capacityMiB: number };

/** What else is known of the time between a sample and the one before. */
export interface Interval {
  elapsedMs: number;
  /** How many containers both began and ended in it. */
  unseen: number;
  /** Every few seconds: the opportunistic containers that have a thread ready to run. */
  runnable?: string[];
}

/** A follower of a stream asked for it from one offset, and now has it up to the other. */
export interface Progress {
  id: string;
  stream: LogStream;
  from: number;
  to: number;
}

export type Denial = NonNullable<NonNullable<ContainerStatus["update"]>["denied"]>;

export interface ContainerRecord extends Held, Assignment {
  /** In force, until it finishes. */
  readonly allotment?: Allotment;
  readonly startedAt?: number;
  readonly finishedAt?: number;
  readonly outcome?: Outcome;
}

/** Containers that share a launch. */
export interface Start extends Allotment {
  /** Its `env` is the whole environment, but for each container's own, its size and the paths that the driver picks. */
  launch: Launch;
  maxProcesses: number;
  /** The agent's own, if absent. */
  user?: User;
  /** The cgroup beneath which each gets its own. The driver sets it. */
  subtree?: string;
  containers: ({ id: string; env: Record<string, string> } & Assignment)[];
}

export interface Changes {
  /** Of the wanted set that called for them. It is stored together with them. */
  generation: number;
  /** An id that the driver holds already is not started again. */
  start: Start[];
  /** An id that it does not hold finishes at once, for the reason given. */
  stop: StopOrder[];
  /** They replace a live container's terms, after `start` and `stop`. An update's answer comes in the record. */
  terms: Terms[];
  /** How far this machine's clock is ahead of the one that the instants in `terms` go by. */
  clockLeadMs: number;
  /** Only finished containers can be forgotten. */
  forget: string[];
  /** It is stored, and holds until it is given again. */
  lending?: Lending;
  progress?: Progress;
}

export type DriverEvents = {
  /** `containers` or `fault` has changed. */
  change: [];
  /** These containers have more in their logs. */
  output: [ids: string[]];
  /** The machine and its containers, measured together. */
  sample: [sample: Sample, interval?: Interval];
  /** The driver cannot go on. */
  failure: [error: Error];
};

/** Containers and their records outlive a driver: the next one on the same data directory finds them all. */
export interface Driver {
  /** A container is `finished` only once all its processes are gone and all its output is in its logs. */
  readonly containers: ReadonlyMap<string, ContainerRecord>;
  readonly generation: number;
  readonly lending: Lending | undefined;
  /** Why the machine cannot start work just now. */
  readonly fault?: string;
  /** The latest. */
  readonly sample: Sample;
  /** `containers` shows each id that was started or stopped, and none that was forgotten, as soon as this returns. */
  apply(changes: Changes): void;
  /** Output that a follower has yet to read is not overwritten, as long as it keeps reading. */
  follow(progress: Progress): void;
  on<Event extends keyof DriverEvents>(event: Event, listener: (...values: DriverEvents[Event]) => void): void;
  /** Leaves containers running. */
  close(): Promise<void>;
}

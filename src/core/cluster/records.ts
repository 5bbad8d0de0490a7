/**
 * Everything that a cluster stores. Records hold outcomes, never inputs to be decided again, so a new policy loads an
 * old cluster unchanged. Whatever can be worked out from them, such as a node's free room, is not here.
 */
import type { Resources } from "../../protocol/resources.ts";
import type { Eviction } from "../../protocol/schemas/agent.ts";
import type { App, AppState } from "../../protocol/schemas/apps.ts";
import type { AskRequest } from "../../protocol/schemas/asks.ts";
import type { Execution, Usage } from "../../protocol/schemas/common.ts";
import type { ConfigDocument } from "../../protocol/schemas/config.ts";
import type { ContainerState, Outcome, OutcomeReason } from "../../protocol/schemas/containers.ts";
import type { Event } from "../../protocol/schemas/events.ts";
import type { Lease } from "../../protocol/schemas/leases.ts";
import type { NodeState, Tenants } from "../../protocol/schemas/nodes.ts";
import type { Token } from "../../protocol/schemas/tokens.ts";
import type { Update, UpdateCause } from "../../protocol/schemas/updates.ts";
import type { Action } from "../eviction/cost.ts";

export interface Settings {
  name: string;
  config: ConfigDocument;
  configVersion: number;
  /** The last container granted under an earlier configuration. Only those up to it can take a queue past its `max`. */
  configuredAfter: number;
  /** Until then nobody is given up for silence, because the control plane itself was away. */
  graceUntil: number;
  /** Likewise, because most nodes were silent. Nodes can flap for ever, so this one yields to `outageGrace`. */
  recoveringUntil?: number;
  /** Roughly the last call to the API while there was a managed master, and the first after the last lull. See `nodes/silence.ts`. */
  calls?: { readonly lastAt: number; readonly resumedAt: number };
  /** When the next nodes are audited, and the name after which they start. */
  audit: { at: number; after: string };
  /** When an overdue bid was last protected, and the ask for which headroom is kept. See `aging.ts`. */
  agedAt?: number;
  favoured?: { app: number; ask: string; until: number };
}

/** The last number given out, of each kind. */
export interface Serials {
  /** Counts commits. It is also the generation of any wanted set made after the commit. */
  generation: number;
  app: number;
  ask: number;
  container: number;
  hold: number;
  launch: number;
  node: number;
  update: number;
}

export type Reachability = Exclude<NodeState, "draining" | "drained">;

export interface NodeRecord {
  readonly id: string;
  readonly serial: number;
  readonly name: string;
  readonly tenants: Tenants;
  readonly transient: boolean;
  readonly enrolledAt: number;
  /** The caller and idempotency key of the enrolment. */
  readonly key?: string;
  address: string;
  /** What the machine says that it has, with the dimensions that an operator has `resized` laid over it. */
  capacity: Resources;
  machineCapacity: Resources;
  resized?: Partial<Resources>;
  isDraining: boolean;
  /** By when it must fit its capacity, and by when it must be empty. */
  fitBy?: number;
  emptyBy?: number;
  /** Its containers up to this one that have no lease have outlasted a booking. None waits for them again. */
  lingeringUpTo?: number;
  endsAt?: number;
  /** The last container granted before the capacity changed. Only those up to it can overfill the node. */
  resizedAfter: number;
  labels: Record<string, string>;
  state: Reachability;
  stateSince: number;
  /** Of the newest word on liveness from its object. Older word is ignored. */
  epoch: number;
  /** Why its agent says that it cannot start work, such as a full disk. */
  fault?: string;
  /** It still runs containers that were declared lost, so its room is not offered yet. */
  hasStrays: boolean;
  /** When the last of the evictions that were called off would be carried out, if its agent had not been told. */
  sparedUntil?: number;
  /** Its agent has had to kill borrowers. Until then, memory that nobody holds is lent only if it is measured room too. */
  cautiousUntil?: number;
}

/** The latest attempt. A managed master's is `launched` with its container, before its program has registered. */
export interface Attempt {
  number: number;
  phase: "launched" | "registered" | "ended";
  appliedSeq: number;
}

export interface AppRecord {
  readonly id: number;
  readonly name: string;
  readonly tenant: string;
  /** The path of its queue below the tenant. */
  queue: string;
  readonly priority: number;
  readonly kind: App["kind"];
  readonly submittedAt: number;
  readonly stopsOnFailure: boolean;
  state: AppState;
  message?: string;
  /** When the state became final. */
  concludedAt?: number;
  cursor: number;
  acknowledged: number;
  attempt: Attempt;
  /** The idempotency keys of the latest registrations. */
  registrations: string[];
  /** When the master was last heard. Stored coarsely; see `App.heardAt`. */
  heardAt: number;
  master?: { readonly maxAttempts: number; failedAt: number[]; container?: number };
}

/** The fields of an ask that are kept just as they were sent. */
type AskTerms = Omit<AskRequest, "name" | "count" | "resources" | "launch">;

export interface AskRecord {
  readonly id: number;
  readonly app: number;
  readonly name: string;
  count: number;
  resources: Resources;
  terms: AskTerms;
  launch?: number;
  /** What a large launch adds to its count against the limit on asks. */
  launchBulk?: number;
  command?: string[];
  stopGraceMs?: number;
  /** Under `placement.same`, the value that its first container settled. */
  sameValue?: string;
  /** Its rounds of claiming room and losing it again; see `feuds.ts`. Work that ends by itself starts the count afresh. */
  feud?: { readonly losses: number; readonly claimedAt?: number; readonly lostAt?: number };
  /** Of its last grant, or else its making. */
  servedAt: number;
  /** Headroom has been kept for it since then, and its wait does not count again before this. */
  restsUntil?: number;
  /** How often since then room was kept for it in vain. */
  stalls?: number;
  /** Under a timeout: since when it has waited without a grant. */
  waitingSince?: number;
  expired?: number;
  /** Of a gang that has containers: their addresses, and what brought it down, if anything has. */
  gang?: {
    readonly peers: string[];
    readonly collapse?: Pick<Container, "failures" | "startedAt"> & { readonly outcome: Outcome };
  };
  /** Indexes below this have had a container. */
  nextIndex: number;
  succeeded: number;
  failed: number;
}

/** An index that is owed another container. */
export interface Rerun {
  readonly ask: number;
  readonly index: number;
  readonly failures: number;
  readonly notBefore: number;
}

/** A queue's right to take capacity back from its siblings: it is under its `min`, or long starved of its share. */
export interface Ground {
  readonly queue: string;
  readonly basis: "min" | "share";
  /** Dimensions in which it is past its `min`. It takes none of those back, though it may use what is free. */
  readonly past?: readonly string[];
}

/** Room on a node that is kept for one container of an ask, whether or not it is free yet. */
export interface HoldRecord {
  readonly id: number;
  readonly ask: number;
  /** Present if the room is for this container's waiting update. */
  readonly container?: number;
  readonly node: string;
  readonly resources: Resources;
  /** It lapses if one of these does. A master's hold on its own former room has none. */
  readonly grounds: readonly Ground[];
}

/** A container's warning that it will be evicted. */
export interface Notice extends Eviction {
  /** Absent for opportunistic work that has to make way, and when its node shrinks. */
  readonly ground?: Ground;
  readonly action: Action;
}

/** Pausing and resuming go the way of any update, but the API shows them as what they are. */
export type Cause = UpdateCause | "pause" | "resume";

/**
 * A lease in force. `warnAt` goes once the warning has been given. A lease that demotes leaves a trace once it has ended:
 * `outlasted` while the container is opportunistic because of it, and otherwise `lapsed`. Neither binds the container.
 */
export type Term =
  | "forever"
  | "outlasted"
  | "lapsed"
  | { readonly endsAt: number; readonly onExpiry: "stop" | "demote"; readonly warnAt?: number };

/** Room that is kept for the first bid in line that does not fit, from when it is expected to be free. */
export interface BookingRecord {
  readonly id: number;
  readonly ask: number;
  readonly container?: number;
  readonly at: number;
  readonly places: readonly (readonly [node: string, containers: number])[];
  /** When it last came nearer. */
  readonly progressAt: number;
}

/** An update as it was asked for. What it leaves out is taken from the container when its turn comes. */
export interface WaitingUpdate {
  readonly id: number;
  readonly ref?: string;
  readonly cause: Cause;
  readonly resources?: Partial<Resources>;
  readonly execution?: Execution;
  readonly lease?: Lease;
  readonly expiresAt?: number;
}

/** An update that has its room, and that the node has yet to answer. */
export interface SentUpdate extends Update {
  readonly cause: Cause;
  /** The container is ending, and the update was announced as cancelled. The node may have applied it, so it is still charged. */
  readonly isDropped?: true;
  /** What its `lease` comes to, counted from when it was sent. */
  readonly term?: Term;
}

/** A node's latest forecast. It is stored because its object sends another only when that differs. */
export interface ForecastRecord {
  readonly node: string;
  readonly system: Usage;
  readonly lendsMemory: boolean;
  readonly warm: readonly (readonly [container: number, cpuMillis: number, memoryMiB: number])[];
}

export interface TokenRecord extends Token {
  readonly key?: string;
}

export interface RecordKinds {
  settings: Settings;
  node: NodeRecord;
  /** A removed node whose object has not been told yet. */
  departure: { readonly node: string };
  app: AppRecord;
  ask: AskRecord;
  rerun: Rerun;
  hold: HoldRecord;
  booking: BookingRecord;
  forecast: ForecastRecord;
  /** A queue that has had less than half of its fair share. */
  starvation: { readonly queue: string; readonly since: number };
  token: TokenRecord;
}

export type RecordKind = keyof RecordKinds;

/** Where a container is. All those on one node share one of these. */
export interface Host {
  readonly id: string;
  readonly name: string;
  readonly address: string;
}

export type Stage = Exclude<ContainerState, "paused">;

export interface Stop {
  readonly reason: OutcomeReason;
  readonly message: string;
}

/**
 * A container at one moment. It is replaced, never changed, so an event can carry it without a copy. Every field is
 * always there, which keeps all containers in one compact shape in the engine's heap.
 */
export interface Container {
  readonly id: number;
  readonly app: number;
  readonly ask: string;
  readonly index: number;
  readonly host: Host;
  /** The API shows a running one that `isPaused` as `paused`. */
  readonly state: Stage;
  readonly isPaused: boolean;
  readonly resources: Resources;
  readonly execution: Execution;
  readonly version: number;
  /** How it is to become guaranteed, while it is opportunistic. */
  readonly promote: "in-place" | "relocate" | undefined;
  /** While one index has two containers: the one that is leaving, and the one that starts when that has exited. */
  readonly replaces: number | undefined;
  readonly replacedBy: number | undefined;
  readonly lease: Term | undefined;
  /** An update of the lease alone. It needs no room, so it goes to the node beside any other. */
  readonly renewal: SentUpdate | undefined;
  readonly waiting: WaitingUpdate | undefined;
  readonly sent: SentUpdate | undefined;
  /** Of its latest updates that had one. */
  readonly refs: readonly string[] | undefined;
  /** Room that it was granted and that opportunistic work has yet to leave. Until then its sent update, or else its launch, is kept from the node. */
  readonly withheld: Resources | undefined;
  /** Of this index, before this container. */
  readonly failures: number;
  readonly portNames: string[] | undefined;
  /** Set once a launch is committed for delivery. From then on only the agent, or the node's loss, can end it. */
  readonly launch: number | undefined;
  readonly allocatedAt: number;
  readonly startedAt: number | undefined;
  readonly finishedAt: number | undefined;
  readonly ports: Record<string, number> | undefined;
  readonly stopGraceMs: number | undefined;
  readonly notice: Notice | undefined;
  readonly stop: Stop | undefined;
  readonly outcome: Outcome | undefined;
}

type Unstamped<E> = E extends unknown ? Omit<E, "cursor" | "at" | "container"> : never;

/** What an event says, apart from when it happened and to which container. */
export type Happening = Unstamped<Event>;

/** Why an item of an `allocate` call could not be done. */
export type Rejection = Pick<Extract<Happening, { type: "request.rejected" }>, "code" | "message">;

/** An event's cursor is its place among its application's events. */
export interface EventRecord {
  readonly at: number;
  readonly what: Happening;
  readonly container: Container | undefined;
}

/** A whole cluster, as it is loaded. */
export interface Snapshot {
  serials: Serials;
  records: { [Kind in RecordKind]: Map<string | number, RecordKinds[Kind]> };
  containers: Map<number, Container>;
}

export function emptySnapshot(): Snapshot {
  return {
    serials: { generation: 0, app: 0, ask: 0, container: 0, hold: 0, launch: 0, node: 0, update: 0 },
    records: {
      settings: new Map(),
      node: new Map(),
      departure: new Map(),
      app: new Map(),
      ask: new Map(),
      rerun: new Map(),
      hold: new Map(),
      booking: new Map(),
      forecast: new Map(),
      starvation: new Map(),
      token: new Map(),
    },
    containers: new Map(),
  };
}

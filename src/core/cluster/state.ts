/** A cluster in memory: its records, with the totals and indexes that are worked out from them. */
import type { Dimension } from "../../protocol/dimensions.ts";
import { NOTHING, type Resources } from "../../protocol/resources.ts";
import type { Execution, Usage } from "../../protocol/schemas/common.ts";
import { Config } from "../../protocol/schemas/config.ts";
import type { LendingPolicy } from "../../protocol/schemas/lending.ts";
import type { Order } from "../../protocol/schemas/queues.ts";
import { Census } from "../structures/census.ts";
import { FitTree } from "../structures/fit-tree.ts";
import { SortedMap } from "../structures/sorted-map.ts";
import { Timers } from "../structures/timers.ts";
import { Changes } from "./changes.ts";
import type { Account } from "./ledger/account.ts";
import type {
  AppRecord,
  AskRecord,
  BookingRecord,
  Container,
  ForecastRecord,
  Happening,
  HoldRecord,
  Host,
  NodeRecord,
  Reachability,
  Rerun,
  Serials,
  Settings,
  TokenRecord,
} from "./records.ts";
import { buildQueues } from "./scheduling/queue-tree.ts";

export type PerExecution<T> = Record<Execution, T>;

export interface Node extends Account {
  readonly record: NodeRecord;
  host: Host;
  readonly containers: Set<number>;
  opportunisticCount: number;
  /** See `ledger/places.ts`. */
  census: PerExecution<Census> | undefined;
  foreverCount: number;
  /** When one of its containers' leases next needs attention. */
  leaseAt: number;
  /** When its guaranteed room comes free. Made when a booking needs it, and dropped with any change. */
  timeline: Timeline | undefined;
  booking: Booking | undefined;
  policy: LendingPolicy;
  forecast: { readonly record: ForecastRecord; readonly warm: ReadonlyMap<number, Usage> } | undefined;
  /** How much less than their size its live containers are expected to use. */
  idle: Usage;
  /** Containers whose launch has to go with the next wanted set. */
  readonly unsent: Set<number>;
  /** Oldest first. */
  readonly holds: Set<Hold>;
  /** The pools that it is a member of. */
  pools: Pool[];
  /** It is overdue, and will be declared lost if its object, asked again, still has not heard from it. */
  suspect: boolean;
}

export interface Timeline {
  /** Of its containers with a lease, soonest first, and then at Infinity those with none. */
  readonly ends: readonly { readonly at: number; readonly container: number; readonly size: Resources }[];
}

/** The API and the manual call this a hold too. Unlike a `Hold`, its room is not being cleared, and may be backfilled. */
export interface Booking {
  record: BookingRecord;
  readonly bid: Bid;
  /** How many of the bid's containers each node is kept for. */
  places: Map<Node, number>;
  /** The nodes that it has looked at, with when each could take how many, for as long as that node has not changed. */
  readonly known: Map<Node, { readonly timeline: Timeline; readonly times: number[] }>;
  unseen: Iterator<Node> | undefined;
}

/** The nodes that share one trait, such as serving a tenant or having some label. */
export interface Pool {
  readonly trait: string;
  /** The extra resource that the trait stands for, if any. Only members with some of it free are worth searching. */
  readonly extra: string | undefined;
  readonly members: Set<Node>;
  /** The members that take work, tightest first. Each is made when a search first needs it. */
  readonly byRoom: PerExecution<FitTree<Node> | undefined>;
}

export interface App extends Account {
  readonly record: AppRecord;
  queue: Queue;
  readonly asks: Map<string, Ask>;
  readonly containers: Set<number>;
  /** Asks that wait for, or have, a container. A job is over when there are none. */
  readonly openAsks: Set<Ask>;
  /** Its bids, in the order in which they are served. */
  readonly lines: PerExecution<FitTree<Bid>>;
  /** By the name that their `near` or `apartFrom` gives. Made when an ask first has one. */
  referrers: Map<string, Set<Ask>> | undefined;
  /** Exact, unlike the record's: storing every heartbeat would cost a commit each. */
  heardAt: number;
  /** The master's open polls, which are its heartbeat too. */
  polls: number;
}

export interface Ask {
  readonly record: AskRecord;
  readonly app: App;
  live: number;
  /** By index. Made when an index is first owed another run. */
  reruns: Reruns | undefined;
  /** One for each type of container that it takes. */
  bids: readonly Bid[];
  /** For its opportunistic containers that wait to be promoted: one for each size and manner. Made with the first. */
  promotions: Map<string, Bid> | undefined;
  /** Where its containers are, by `node` or a label's key. Each is made when a placement rule first needs it. */
  tallies: Map<string, Tally> | undefined;
}

/** A place in line: for an ask's next container of one type, for what a waiting update needs on top, or for a promotion. */
export interface Bid {
  readonly ask: Ask;
  readonly execution: Execution;
  /** What it needs on a node, and what it counts for against its queues' limits. They differ only for a demotion. */
  readonly need: Resources;
  readonly quota: Resources;
  readonly update: { readonly id: number; readonly container: number; readonly node: Node } | undefined;
  readonly promotion:
    | { readonly serial: number; readonly mayRelocate: boolean; readonly candidates: Map<Node, Set<number>> }
    | undefined;
  /** Its ask has changed, or its update has ended. */
  isWithdrawn: boolean;
  /**
   * Set if no node could take it when it was last tried, so that only room that has opened since can help it: on any
   * node, or only on one that has one of these tags.
   */
  blocked: "anywhere" | number | undefined;
  /** It is counted in its queues' `wants`. */
  isCounted: boolean;
  /** Oldest first. Made with the first. */
  holds: Set<Hold> | undefined;
  /** The last spell of reclaiming in which no victims were found for it. */
  thwartedIn: number;
  /** No booking could be made for it, and none is tried before then. */
  unbookableUntil: number;
}

interface Reruns {
  readonly due: Map<number, Rerun>;
  /** Backing off. */
  readonly delayed: Map<number, Rerun>;
  /** Past the ask's count, which was lowered. They are owed again if it is raised. */
  readonly shelved: Map<number, Rerun>;
}

/** By node name or label value. */
export type Tally = Map<string, { live: number; held: number }>;

export interface Hold {
  readonly record: HoldRecord;
  readonly bid: Bid;
  readonly node: Node;
}

/** The cluster, a tenant or one of its queues. They form one tree, which a new configuration replaces. */
export interface Queue extends Account {
  readonly name: string;
  /** Empty for the cluster; else the tenant and the queues below it, with slashes between. */
  readonly path: string;
  /** Its place in the configuration, which settles ties. */
  readonly serial: number;
  readonly parent: Queue | undefined;
  /** Itself, and then each above it up to the cluster. */
  readonly lineage: readonly Queue[];
  readonly children: Map<string, Queue>;
  readonly weight: number;
  readonly min: readonly Dimension[];
  readonly max: PerExecution<readonly Dimension[]>;
  readonly order: Order;
  readonly preemptionGraceMs: number;
  /** The lowest of its own and those above it. */
  readonly maxLeaseMs: number;
  /** Of a leaf. */
  readonly apps: Set<App>;
  /** Its children, or a leaf's applications, that have bids, in the order in which they are served. */
  readonly lines: PerExecution<FitTree<Queue | App>>;
  /** For each dimension, how many of its guaranteed bids need some. */
  wants: Resources;
  /** The weights of its children that have work. */
  activeWeight: number;
  isActive: boolean;
}

export class Cluster {
  /** The time of the current step. It never runs backwards. */
  now = 0;
  /** Of the last step since it was loaded. */
  steppedAt = 0;
  readonly settings: Settings;
  readonly serials: Serials;
  config: Config;
  changes = new Changes();
  readonly timers = new Timers();
  readonly tokens = new SortedMap<TokenRecord>();

  // The ledger.
  readonly nodes = new Map<string, Node>();
  readonly nodesByName = new SortedMap<Node>();
  readonly nodeCounts: Record<Reachability, number> = { ready: 0, unreachable: 0, lost: 0 };
  /** Of those that are `ready`. */
  drainingCount = 0;
  /** Of the nodes that are neither lost nor draining. */
  capacity = NOTHING;
  root: Queue;
  readonly apps = new Map<number, App>();
  /** How many of them have a managed master. */
  managedCount = 0;
  readonly askCounts = new Census();
  readonly containers = new Map<number, Container>();
  opportunisticCount = 0;
  /** See `ledger/places.ts`. */
  census: PerExecution<Census> | undefined;
  /** By container: the bids of updates that wait for room. */
  readonly updateBids = new Map<number, Bid>();
  /** By tenant: how many of those it has. */
  readonly updateBidCounts = new Map<string, number>();
  /** Oldest first. */
  readonly holds = new Set<Hold>();
  readonly bookings = new Map<Bid, Booking>();
  /** Something has changed that could move a booking. */
  areBookingsStale = false;
  /** No overdue bid is looked for before then. */
  agingLookAt = 0;
  /** Containers that have a notice of eviction. */
  readonly noticed = new Set<number>();
  /** Grants that wait for their master's `start`, oldest first. */
  readonly unstarted = new Set<number>();
  /** How many asks and unstarted containers still need each launch. */
  readonly launchUses = new Map<number, number>();

  // The indexes of a pass. What changed is noted at once, and filed just before the next search.
  readonly pools = new Map<string, Pool>();
  /** The bit that stands for a trait in the tags of blocked bids and opened nodes. */
  readonly traitTags = new Map<string, number>();
  /** Blocked bids that require traits which no node has. */
  readonly dormant = new Map<Bid, string[]>();
  /** Blocked bids that are tied to one value by `placement.same`. */
  readonly settled = new Set<Bid>();
  /** Nodes that gained room since the last whole pass. Kept only while some bid is blocked. */
  readonly opened: PerExecution<FitTree<Node>> = { guaranteed: new FitTree(), opportunistic: new FitTree() };
  readonly blockedCounts: PerExecution<number> = { guaranteed: 0, opportunistic: 0 };
  readonly staleNodes = new Set<Node>();
  readonly staleBids = new Set<Bid>();
  readonly staleApps = new Set<App>();
  /** The capacity that shares are measured against. It follows the real one in steps, since each reorders all lines. */
  scale = NOTHING;
  /** The capacity that it was last compared with. */
  scaledFor = NOTHING;
  /** Gives out numbers that are never stored: of search rounds (see `FitTree.find`), and of promotions in line. */
  rounds = 0;
  /** Set when a refusal earlier in this pass may no longer hold. */
  isRoundOver = false;
  /** Set when a refusal in the guaranteed line may no longer hold, which the pass may have left behind. */
  owesPass = false;
  /** A pass ran out of steps. */
  hasUnfinishedPass = false;

  // Reclaiming.
  /** Leaves with waiting asks that may be entitled to take capacity back: to look at now, and in the next spell. */
  readonly claimants = new Map<Queue, Set<Bid> | "all">();
  readonly laterClaimants = new Set<Queue>();
  /** Its number, how much searching it has cost, and the shapes of the bids for which it found no victims. */
  spell = { serial: 1, looks: 0, thwarted: new Set<string>() };
  /** A search for victims that ran out of looks, and goes on in the next step. */
  unfinishedClaim: { readonly bid: Bid } | undefined;
  /** By path: since when a queue has had less than half of its fair share. */
  readonly starvedSince = new Map<string, number>();
  /** Nodes whose holds and notices need another look, and whether all do because a queue's limit may have moved. */
  readonly reviews = new Set<Node>();
  reviewsAll = false;

  // What this step still has to follow up.
  readonly justFinished: Container[] = [];
  /** Applications that may be over. */
  readonly unsettled = new Set<App>();
  /** Containers whose waiting update may have run out of time, or become impossible. */
  readonly dueUpdates = new Set<number>();
  readonly dueAsks = new Set<Ask>();
  readonly dueLeases = new Set<Node>();
  /** Containers whose notice has run out. */
  readonly dueNotices = new Set<number>();
  /** Notices given in this step. One that turns out to be needless before the step ends is never announced. */
  readonly freshNotices = new Map<number, Happening>();
  /** By id: nodes whose object has not been sent the current wanted set, or word of their removal. */
  readonly undelivered = new Set<string>();
  readonly departures = new Set<string>();

  constructor(settings: Settings, serials: Serials) {
    this.settings = settings;
    this.serials = serials;
    this.config = Config.parse(settings.config);
    this.root = buildQueues(this.config);
  }
}

/** For what the invariants promise is there. */
export function present<T>(value: T | undefined): T {
  if (value === undefined) throw new Error("the cluster's indexes disagree with its records");
  return value;
}

export function nodeOf(cluster: Cluster, container: Container): Node {
  return present(cluster.nodes.get(container.host.id));
}

export function appOf(cluster: Cluster, container: Container): App {
  return present(cluster.apps.get(container.app));
}

export function askOf(cluster: Cluster, container: Container): Ask {
  return present(appOf(cluster, container).asks.get(container.ask));
}

export function containersOf(cluster: Cluster, holder: Node | App): Container[] {
  return Array.from(holder.containers, (id) => present(cluster.containers.get(id)));
}

/** For changing them one by one, where one's end may change or end another: each is read when its turn comes. */
export function* eachContainerOf(cluster: Cluster, holder: Node | App): Generator<Container, undefined> {
  for (const id of holder.containers) yield present(cluster.containers.get(id));
}

export function isConcluded({ record }: App): boolean {
  return record.concludedAt !== undefined;
}

/** A machine may know of it, so only that machine, or its loss, can end it. */
export function isDelivered({ launch, withheld, sent, replaces }: Container): boolean {
  return launch !== undefined && replaces === undefined && (withheld === undefined || sent !== undefined);
}

export function newBid(ask: Ask, execution: Execution, need: Resources): Bid {
  return {
    ask,
    execution,
    need,
    quota: need,
    update: undefined,
    promotion: undefined,
    isWithdrawn: false,
    blocked: undefined,
    isCounted: false,
    holds: undefined,
    thwartedIn: 0,
    unbookableUntil: 0,
  };
}

/** The container, and if it is in a gang, the rest of that. */
export function gangOf(cluster: Cluster, container: Container): Container[] {
  const { app, record } = askOf(cluster, container);
  return record.terms.gang ? containersOf(cluster, app).filter(({ ask }) => ask === record.name) : [container];
}

/** A cluster in memory: its records, with the totals and indexes that are worked out from them. */

import { NOTHING, type Resources } from "../../protocol/resources.ts";
import { Config } from "../../protocol/schemas/config.ts";
import type { NodeState } from "../../protocol/schemas/nodes.ts";
import { FitTree } from "../structures/fit-tree.ts";
import { SortedMap } from "../structures/sorted-map.ts";
import { Timers } from "../structures/timers.ts";
import { Changes } from "./changes.ts";
import type {
  AppRecord,
  AskRecord,
  Container,
  Host,
  NodeRecord,
  Rerun,
  Serials,
  Settings,
  TokenRecord,
} from "./records.ts";

export interface Node {
  readonly record: NodeRecord;
  host: Host;
  guaranteed: Resources;
  readonly containers: Set<number>;
  /** Containers whose launch has to go with the next wanted set. */
  readonly unsent: Set<number>;
  /** The pools that it is a member of. */
  pools: Pool[];
  /** It is overdue, and will be declared lost if its object, asked again, still has not heard from it. */
  suspect: boolean;
}

/** The nodes that share one trait, such as serving a tenant or having some extra resource. */
export interface Pool {
  readonly trait: string;
  readonly members: Set<Node>;
  /** The members that take work, tightest first. Made when a search first needs it. */
  byRoom: FitTree<Node> | undefined;
}

export interface App {
  readonly record: AppRecord;
  readonly asks: Map<string, Ask>;
  readonly containers: Set<number>;
  guaranteed: Resources;
  /** Asks that wait for, or have, a container. A job is over when there are none. */
  readonly openAsks: Set<Ask>;
  /** Exact, unlike the record's: storing every heartbeat would cost a commit each. */
  heardAt: number;
  /** The master's open polls, which are its heartbeat too. */
  polls: number;
}

export interface Ask {
  readonly record: AskRecord;
  readonly app: App;
  live: number;
  /** By index: those that may be granted now, and those that are backing off. */
  readonly due: Map<number, Rerun>;
  readonly delayed: Map<number, Rerun>;
  /** No node could take it when it was last tried, so only room that has opened since can help it. */
  blocked: boolean;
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

  readonly nodes = new Map<string, Node>();
  readonly nodesByName = new SortedMap<Node>();
  readonly nodeCounts: Record<NodeState, number> = { ready: 0, unreachable: 0, lost: 0 };
  readonly apps = new Map<number, App>();
  askCount = 0;
  readonly containers = new Map<number, Container>();
  /** Of the nodes that are not lost. */
  capacity = NOTHING;
  guaranteed = NOTHING;
  /** How many asks and unstarted containers still need each launch. */
  readonly launchUses = new Map<number, number>();

  readonly pools = new Map<string, Pool>();
  /** Nodes whose room changed since the pools were last brought up to date. */
  readonly moved = new Set<Node>();
  /** Nodes that gained room since the last whole pass. */
  readonly opened = new FitTree<Node>();
  /** Asks that can take a container, in the order in which they are served. */
  readonly line = new FitTree<Ask>();
  /** Counts passes. */
  round = 0;
  /** A pass ran out of steps. */
  hasUnfinishedPass = false;

  /** Grants that wait for their master's `start`, oldest first. */
  readonly unstarted = new Set<number>();
  /** Containers that finished in this step, and applications that may be over. */
  readonly justFinished: Container[] = [];
  readonly unsettled = new Set<App>();
  /** By id: nodes whose object has not been sent the current wanted set, or word of their removal. */
  readonly undelivered = new Set<string>();
  readonly departures = new Set<string>();

  constructor(settings: Settings, serials: Serials) {
    this.settings = settings;
    this.serials = serials;
    this.config = Config.parse(settings.config);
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

/** A copy, so the caller may finish containers while it goes through them. */
export function containersOf(cluster: Cluster, holder: Node | App): Container[] {
  return Array.from(holder.containers, (id) => present(cluster.containers.get(id)));
}

export function isConcluded({ record }: App): boolean {
  return record.concludedAt !== undefined;
}

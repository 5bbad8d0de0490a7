/** Whose turn it is, and on which node. Within one search room only shrinks, so what it has refused once it need not look at again. */
import { equal, NOTHING, type Resources, subtract } from "../../../protocol/resources.ts";
import type { Execution } from "../../../protocol/schemas/common.ts";
import type { Admits } from "../../structures/fit-tree.ts";
import { leaseOf } from "../leases/terms.ts";
import { displaces } from "../ledger/room.ts";
import type { App, Bid, Cluster, Node, Queue } from "../state.ts";
import { isShutOut, limitOn, mastersBudget } from "./admission.ts";
import { isMasters, membersOf } from "./bids.ts";
import { canHost } from "./filters.ts";
import { placeGang } from "./gangs.ts";
import { fitsAt, KINDS } from "./line.ts";
import { bestNode } from "./placement.ts";
import { refreshPools, TRAITS } from "./pools.ts";

const UNLIMITED: Resources = { cpuMillis: Number.MAX_VALUE, memoryMiB: Number.MAX_VALUE, gpus: Number.MAX_VALUE };

/** With no nodes, the bid has to be filed anew: as blocked, or as kept back by a limit. */
interface Turn {
  readonly bid: Bid;
  /** One for each container that it must get at once. */
  readonly nodes: readonly Node[] | undefined;
  readonly isLimited: boolean;
}

interface Spot {
  readonly node: Node;
  readonly need: Resources;
}

interface Search {
  readonly cluster: Cluster;
  readonly execution: Execution;
  readonly round: number;
  /** For the bids that may refuse many nodes: the round of their searches among nodes. */
  readonly nodeRounds: Map<Bid, number>;
  /** The best fit for every bid of this size that takes any node, until it is full. */
  filling: Spot | undefined;
  lastGrant: Spot | undefined;
}

export function startSearch(cluster: Cluster, execution: Execution): Search {
  cluster.isRoundOver = false;
  return {
    cluster,
    execution,
    round: ++cluster.rounds,
    nodeRounds: new Map(),
    filling: undefined,
    lastGrant: undefined,
  };
}

export function nextTurn(search: Search): Turn | undefined {
  const { cluster, filling } = search;
  const { staleNodes } = cluster;
  // The node that is being filled only gets tighter, so it is refiled once another has to be found.
  if (filling === undefined || staleNodes.size > 1 || !staleNodes.has(filling.node)) refreshPools(cluster);
  return turnInQueue(search, cluster.root, UNLIMITED);
}

/** A run of equal grants on one node passes over nobody that its first did not. */
export function isNewGround(search: Search, { need }: Bid, node: Node): boolean {
  if (search.lastGrant?.node === node && equal(search.lastGrant.need, need)) return false;
  search.lastGrant = { node, need };
  return true;
}

export function isPlain({ bookings }: Cluster, { ask, promotion }: Bid): boolean {
  const { placement, gang } = ask.record.terms;
  return promotion === undefined && placement === undefined && !gang && bookings.size === 0;
}

/** Nothing but its size tells which nodes it may have, or would rather have. */
function isIndifferent({ pools }: Cluster, bid: Bid): boolean {
  const { ask, update } = bid;
  return (
    update === undefined &&
    !isMasters(bid) &&
    leaseOf(ask) === undefined &&
    ask.app.referrers === undefined &&
    !pools.has(TRAITS.serves(ask.app.record.tenant))
  );
}

export function hasUndisturbedRoom(cluster: Cluster, node: Node, bid: Bid): boolean {
  return canHost(cluster, node, bid) && !displaces(node, bid.need);
}

function turnInQueue(search: Search, queue: Queue, above: Resources): Turn | undefined {
  const { cluster, execution, round } = search;
  const open = isShutOut(cluster, queue, execution) ? NOTHING : above;
  const allowed = queue.max[execution].length === 0 ? open : leftUnderMax(queue, execution, open);
  const hasMasters = queue.children.size === 0 && queue.masters !== NOTHING;
  const admits = admitter(
    search,
    allowed,
    hasMasters ? subtract(mastersBudget(cluster, queue), queue.masters) : allowed,
  );
  const descend = (item: Queue | App): Turn | undefined =>
    "record" in item
      ? item.lines[execution].find(admits, (bid) => turnOf(search, bid), round)
      : turnInQueue(search, item, allowed);
  return queue.lines[execution].find(admits, descend, round);
}

function admitter({ cluster, execution }: Search, allowed: Resources, allowedMasters: Resources): Admits {
  const { least, tags: openedTags } = cluster.opened[execution];
  const opened = least && {
    cpuMillis: -(least[0] as number),
    memoryMiB: -(least[1] as number),
    gpus: -(least[2] as number),
  };
  return (size, tags) =>
    fitsAt(size, KINDS.untried, allowed) ||
    fitsAt(size, KINDS.untriedMaster, allowedMasters) ||
    (opened !== undefined &&
      (fitsAt(size, KINDS.blockedAnywhere, opened) ||
        ((tags & openedTags) !== 0 && fitsAt(size, KINDS.blockedOnTags, opened))));
}

function turnOf(search: Search, bid: Bid): Turn | undefined {
  const isBlocked = bid.blocked !== undefined;
  if (limitOn(search.cluster, bid) !== undefined)
    return isBlocked ? { bid, nodes: undefined, isLimited: true } : undefined;
  const nodes = nodesFor(search, bid);
  return nodes === undefined && isBlocked ? undefined : { bid, nodes, isLimited: false };
}

function nodesFor(search: Search, bid: Bid): Node[] | undefined {
  const { cluster, filling } = search;
  const takesAnyNode = isPlain(cluster, bid) && isIndifferent(cluster, bid);
  if (takesAnyNode && filling && equal(filling.need, bid.need) && hasUndisturbedRoom(cluster, filling.node, bid))
    return [filling.node];
  refreshPools(cluster);
  search.filling = undefined;
  if (membersOf(bid) > 1) return placeGang(cluster, bid);
  const node = bestNode(cluster, bid, bid.ask.record.terms.placement && nodeRoundOf(search, bid));
  if (takesAnyNode && node !== undefined) search.filling = { node, need: bid.need };
  return node && [node];
}

function nodeRoundOf({ cluster, nodeRounds }: Search, bid: Bid): number {
  const round = nodeRounds.get(bid) ?? ++cluster.rounds;
  nodeRounds.set(bid, round);
  return round;
}

/** Holds are left out, since a bid may use its own. This only narrows the search; `limitOn` decides. */
function leftUnderMax(queue: Queue, execution: Execution, above: Resources): Resources {
  const left = (name: string, most: number): number => {
    const bound = queue.max[execution].find((dimension) => dimension.name === name);
    return bound === undefined ? most : Math.min(most, bound.amount - bound.of(queue[execution]));
  };
  return {
    cpuMillis: left("cpu", above.cpuMillis),
    memoryMiB: left("memory", above.memoryMiB),
    gpus: left("gpus", above.gpus),
  };
}

/** A scheduling pass: serve the line, one container at a time, until nothing more fits. */
import { equal, NOTHING, type Resources, subtract } from "../../../protocol/resources.ts";
import type { Execution } from "../../../protocol/schemas/common.ts";
import type { Admits } from "../../structures/fit-tree.ts";
import { EXECUTIONS } from "../ledger/account.ts";
import { displaces } from "../ledger/room.ts";
import { wakeClaimant } from "../preemption/claimants.ts";
import { keepHolds } from "../preemption/holds.ts";
import { type App, type Bid, type Cluster, membersOf, type Node, present, type Queue } from "../state.ts";
import { isShutOut, limitOn, mastersBudget } from "./admission.ts";
import { protectOverdue } from "./aging.ts";
import { afterAwards, award } from "./award.ts";
import { bookAhead, reviseBookings } from "./backfill.ts";
import { wantedBy } from "./bids.ts";
import { canHost } from "./filters.ts";
import { placeGang } from "./gangs.ts";
import { fitsAt, KINDS, refreshLines } from "./line.ts";
import { awaitedTraits, bestNode } from "./placement.ts";
import { block, refreshPools, unblock } from "./pools.ts";

/** The clock stands still inside a Worker, so a pass is bounded by a count. The rest follows on an alarm. */
const STEPS_PER_PASS = 5000;

const UNLIMITED: Resources = { cpuMillis: Number.MAX_VALUE, memoryMiB: Number.MAX_VALUE, gpus: Number.MAX_VALUE };

/** With no nodes, the bid has to be filed anew: as blocked, or as kept back by a limit. */
interface Turn {
  readonly bid: Bid;
  /** One for each container that it must get at once. */
  readonly nodes: readonly Node[] | undefined;
  readonly isLimited: boolean;
}

export function needsPass({ staleNodes, staleBids, staleApps, owesPass, hasUnfinishedPass }: Cluster): boolean {
  return owesPass || hasUnfinishedPass || staleNodes.size + staleBids.size + staleApps.size > 0;
}

/** Opportunistic work gets what guaranteed work leaves. */
export function runPass(cluster: Cluster): void {
  cluster.owesPass = false;
  cluster.hasUnfinishedPass = !EXECUTIONS.every((execution) => serveLine(cluster, execution));
}

/** False if it ran out of steps. */
function serveLine(cluster: Cluster, execution: Execution): boolean {
  let search = new Search(cluster, execution);
  for (let steps = 0; steps < STEPS_PER_PASS; ) {
    refreshLines(cluster);
    if (execution === "guaranteed") reviseBookings(cluster);
    refreshPools(cluster);
    if (cluster.isRoundOver) search = new Search(cluster, execution);
    const turn = search.next();
    if (turn === undefined) {
      cluster.opened[execution].clear();
      return true;
    }
    const { bid, nodes, isLimited } = turn;
    steps += nodes?.length ?? 1;
    if (nodes !== undefined) {
      // Before it takes room, one that is ahead of it and does not fit gets to book what it needs.
      const node = present(nodes[0]);
      const mayPassOthers = execution === "guaranteed" && search.isNewGround(bid, node);
      if (mayPassOthers && (bookAhead(cluster, bid, node) || protectOverdue(cluster, bid, node))) continue;
      // A demotion frees guaranteed room, and a new opportunistic container may be promoted.
      cluster.owesPass ||= execution === "opportunistic";
      steps += serve(cluster, bid, nodes);
    } else if (isLimited) {
      // While a limit keeps it back it misses the room that opens, so it cannot go on counting as blocked.
      unblock(cluster, bid);
      cluster.isRoundOver = false;
    } else {
      block(cluster, bid, awaitedTraits(cluster, bid));
    }
  }
  return false;
}

/** With nobody else in line, the best fit only gets tighter as it fills, so it is filled without another search. */
function serve(cluster: Cluster, bid: Bid, nodes: readonly Node[]): number {
  const { ask, execution, need } = bid;
  const { app, record } = ask;
  const node = present(nodes[0]);
  const isPlain =
    bid.promotion === undefined &&
    record.terms.placement === undefined &&
    !record.terms.gang &&
    cluster.bookings.size === 0;
  const isAlone =
    isPlain && app.lines[execution].size === 1 && app.queue.lineage.every(({ lines }) => lines[execution].size === 1);
  const takesAnother = (): boolean =>
    wantedBy(bid) > 0 && canHost(cluster, node, bid) && !displaces(node, need) && !limitOn(cluster, bid);
  let awarded = 0;
  do {
    if (bid.holds?.size) {
      // This room takes the place of some that was being cleared for it. If it deserves both, it claims again.
      keepHolds(cluster, bid, Math.max(bid.holds.size - nodes.length, 0));
      wakeClaimant(cluster, bid);
      cluster.isRoundOver = true;
    }
    award(cluster, bid, nodes);
    awarded += 1;
  } while (isAlone && takesAnother());
  if (cluster.holds.size > 0 && app.queue.lineage.some(({ held, parent }) => parent && held !== NOTHING))
    cluster.reviewsAll = true;
  afterAwards(cluster, bid);
  return awarded - 1;
}

/** Within one search room only shrinks, so what it has refused once it need not look at again. */
class Search {
  readonly #cluster: Cluster;
  readonly #execution: Execution;
  readonly #round: number;
  /** For the bids that may refuse many nodes: the round of their searches among nodes. */
  #nodeRounds: Map<Bid, number> | undefined;
  #last: { node: Node | undefined; need: Resources } | undefined;

  constructor(cluster: Cluster, execution: Execution) {
    this.#cluster = cluster;
    this.#execution = execution;
    this.#round = ++cluster.rounds;
    cluster.isRoundOver = false;
  }

  next(): Turn | undefined {
    return this.#inQueue(this.#cluster.root, UNLIMITED);
  }

  /** A run of equal grants on one node passes over nobody that its first did not. */
  isNewGround({ need }: Bid, node: Node): boolean {
    const isNew = this.#last === undefined || this.#last.node !== node || !equal(this.#last.need, need);
    this.#last = { node, need };
    return isNew;
  }

  #inQueue(queue: Queue, above: Resources): Turn | undefined {
    const execution = this.#execution;
    const open = isShutOut(this.#cluster, queue, execution) ? NOTHING : above;
    const allowed = queue.max[execution].length === 0 ? open : leftUnderMax(queue, execution, open);
    const hasMasters = queue.children.size === 0 && queue.masters !== NOTHING;
    const admits = this.#admits(
      allowed,
      hasMasters ? subtract(mastersBudget(this.#cluster, queue), queue.masters) : allowed,
    );
    const descend = (item: Queue | App): Turn | undefined =>
      "record" in item
        ? item.lines[execution].find(admits, (bid) => this.#turnOf(bid), this.#round)
        : this.#inQueue(item, allowed);
    return queue.lines[execution].find(admits, descend, this.#round);
  }

  #admits(allowed: Resources, allowedMasters: Resources): Admits {
    const { least, tags: openedTags } = this.#cluster.opened[this.#execution];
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

  #turnOf(bid: Bid): Turn | undefined {
    const isBlocked = bid.blocked !== undefined;
    if (limitOn(this.#cluster, bid) !== undefined)
      return isBlocked ? { bid, nodes: undefined, isLimited: true } : undefined;
    const nodes = this.#nodesFor(bid);
    return nodes === undefined && isBlocked ? undefined : { bid, nodes, isLimited: false };
  }

  #nodesFor(bid: Bid): Node[] | undefined {
    if (membersOf(bid) > 1) return placeGang(this.#cluster, bid);
    const node = bestNode(this.#cluster, bid, bid.ask.record.terms.placement && this.#nodeRoundOf(bid));
    return node && [node];
  }

  #nodeRoundOf(bid: Bid): number {
    this.#nodeRounds ??= new Map();
    const round = this.#nodeRounds.get(bid) ?? ++this.#cluster.rounds;
    this.#nodeRounds.set(bid, round);
    return round;
  }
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

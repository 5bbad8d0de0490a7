/** A scheduling pass: serve the line, one container at a time, until nothing more fits. */
import { NOTHING, type Resources, subtract } from "../../protocol/resources.ts";
import type { Execution } from "../../protocol/schemas/common.ts";
import type { Admits, Vector } from "../structures/fit-tree.ts";
import { EXECUTIONS } from "./account.ts";
import { isMasters, limitOn, mastersBudget } from "./admission.ts";
import { markRunning } from "./apps.ts";
import { onMasterGranted } from "./attempts.ts";
import { refile, wantedBy } from "./bids.ts";
import { wakeClaimant } from "./claimants.ts";
import { grant } from "./containers.ts";
import { canHost } from "./filters.ts";
import { keepHolds } from "./holds.ts";
import { KINDS, refreshLines } from "./line.ts";
import { awaitedTraits, bestNode } from "./placement.ts";
import { block, refreshPools, unblock } from "./pools.ts";
import { promoteOne } from "./promotion.ts";
import { displaces } from "./room.ts";
import { type App, type Bid, type Cluster, type Node, present, type Queue } from "./state.ts";
import { admitUpdate } from "./updates.ts";

/** The clock stands still inside a Worker, so a pass is bounded by a count. The rest follows on an alarm. */
const STEPS_PER_PASS = 5000;

const UNLIMITED: Resources = { cpuMillis: Number.MAX_VALUE, memoryMiB: Number.MAX_VALUE, gpus: Number.MAX_VALUE };

/** With no node, the bid has to be filed anew: as blocked, or as kept back by a limit. */
interface Turn {
  readonly bid: Bid;
  readonly node: Node | undefined;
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
    refreshPools(cluster);
    refreshLines(cluster);
    if (cluster.isRoundOver) search = new Search(cluster, execution);
    const turn = search.next();
    if (turn === undefined) {
      cluster.opened[execution].clear();
      return true;
    }
    const { bid, node, isLimited } = turn;
    // A demotion frees guaranteed room, and a new opportunistic container may be promoted.
    cluster.owesPass ||= execution === "opportunistic" && node !== undefined;
    steps += node === undefined ? 1 : serve(cluster, bid, node);
    // While a limit keeps it back it misses the room that opens, so it cannot go on counting as blocked.
    if (isLimited) unblock(cluster, bid);
    else if (node === undefined) block(cluster, bid, awaitedTraits(cluster, bid));
    cluster.isRoundOver &&= !isLimited;
  }
  return false;
}

/** Gives the bid its room, in line or out of a hold. The caller then calls `afterAwards`. */
export function award(cluster: Cluster, bid: Bid, node: Node): void {
  const { ask, update, promotion } = bid;
  if (promotion !== undefined) {
    promoteOne(cluster, bid, node);
    return;
  }
  if (update !== undefined) {
    admitUpdate(cluster, present(cluster.containers.get(update.container)));
    // It may also have given some room up, for bids that this pass has already refused.
    cluster.isRoundOver = true;
    return;
  }
  const container = grant(cluster, bid, node);
  if (isMasters(bid)) onMasterGranted(cluster, ask.app, container);
  markRunning(cluster, ask.app);
}

export function afterAwards(cluster: Cluster, { ask, update }: Bid): void {
  if (update !== undefined) return;
  cluster.changes.put("ask", ask.record.id, ask.record);
  refile(cluster, ask);
}

/** With nobody else in line, the best fit only gets tighter as it fills, so it can be filled without another search. */
function serve(cluster: Cluster, bid: Bid, node: Node): number {
  const { ask, execution, need } = bid;
  const { app, record } = ask;
  const isAlone =
    bid.promotion === undefined &&
    record.terms.placement === undefined &&
    app.lines[execution].size === 1 &&
    app.queue.lineage.every(({ lines }) => lines[execution].size === 1);
  const takesAnother = (): boolean =>
    wantedBy(bid) > 0 && canHost(cluster, node, bid) && !displaces(node, need) && !limitOn(cluster, bid);
  let awarded = 0;
  do {
    if (bid.holds?.size) {
      // This room takes the place of some that was being cleared for it. If it deserves both, it claims again.
      keepHolds(cluster, bid, bid.holds.size - 1);
      wakeClaimant(cluster, bid);
      cluster.isRoundOver = true;
    }
    award(cluster, bid, node);
    awarded += 1;
  } while (isAlone && takesAnother());
  if (cluster.holds.size > 0 && app.queue.lineage.some(({ held, parent }) => parent && held !== NOTHING))
    cluster.reviewsAll = true;
  afterAwards(cluster, bid);
  return awarded;
}

/** Within one search room only shrinks, so what it has refused once it need not look at again. */
class Search {
  readonly #cluster: Cluster;
  readonly #execution: Execution;
  readonly #round: number;
  /** For the bids that may refuse many nodes: the round of their searches among nodes. */
  #nodeRounds: Map<Bid, number> | undefined;

  constructor(cluster: Cluster, execution: Execution) {
    this.#cluster = cluster;
    this.#execution = execution;
    this.#round = ++cluster.rounds;
    cluster.isRoundOver = false;
  }

  next(): Turn | undefined {
    return this.#inQueue(this.#cluster.root, UNLIMITED);
  }

  #inQueue(queue: Queue, above: Resources): Turn | undefined {
    const execution = this.#execution;
    const allowed = queue.max[execution].length === 0 ? above : leftUnderMax(queue, execution, above);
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
      return isBlocked ? { bid, node: undefined, isLimited: true } : undefined;
    const node = bestNode(this.#cluster, bid, bid.ask.record.terms.placement && this.#nodeRoundOf(bid));
    return node === undefined && isBlocked ? undefined : { bid, node, isLimited: false };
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

function fitsAt(size: Vector, at: number, { cpuMillis, memoryMiB, gpus }: Resources): boolean {
  return (
    (size[at] as number) <= Math.max(cpuMillis, 0) &&
    (size[at + 1] as number) <= Math.max(memoryMiB, 0) &&
    (size[at + 2] as number) <= Math.max(gpus, 0)
  );
}

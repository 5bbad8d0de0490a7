/** A scheduling pass: serve the line, one container at a time, until nothing more fits. */
import { MASTER_ASK } from "../../protocol/ids.ts";
import { LIMITS } from "../../protocol/limits.ts";
import { NOTHING, type Resources, subtract } from "../../protocol/resources.ts";
import type { Admits, Vector } from "../structures/fit-tree.ts";
import { limitOn, mastersBudget } from "./admission.ts";
import { markRunning } from "./apps.ts";
import { onMasterGranted } from "./attempts.ts";
import { wakeClaimant } from "./claimants.ts";
import { grant } from "./containers.ts";
import { canHost } from "./filters.ts";
import { keepHolds } from "./holds.ts";
import { KINDS, refile, refreshLines, wantedNow } from "./line.ts";
import { awaitedTraits, bestNode } from "./placement.ts";
import { block, refreshPools, unblock } from "./pools.ts";
import type { App, Ask, Cluster, Node, Queue } from "./state.ts";

/** The clock stands still inside a Worker, so a pass is bounded by a count. The rest follows on an alarm. */
const STEPS_PER_PASS = 5000;

const UNLIMITED: Resources = { cpuMillis: Number.MAX_VALUE, memoryMiB: Number.MAX_VALUE, gpus: Number.MAX_VALUE };

/** With no node, the ask has to be filed anew: as blocked, or as kept back by a limit. */
interface Turn {
  readonly ask: Ask;
  readonly node: Node | undefined;
  readonly isLimited: boolean;
}

export function needsPass({ staleNodes, staleAsks, staleApps, hasUnfinishedPass }: Cluster): boolean {
  return hasUnfinishedPass || staleNodes.size + staleAsks.size + staleApps.size > 0;
}

export function runPass(cluster: Cluster): void {
  let search = new Search(cluster);
  cluster.hasUnfinishedPass = false;
  for (let steps = 0; steps < STEPS_PER_PASS; ) {
    refreshPools(cluster);
    refreshLines(cluster);
    if (cluster.containers.size >= LIMITS.liveContainers) return;
    if (cluster.isRoundOver) search = new Search(cluster);
    const turn = search.next();
    if (turn === undefined) {
      cluster.opened.clear();
      return;
    }
    const { ask, node, isLimited } = turn;
    steps += node === undefined ? 1 : serve(cluster, ask, node);
    // While a limit keeps it back it misses the room that opens, so it cannot go on counting as blocked.
    if (isLimited) unblock(cluster, ask);
    else if (node === undefined) block(cluster, ask, awaitedTraits(cluster, ask));
    cluster.isRoundOver &&= !isLimited;
  }
  cluster.hasUnfinishedPass = true;
}

/** Gives the ask one container, in line or out of a hold. */
export function award(cluster: Cluster, ask: Ask, node: Node): void {
  const container = grant(cluster, ask, node);
  if (container.ask === MASTER_ASK) onMasterGranted(cluster, ask.app, container);
  markRunning(cluster, ask.app);
}

/** With nobody else in line, the best fit only gets tighter as it fills, so it can be filled without another search. */
function serve(cluster: Cluster, ask: Ask, node: Node): number {
  const { app, record } = ask;
  const isAlone =
    record.terms.placement === undefined && [app, ...app.queue.lineage].every(({ line }) => line.size === 1);
  let granted = 0;
  do {
    if (ask.holds?.size) {
      // This container takes the place of one that room was being cleared for. If it deserves both, it claims again.
      keepHolds(cluster, ask, ask.holds.size - 1);
      wakeClaimant(cluster, ask);
    }
    award(cluster, ask, node);
    granted += 1;
  } while (
    isAlone &&
    wantedNow(ask) > 0 &&
    cluster.containers.size < LIMITS.liveContainers &&
    canHost(cluster, node, ask) &&
    !limitOn(cluster, ask)
  );
  if (cluster.holds.size > 0 && app.queue.lineage.some(({ held, parent }) => parent && held !== NOTHING))
    cluster.reviewsAll = true;
  cluster.changes.put("ask", record.id, record);
  refile(cluster, ask);
  return granted;
}

/** Within one search room only shrinks, so what it has refused once it need not look at again. */
class Search {
  readonly #cluster: Cluster;
  readonly #round: number;
  /** For the asks that may refuse many nodes: the round of their searches among nodes. */
  readonly #nodeRounds = new Map<Ask, number>();

  constructor(cluster: Cluster) {
    this.#cluster = cluster;
    this.#round = ++cluster.rounds;
    cluster.isRoundOver = false;
  }

  next(): Turn | undefined {
    return this.#inQueue(this.#cluster.root, UNLIMITED);
  }

  #inQueue(queue: Queue, above: Resources): Turn | undefined {
    const allowed = queue.max.length === 0 ? above : leftUnderMax(queue, above);
    const hasMasters = queue.children.size === 0 && queue.masters !== NOTHING;
    const admits = this.#admits(
      allowed,
      hasMasters ? subtract(mastersBudget(this.#cluster, queue), queue.masters) : allowed,
    );
    const descend = (item: Queue | App): Turn | undefined =>
      "record" in item ? item.line.find(admits, (ask) => this.#turnOf(ask), this.#round) : this.#inQueue(item, allowed);
    return queue.line.find(admits, descend, this.#round);
  }

  #admits(allowed: Resources, allowedMasters: Resources): Admits {
    const { least, tags: openedTags } = this.#cluster.opened;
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

  #turnOf(ask: Ask): Turn | undefined {
    const isBlocked = ask.blocked !== undefined;
    if (limitOn(this.#cluster, ask) !== undefined)
      return isBlocked ? { ask, node: undefined, isLimited: true } : undefined;
    const node = bestNode(this.#cluster, ask, ask.record.terms.placement && this.#nodeRoundOf(ask));
    return node === undefined && isBlocked ? undefined : { ask, node, isLimited: false };
  }

  #nodeRoundOf(ask: Ask): number {
    const round = this.#nodeRounds.get(ask) ?? ++this.#cluster.rounds;
    this.#nodeRounds.set(ask, round);
    return round;
  }
}

/** Holds are left out, since an ask may use its own. This only narrows the search; `limitOn` decides. */
function leftUnderMax({ max, guaranteed }: Queue, above: Resources): Resources {
  const left = (name: string, most: number): number => {
    const bound = max.find((dimension) => dimension.name === name);
    return bound === undefined ? most : Math.min(most, bound.amount - bound.of(guaranteed));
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

/** A queue that is under its due, and that a pass left waiting, takes capacity back from siblings that are over theirs. */
import { LIMITS } from "../../protocol/limits.ts";
import { awaitsMaster, isAtContainerLimit, isMasters, mastersLimit } from "./admission.ts";
import { wantedBy } from "./bids.ts";
import { Claim } from "./claim.ts";
import { beginSpell } from "./claimants.ts";
import { settleSameValue } from "./containers.ts";
import { endStarvation, type Standing, standingsOf, watchStarvation } from "./grounds.ts";
import { placeHold, useToCome } from "./holds.ts";
import { bidsInLine } from "./line.ts";
import { giveNotice } from "./notices.ts";
import type { Ground } from "./records.ts";
import type { Bid, Cluster, Queue } from "./state.ts";

/** Containers looked at in one step. The rest follows on an alarm. */
const LOOKS_PER_STEP = 100_000;

export function reclaim(cluster: Cluster): void {
  const mostLooks = cluster.spell.looks + LOOKS_PER_STEP;
  for (const leaf of cluster.claimants) {
    const levels = leaf.lineage.slice(0, -1);
    for (const queue of levels) watchStarvation(cluster, queue, () => beginSpell(cluster));
    if (!reclaimFor(cluster, leaf, mostLooks)) {
      cluster.hasUnfinishedPass = true;
      return;
    }
    cluster.claimants.delete(leaf);
    if (leaf.lines.guaranteed.size > 0) cluster.laterClaimants.add(leaf);
    else for (const { path, lines } of levels) if (lines.guaranteed.size === 0) endStarvation(cluster, path);
  }
}

/** False if it ran out of looks. */
function reclaimFor(cluster: Cluster, leaf: Queue, mostLooks: number): boolean {
  const isHopeful = (queue: Queue): boolean =>
    cluster.starvedSince.has(queue.path) || queue.min.some(({ of, amount }) => of(useToCome(queue)) < amount);
  /** What found no victims: equal bids need not be tried. */
  const thwarted = new Set<string | undefined>();
  for (const bid of leaf.lineage.some(isHopeful) ? bidsInLine(leaf, "guaranteed") : []) {
    if (bid.thwartedIn === cluster.spell.serial || thwarted.has(shapeOf(bid))) continue;
    if (!claimFor(cluster, bid, mostLooks)) return false;
    if (bid.thwartedIn === cluster.spell.serial) thwarted.add(shapeOf(bid)).delete(undefined);
  }
  return true;
}

/** False if it ran out of looks. */
function claimFor(cluster: Cluster, bid: Bid, mostLooks: number): boolean {
  const { ask, need, update } = bid;
  const claim = new Claim(cluster, bid);
  while (wantsHold(cluster, bid)) {
    if (cluster.spell.looks > mostLooks) return false;
    const standings = standingsOf(cluster, ask.app.queue, need);
    if (standings.length === 0) break;
    const plan = claim.plan(standings);
    if (plan === undefined) {
      bid.thwartedIn = cluster.spell.serial;
      break;
    }
    for (const victim of plan.victims) giveNotice(cluster, victim, plan.shortfall, groundOf(victim.standing));
    const used =
      plan.victims.length === 0 ? standings.slice(0, 1) : new Set(plan.victims.map(({ standing }) => standing));
    if (update === undefined) settleSameValue(cluster, ask, plan.node);
    placeHold(cluster, bid, plan.node, Array.from(used, groundOf));
  }
  return true;
}

function groundOf({ queue, basis }: Standing): Ground {
  return { queue: queue.path, basis };
}

/** Nothing for a bid whose chances depend on where its application's other containers are. */
function shapeOf({ ask, need, update }: Bid): string | undefined {
  const { placement } = ask.record.terms;
  const isRelated = placement?.spread !== undefined || placement?.same !== undefined || ask.app.referrers !== undefined;
  return isRelated ? undefined : JSON.stringify([need, placement, update?.node.record.name]);
}

function wantsHold(cluster: Cluster, bid: Bid): boolean {
  // Work that is running already is no reason to evict other work.
  if (bid.promotion !== undefined) return false;
  if ((bid.holds?.size ?? 0) >= wantedBy(bid) || isAtContainerLimit(cluster, "guaranteed", LIMITS.liveContainers))
    return false;
  // Nobody is evicted for an update that will have given up before they have gone.
  const expiresAt = cluster.containers.get(bid.update?.container ?? 0)?.waiting?.expiresAt ?? Infinity;
  if (expiresAt < cluster.now + cluster.config.policy.preemptionGrace) return false;
  return isMasters(bid) ? mastersLimit(cluster, bid.ask.app.queue, bid.need) === undefined : !awaitsMaster(bid);
}

/** A queue that is under its due, and that a pass left waiting, takes capacity back from siblings that are over theirs. */
import { NOTHING } from "../../../protocol/resources.ts";
import { settleSameValue } from "../apps/containers.ts";
import { demotesOnExpiry } from "../leases/terms.ts";
import { placesInCluster } from "../ledger/places.ts";
import type { Ground } from "../records.ts";
import { awaitsMaster, mastersLimit } from "../scheduling/admission.ts";
import { isMasters, membersOf, wantedBy, wholeOf } from "../scheduling/bids.ts";
import { bidsInLine, compareBids } from "../scheduling/line.ts";
import { type Bid, type Cluster, present, type Queue } from "../state.ts";
import { Claim } from "./claim.ts";
import { beginSpell } from "./claimants.ts";
import { isUnderTruce, noteClaim } from "./feuds.ts";
import { endStarvation, type Standing, standingsOf, watchStarvation } from "./grounds.ts";
import { keepHolds, placeHold, useToCome } from "./holds.ts";
import { giveNotice, reclaimedFor, spare } from "./notices.ts";

/** Containers looked at in one step. The rest follows on an alarm. */
const LOOKS_PER_STEP = 20_000;

/** If it runs out of looks, it leaves `cluster.unfinishedClaim` set. */
export function reclaim(cluster: Cluster): void {
  const mostLooks = cluster.spell.looks + LOOKS_PER_STEP;
  const resumed = cluster.unfinishedClaim as Claim | undefined;
  cluster.unfinishedClaim = undefined;
  if (resumed !== undefined && !pursue(cluster, resumed, mostLooks)) return;
  for (const [leaf, woken] of cluster.claimants) {
    const levels = leaf.lineage.slice(0, -1);
    for (const queue of levels) watchStarvation(cluster, queue, () => beginSpell(cluster));
    const bids = new Set(levels.some((queue) => isHopeful(cluster, queue)) ? inOrder(leaf, woken) : []);
    cluster.claimants.set(leaf, bids);
    for (const bid of bids) {
      bids.delete(bid);
      const isThwarted = bid.thwartedIn === cluster.spell.serial || cluster.spell.thwarted.has(shapeOf(bid) ?? "");
      if (!isThwarted && !pursue(cluster, new Claim(cluster, bid), mostLooks)) return;
    }
    cluster.claimants.delete(leaf);
    if (leaf.lines.guaranteed.size > 0) cluster.laterClaimants.add(leaf);
    else for (const { path, lines } of levels) if (lines.guaranteed.size === 0) endStarvation(cluster, path);
  }
}

function isHopeful({ starvedSince }: Cluster, queue: Queue): boolean {
  return starvedSince.has(queue.path) || queue.min.some(({ of, amount }) => of(useToCome(queue)) < amount);
}

function inOrder(leaf: Queue, woken: Set<Bid> | "all"): Bid[] {
  if (woken === "all") return bidsInLine(leaf, "guaranteed");
  return [...woken].filter((bid) => bid.ask.app.lines.guaranteed.has(bid)).sort(compareBids);
}

/** Places holds for as long as the bid deserves them and victims are found. False if it ran out of looks. */
function pursue(cluster: Cluster, claim: Claim, mostLooks: number): boolean {
  const { bid } = claim;
  const { ask, need, update } = bid;
  cluster.spell.looks += 1;
  const isGang = membersOf(bid) > 1;
  if (isGang && bid.holds?.size) return true;
  // Each member stands on what entitles the whole gang.
  const ofGang = isGang ? standingsOf(cluster, bid, wholeOf(bid)) : undefined;
  if (ofGang?.length === 0) return true;
  const { sameValue, feud } = ask.record;
  const warned: number[] = [];
  while (wantsHold(cluster, bid)) {
    const standings = ofGang ?? standingsOf(cluster, bid, need);
    if (standings.length === 0) break;
    const plan = claim.plan(standings, isGang ? Infinity : mostLooks);
    if (plan === "unfinished") {
      cluster.unfinishedClaim = claim;
      return false;
    }
    if (plan === undefined) {
      thwart(cluster, bid);
      break;
    }
    for (const victim of plan.victims)
      giveNotice(cluster, victim, plan.shortfall, reclaimedFor(cluster, victim.container, groundOf(victim.standing)));
    warned.push(...plan.victims.map(({ container }) => container.id));
    if (plan.victims.length > 0) noteClaim(cluster, ask);
    const used =
      plan.victims.length === 0 ? standings.slice(0, 1) : new Set(plan.victims.map(({ standing }) => standing));
    if (update === undefined) settleSameValue(cluster, ask, plan.node);
    placeHold(cluster, bid, plan.node, Array.from(used, groundOf));
  }
  if (isGang && bid.holds?.size !== membersOf(bid)) {
    // The notices of this step have not been announced, so a gang that cannot be placed whole evicts nobody.
    keepHolds(cluster, bid, 0);
    for (const id of warned) spare(cluster, present(cluster.containers.get(id)));
    Object.assign(ask.record, { sameValue, feud });
    thwart(cluster, bid);
  }
  return true;
}

function groundOf(standing: Standing): Ground {
  return { ...standing, queue: standing.queue.path };
}

function thwart({ spell }: Cluster, bid: Bid): void {
  const shape = shapeOf(bid);
  bid.thwartedIn = spell.serial;
  if (shape !== undefined) spell.thwarted.add(shape);
}

/** Equal for bids that have the same chances. Nothing for one whose chances depend on its application's other containers. */
function shapeOf(bid: Bid): string | undefined {
  const { app, record } = bid.ask;
  const { placement } = record.terms;
  const isRelated = placement?.spread !== undefined || placement?.same !== undefined || app.referrers !== undefined;
  const shunsOwn = demotesOnExpiry(bid.ask) && app.opportunistic !== NOTHING;
  return isRelated || shunsOwn || bid.update !== undefined
    ? undefined
    : JSON.stringify([app.queue.path, bid.need, placement, record.terms.lease, membersOf(bid), isMasters(bid)]);
}

function wantsHold(cluster: Cluster, bid: Bid): boolean {
  // Work that is running already is no reason to evict other work.
  if (bid.promotion !== undefined || isUnderTruce(cluster, bid.ask)) return false;
  if ((bid.holds?.size ?? 0) >= wantedBy(bid) || placesInCluster(cluster, bid.ask.app.record.tenant, "guaranteed") < 1)
    return false;
  return isMasters(bid) ? mastersLimit(cluster, bid.ask.app.queue, bid.need) === undefined : !awaitsMaster(bid);
}

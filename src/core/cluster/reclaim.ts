/** A queue that is under its due, and that a pass left waiting, takes capacity back from siblings that are over theirs. */
import { MASTER_ASK } from "../../protocol/ids.ts";
import { LIMITS } from "../../protocol/limits.ts";
import { awaitsMaster, mastersLimit } from "./admission.ts";
import { Claim } from "./claim.ts";
import { beginSpell } from "./claimants.ts";
import { settleSameValue } from "./containers.ts";
import { endStarvation, standingsOf, watchStarvation } from "./grounds.ts";
import { placeHold, useToCome } from "./holds.ts";
import { wantedNow } from "./line.ts";
import { giveNotice } from "./notices.ts";
import type { App, Ask, Cluster, Queue } from "./state.ts";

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
    if (leaf.line.size > 0) cluster.laterClaimants.add(leaf);
    else for (const { path, line } of levels) if (line.size === 0) endStarvation(cluster, path);
  }
}

/** False if it ran out of looks. */
function reclaimFor(cluster: Cluster, leaf: Queue, mostLooks: number): boolean {
  const isHopeful = (queue: Queue): boolean =>
    cluster.starvedSince.has(queue.path) || queue.min.some(({ of, amount }) => of(useToCome(queue)) < amount);
  /** What found no victims: equal asks need not be tried. */
  const thwarted = new Set<string>();
  for (const ask of leaf.lineage.some(isHopeful) ? asksInLine(leaf) : []) {
    const { resources, terms } = ask.record;
    const shape =
      ask.tallies === undefined && ask.app.referrers === undefined
        ? JSON.stringify([resources, terms.placement])
        : undefined;
    if (ask.thwartedIn === cluster.spell.serial || (shape !== undefined && thwarted.has(shape))) continue;
    const claim = new Claim(cluster, ask);
    while (wantsHold(cluster, ask)) {
      if (cluster.spell.looks > mostLooks) return false;
      const standings = standingsOf(cluster, leaf, resources);
      if (standings.length === 0) break;
      const plan = claim.plan(standings);
      if (plan === undefined) {
        ask.thwartedIn = cluster.spell.serial;
        if (shape !== undefined && ask.tallies === undefined) thwarted.add(shape);
        break;
      }
      for (const victim of plan.victims) giveNotice(cluster, victim, plan.shortfall);
      const used =
        plan.victims.length === 0 ? standings.slice(0, 1) : new Set(plan.victims.map(({ standing }) => standing));
      settleSameValue(cluster, ask, plan.node);
      placeHold(
        cluster,
        ask,
        plan.node,
        Array.from(used, ({ queue, basis }) => ({ queue: queue.path, basis })),
      );
    }
  }
  return true;
}

function wantsHold(cluster: Cluster, ask: Ask): boolean {
  const { app, record, holds } = ask;
  if ((holds?.size ?? 0) >= wantedNow(ask) || cluster.containers.size >= LIMITS.liveContainers) return false;
  return record.name === MASTER_ASK
    ? mastersLimit(cluster, app.queue, record.resources) === undefined
    : !awaitsMaster(app);
}

/** In the order in which they are served. */
export function asksInLine(leaf: Queue): Ask[] {
  return leaf.line.ordered().flatMap((app) => (app as App).line.ordered());
}

/**
 * When to look for capacity to take back. A new or changed ask is looked at in its own step. One that found no victims,
 * or was not entitled to any, is looked at in spells: about once a second, and only while the cluster is changing.
 */
import type { Bid, Cluster, Queue } from "./state.ts";

const SPELL_MS = 1000;
/** After a spell that searched a lot, the next one waits longer, which keeps fruitless searching to a few percent of the time. */
const LOOKS_PER_MS_OF_REST = 50;

export function wakeClaimant(cluster: Cluster, bid: Bid): void {
  bid.thwartedIn = 0;
  wakeQueue(cluster, bid.ask.app.queue);
}

export function wakeQueue(cluster: Cluster, leaf: Queue): void {
  const mayClaim = cluster.config.policy.fairShareAfter !== undefined || leaf.lineage.some(({ min }) => min.length > 0);
  if (mayClaim) cluster.claimants.add(leaf);
}

export function watchSpell(cluster: Cluster): void {
  const { laterClaimants, changes, timers, now, spell } = cluster;
  if (laterClaimants.size === 0 || !changes.needsCommit || timers.has("spell")) return;
  timers.set("spell", now + SPELL_MS + Math.floor(spell.looks / LOOKS_PER_MS_OF_REST), () => beginSpell(cluster));
}

export function beginSpell(cluster: Cluster): void {
  cluster.spell = { serial: cluster.spell.serial + 1, looks: 0 };
  for (const leaf of cluster.laterClaimants) cluster.claimants.add(leaf);
  cluster.laterClaimants.clear();
}

/**
 * When to look for capacity to take back. A new or changed bid is looked at in its own step. One that found no victims,
 * or was not entitled to any, is looked at in spells: about once a second, and only while the cluster is changing.
 */
import type { Bid, Cluster, Queue } from "../state.ts";

const SPELL_MS = 1000;
/** After a spell that searched a lot, the next one waits longer, which keeps fruitless searching to a few percent of the time. */
const LOOKS_PER_MS_OF_REST = 50;
const MAX_REST_MS = 15_000;

export function wakeClaimant(cluster: Cluster, bid: Bid): void {
  bid.thwartedIn = 0;
  const woken = wake(cluster, bid.ask.app.queue);
  if (woken !== "all") woken?.add(bid);
}

function wakeQueue(cluster: Cluster, leaf: Queue): void {
  if (wake(cluster, leaf) !== undefined) cluster.claimants.set(leaf, "all");
}

function wake({ config, claimants }: Cluster, leaf: Queue): Set<Bid> | "all" | undefined {
  if (config.policy.fairShareAfter === undefined && leaf.lineage.every(({ min }) => min.length === 0)) return undefined;
  if (!claimants.has(leaf)) claimants.set(leaf, new Set());
  return claimants.get(leaf);
}

export function watchSpell(cluster: Cluster): void {
  const { laterClaimants, changes, timers, now, spell } = cluster;
  if (laterClaimants.size === 0 || !changes.needsCommit || timers.has("spell")) return;
  timers.set("spell", now + SPELL_MS + Math.min(Math.floor(spell.looks / LOOKS_PER_MS_OF_REST), MAX_REST_MS), () =>
    beginSpell(cluster),
  );
}

export function beginSpell(cluster: Cluster): void {
  cluster.spell = { serial: cluster.spell.serial + 1, looks: 0, thwarted: new Set() };
  for (const leaf of cluster.laterClaimants) wakeQueue(cluster, leaf);
  cluster.laterClaimants.clear();
}

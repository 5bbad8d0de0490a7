/** Launch bodies can be large, so the core only counts who needs each one. Storage keeps the body until nobody does. */
import type { Cluster } from "../state.ts";

/** The caller must go on to `retainLaunch` it. */
export function storeLaunch(cluster: Cluster, json: string): number {
  const id = ++cluster.serials.launch;
  cluster.changes.launches.set(id, json);
  return id;
}

export function retainLaunch({ launchUses }: Cluster, id: number | undefined): void {
  if (id !== undefined) launchUses.set(id, (launchUses.get(id) ?? 0) + 1);
}

export function releaseLaunch({ launchUses, changes }: Cluster, id: number | undefined): void {
  if (id === undefined) return;
  const uses = (launchUses.get(id) ?? 0) - 1;
  if (uses > 0) {
    launchUses.set(id, uses);
    return;
  }
  launchUses.delete(id);
  changes.launches.set(id, null);
}

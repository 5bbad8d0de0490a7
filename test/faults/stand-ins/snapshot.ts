/** Loading a cluster, with the checks looking on. */
import type { Snapshot } from "../../../src/core/cluster/records.ts";
import * as snapshots from "../../../src/core/cluster/snapshot.ts";
import type { Cluster } from "../../../src/core/cluster/state.ts";
import { world } from "../world.ts";

export * from "../../../src/core/cluster/snapshot.ts";

export function restore(snapshot: Snapshot, now: number): Cluster {
  world.books.onLoaded(snapshot);
  return snapshots.restore(snapshot, now);
}

/** The core's cycle, as the coordinator calls it, with the checks looking on. */
import type { Changes } from "../../../src/core/cluster/changes.ts";
import type { Cluster } from "../../../src/core/cluster/state.ts";
import * as step from "../../../src/core/cluster/step.ts";
import { world } from "../world.ts";

export * from "../../../src/core/cluster/step.ts";

export function settle(cluster: Cluster): void {
  step.settle(cluster);
  world.books.onSettled(cluster);
}

export function takeChanges(cluster: Cluster): Changes | undefined {
  const changes = step.takeChanges(cluster);
  if (changes !== undefined) world.books.onChanges(changes);
  return changes;
}

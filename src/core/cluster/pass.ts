/** A scheduling pass: serve the line until nothing more fits. It costs what changed since the last one. */
import { MASTER_ASK } from "../../protocol/ids.ts";
import { LIMITS } from "../../protocol/limits.ts";
import type { Vector } from "../structures/fit-tree.ts";
import { markRunning } from "./apps.ts";
import { onMasterGranted } from "./attempts.ts";
import { grant } from "./containers.ts";
import { refile, UNTRIED, wantsContainer } from "./line.ts";
import { bestNode, canHost } from "./placement.ts";
import { hasRoomFor, refreshPools } from "./pools.ts";
import type { Ask, Cluster, Node } from "./state.ts";

/** The clock stands still inside a Worker, so a pass is bounded by a count. The rest follows on an alarm. */
const STEPS_PER_PASS = 5000;

export function runPass(cluster: Cluster): void {
  cluster.round += 1;
  cluster.hasUnfinishedPass = false;
  let steps = 0;
  while (cluster.containers.size < LIMITS.liveContainers) {
    if (steps >= STEPS_PER_PASS) {
      cluster.hasUnfinishedPass = true;
      return;
    }
    refreshPools(cluster);
    const next = nextInLine(cluster);
    if (next === undefined) {
      cluster.opened.clear();
      return;
    }
    const { ask, node } = next;
    ask.blocked = node === undefined;
    steps += node === undefined ? 1 : fill(cluster, ask, node);
    refile(cluster, ask);
  }
}

/** The first ask that is untried, or that was blocked and now has a node. */
function nextInLine(cluster: Cluster): { ask: Ask; node: Node | undefined } | undefined {
  const opened = cluster.opened.least;
  const admits = (size: Vector): boolean =>
    size[0] === UNTRIED ||
    (opened !== undefined && hasRoomFor(opened, size[0] as number, size[1] as number, size[2] as number));
  return cluster.line.find(
    admits,
    (ask) => {
      const node = bestNode(cluster, ask);
      return node === undefined && ask.blocked ? undefined : { ask, node };
    },
    cluster.round,
  );
}

/** The best fit only gets tighter as it fills, so it stays the best for as long as it has room. */
function fill(cluster: Cluster, ask: Ask, node: Node): number {
  let granted = 0;
  do {
    const container = grant(cluster, ask, node);
    if (container.ask === MASTER_ASK) onMasterGranted(cluster, ask.app, container);
    granted += 1;
  } while (wantsContainer(ask) && canHost(node, ask) && cluster.containers.size < LIMITS.liveContainers);
  cluster.changes.put("ask", ask.record.id, ask.record);
  markRunning(cluster, ask.app);
  return granted;
}

/** The end of a lease: a warning, and then a stop or a demotion. The agent keeps the time of a stop by itself as well. */
import { LEASE_EXPIRED } from "../../../protocol/outcomes.ts";
import { amend, annotate, stop } from "../apps/containers.ts";
import { possibleToDemote } from "../preemption/victims.ts";
import type { Container } from "../records.ts";
import { type Cluster, eachContainerOf } from "../state.ts";
import { imposeUpdate } from "../updates/updates.ts";
import { latestEndOf, watchLease } from "./terms.ts";

const EXPIRING = { type: "container.expiring" } as const;

export function tendLeases(cluster: Cluster): void {
  for (const node of cluster.dueLeases) {
    node.leaseAt = Infinity;
    for (const container of eachContainerOf(cluster, node)) tend(cluster, container);
  }
  cluster.dueLeases.clear();
}

function tend(cluster: Cluster, live: Container): void {
  const { lease } = live;
  if (typeof lease !== "object" || live.stop !== undefined) return;
  const { warnAt = Infinity, ...warned } = lease;
  const container = warnAt <= cluster.now ? annotate(cluster, live, { lease: warned }, EXPIRING) : live;
  if (latestEndOf(container) > cluster.now || (lease.onExpiry === "demote" && container.sent !== undefined)) {
    watchLease(cluster, container);
  } else if (lease.onExpiry === "demote" && container.execution === "opportunistic") {
    amend(cluster, container, { lease: "lapsed", promote: undefined });
  } else if (lease.onExpiry === "demote" && !container.isPaused && possibleToDemote(cluster, [container])) {
    imposeUpdate(cluster, container, "lease");
  } else {
    stop(cluster, container, LEASE_EXPIRED);
  }
}

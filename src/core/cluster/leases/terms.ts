/** What a lease comes to for one container, and which nodes may take it. `leases.ts` acts when it ends. */
import type { Placement } from "../../../protocol/schemas/asks.ts";
import type { Lease } from "../../../protocol/schemas/leases.ts";
import { formatDuration } from "../../../protocol/units.ts";
import type { Container, Term } from "../records.ts";
import { type Ask, type Cluster, type Node, nodeOf, type Queue } from "../state.ts";

/** Under a `maxLease`, no lease means that maximum. So does a longer one, which was asked for before the limit was set. */
export function leaseOf({ record: { terms }, app: { queue } }: Ask): Lease | undefined {
  const { lease } = terms;
  if (queue.maxLeaseMs === Infinity) return lease;
  return typeof lease === "object"
    ? { ...lease, durationMs: Math.min(lease.durationMs, queue.maxLeaseMs) }
    : { durationMs: queue.maxLeaseMs };
}

export function demotesOnExpiry({ record: { terms } }: Ask): boolean {
  return typeof terms.lease === "object" && terms.lease.onExpiry === "demote";
}

export function overMaxLease({ path, maxLeaseMs }: Queue, lease: Lease): string | undefined {
  if (lease === "forever" ? maxLeaseMs === Infinity : lease.durationMs <= maxLeaseMs) return undefined;
  return `a lease in queue ${path} lasts at most ${formatDuration(maxLeaseMs)}`;
}

/** Counted from now. */
export function termOf({ now, config }: Cluster, lease: Lease | undefined, before?: Term): Term | undefined {
  if (typeof lease !== "object") return lease;
  const { durationMs, onExpiry = onExpiryOf(before) } = lease;
  const endsAt = now + durationMs;
  return { endsAt, onExpiry, warnAt: endsAt - Math.min(config.policy.leaseWarning, Math.floor(durationMs / 2)) };
}

/** What the next lease keeps, unless it says otherwise. */
function onExpiryOf(term: Term | undefined): "stop" | "demote" {
  if (typeof term === "object") return term.onExpiry;
  return hasEnded(term) ? "demote" : "stop";
}

export function hasEnded(term: Term | undefined): term is "outlasted" | "lapsed" {
  return term === "outlasted" || term === "lapsed";
}

/** For an update that gives none. Under a `maxLease`, being promoted again must not be a way to a guarantee without end. */
export function leaseOnPromotion(ask: Ask, { lease: term, execution }: Container): Lease | undefined {
  const lease = leaseOf(ask);
  const isBound = execution === "opportunistic" && hasEnded(term) && ask.app.queue.maxLeaseMs < Infinity;
  return isBound && typeof lease === "object" ? { durationMs: lease.durationMs } : undefined;
}

export function endOf(term: Term | undefined): number {
  return typeof term === "object" ? term.endsAt : Infinity;
}

/** Until the agent has answered a renewal, either lease may be the one that it keeps. */
export function latestEndOf({ lease, renewal, sent }: Container): number {
  return Math.max(
    endOf(lease),
    renewal === undefined ? 0 : endOf(renewal.term),
    sent?.term === undefined ? 0 : endOf(sent.term),
  );
}

/** Whether its own lease stops it before then. */
export function endsBy(container: Container, deadlineAt: number): boolean {
  return (
    typeof container.lease === "object" && container.lease.onExpiry === "stop" && latestEndOf(container) < deadlineAt
  );
}

export function isStable({ record: { transient, endsAt } }: Node): boolean {
  return !transient && endsAt === undefined;
}

export function isLong({ config }: Cluster, ask: Ask): boolean {
  const lease = leaseOf(ask);
  return lease === "forever" || (lease !== undefined && lease.durationMs >= config.policy.longLease);
}

export function leaseRuleAgainst(
  cluster: Cluster,
  node: Node,
  lease: Lease | undefined,
  placement: Placement | undefined,
): "lease" | "services" | undefined {
  if (lease === undefined) return undefined;
  if (lease !== "forever")
    return cluster.now + lease.durationMs > (node.record.endsAt ?? Infinity) ? "lease" : undefined;
  if (!isStable(node) && !placement?.transient) return "lease";
  return node.foreverCount >= cluster.config.policy.foreverPerNode ? "services" : undefined;
}

/** A node has one timer for all its leases, which keeps 100,000 of them cheap. */
export function watchLease(cluster: Cluster, container: Container): void {
  const { lease, stop, sent } = container;
  if (typeof lease !== "object" || stop !== undefined || sent?.cause === "lease") return;
  const node = nodeOf(cluster, container);
  // One that is to be demoted waits for the answer to any update that is on its way.
  const isHeldUp = lease.onExpiry === "demote" && sent !== undefined;
  const at = lease.warnAt ?? (isHeldUp ? Infinity : latestEndOf(container));
  if (at >= node.leaseAt) return;
  node.leaseAt = at;
  cluster.timers.set(`leases ${node.record.id}`, at, () => cluster.dueLeases.add(node));
}

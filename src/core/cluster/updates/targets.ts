/** What an update makes of a container, what that needs, and whether it can ever be had. */
import { mapDimensions } from "../../../protocol/dimensions.ts";
import {
  atLeastNothing,
  fits,
  NOTHING,
  type Resources,
  subtract,
  withDimensions,
} from "../../../protocol/resources.ts";
import type { Lease } from "../../../protocol/schemas/leases.ts";
import type { DenialCode, Update, UpdateCause } from "../../../protocol/schemas/updates.ts";
import { formatDuration, formatResources } from "../../../protocol/units.ts";
import { endOf, hasEnded, leaseRuleAgainst, overMaxLease } from "../leases/terms.ts";
import { sizeOf } from "../ledger/account.ts";
import type { Cause, Container, WaitingUpdate } from "../records.ts";
import { overMax } from "../scheduling/admission.ts";
import { wouldDelayBooking } from "../scheduling/timeline.ts";
import { appOf, askOf, type Cluster, isDelivered, nodeOf } from "../state.ts";

export interface Denial {
  readonly code: DenialCode;
  readonly message: string;
}

export const TOO_LATE: Denial = { code: "too-late", message: "its lease had ended before the renewal reached it" };

/** What the update leaves out stays as it is, or as an update that was sent before it will make it. */
export function targetOf(container: Container, { id, ref, resources, execution, lease }: WaitingUpdate): Update {
  const base = container.sent ?? container;
  return {
    id,
    ref,
    resources: withDimensions(base.resources, resources),
    execution: execution ?? base.execution,
    lease,
  };
}

/** Whether the API shows it as an update. */
export function isShown<U extends { cause: Cause }>(update: U): update is U & { cause: UpdateCause } {
  return update.cause !== "pause" && update.cause !== "resume";
}

/** By how much the container may take up more of its machine. */
export function growthOf(container: Container, target: Update): Resources {
  return atLeastNothing(subtract(target.resources, sizeOf(container.resources, container.isPaused)));
}

/** What the target needs on top of what the container has: on its node, and against its queues' limits. */
export function needsOf(container: Container, target: Update): { need: Resources; quota: Resources } {
  const quota = container.execution === target.execution ? growthOf(container, target) : target.resources;
  // A container that is demoted borrows the room that it gives up.
  return { need: target.execution === "guaranteed" ? quota : growthOf(container, target), quota };
}

export function denialOf(cluster: Cluster, container: Container, target: Update): Denial | undefined {
  const { name, capacity } = nodeOf(cluster, container).record;
  const { need, quota } = needsOf(container, target);
  /** The target, in the dimensions in which it asks for more. */
  const where = (more: Resources): Resources =>
    mapDimensions(target.resources, ({ of, amount }) => (of(more) > 0 ? amount : 0));
  if (isDelivered(container) && target.resources.gpus !== container.resources.gpus) {
    return { code: "gpus-fixed", message: "the GPUs of a container that has been started cannot change" };
  }
  if (!fits(where(need), capacity))
    return { code: "never-fits", message: `node ${name} has ${formatResources(capacity)} in all` };
  const message = overMax(appOf(cluster, container).queue, target.execution, where(quota));
  if (message !== undefined) return { code: "exceeds-max", message };
  const leaseDenial = target.lease && denialOfLease(cluster, container, target.lease, target.execution);
  if (leaseDenial !== undefined) return leaseDenial;
  const isPromotion = container.execution === "opportunistic" && target.execution === "guaranteed";
  if (container.notice !== undefined && (isPromotion || !fits(need, NOTHING))) {
    return { code: "being-evicted", message: "it has been given notice, so it cannot grow or be promoted" };
  }
  return undefined;
}

/** `execution` is what the container will be once it has the lease. */
export function denialOfLease(
  cluster: Cluster,
  container: Container,
  lease: Lease,
  execution: Update["execution"],
): Denial | undefined {
  if (execution === "opportunistic" && hasEnded(container.lease) && lease !== "forever" && lease.onExpiry !== "stop")
    return {
      code: "too-late",
      message: "its lease has ended, and it runs on as opportunistic; promote it, then renew",
    };
  const { app, record } = askOf(cluster, container);
  const node = nodeOf(cluster, container);
  const endsAt = lease === "forever" ? Infinity : cluster.now + lease.durationMs;
  const message = overMaxLease(app.queue, lease);
  if (message !== undefined) return { code: "exceeds-max-lease", message };
  if (endsAt <= endOf(container.lease) && lease !== "forever") return undefined;
  const { deadlineAt = Infinity } = container.notice ?? {};
  if (endsAt > deadlineAt)
    return {
      code: "being-evicted",
      message: `its room must be free in ${formatDuration(Math.max(deadlineAt - cluster.now, 0))}`,
    };
  const rule =
    container.lease === "forever" ? undefined : leaseRuleAgainst(cluster, node, lease, record.terms.placement);
  if (rule === "lease") return { code: "node-ending", message: `node ${node.record.name} may not last that long` };
  if (rule === "services")
    return { code: "too-many-services", message: `node ${node.record.name} has as many \`forever\` leases as one may` };
  if (wouldDelayBooking(cluster, node, container, endsAt))
    return { code: "held", message: "its room is held for other work from when its lease ends" };
  return undefined;
}

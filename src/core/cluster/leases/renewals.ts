/** An update of the lease alone. It needs no room, disturbs no other update, and counts once the agent has it. */
import type { ContainerStatus } from "../../../protocol/schemas/agent.ts";
import type { Update, UpdateCause } from "../../../protocol/schemas/updates.ts";
import { amend, annotate } from "../apps/containers.ts";
import type { Container, SentUpdate } from "../records.ts";
import { type Cluster, isDelivered, present } from "../state.ts";
import { denialOfLease, TOO_LATE, targetOf } from "../updates/targets.ts";
import { latestEndOf, termOf } from "./terms.ts";

export function renew(cluster: Cluster, live: Container, update: Update, cause: UpdateCause): void {
  const lease = present(update.lease);
  const denial = latestEndOf(live) <= cluster.now ? TOO_LATE : denialOfLease(cluster, live, lease, update.execution);
  if (denial !== undefined) {
    annotate(cluster, live, {}, { type: "update.denied", update, ...denial });
    return;
  }
  const replaced =
    live.renewal && ({ type: "update.cancelled", update: targetOf(live, live.renewal), code: "replaced" } as const);
  const renewal = { ...update, cause, term: termOf(cluster, lease, live.lease) };
  const container = amend(cluster, live, { renewal }, replaced);
  if (!isDelivered(container)) putInForce(cluster, container, renewal);
}

export function onRenewalAnswer(cluster: Cluster, container: Container, answer: ContainerStatus["renewal"]): Container {
  const { renewal } = container;
  if (renewal === undefined || renewal.id !== answer?.id) return container;
  if (!answer.late) return putInForce(cluster, container, renewal);
  return amend(
    cluster,
    container,
    { renewal: undefined },
    { type: "update.denied", update: targetOf(container, renewal), ...TOO_LATE },
  );
}

function putInForce(cluster: Cluster, container: Container, { id, ref, lease, term, cause }: SentUpdate): Container {
  const { resources, execution, version, sent } = container;
  // An older update that is still on its way must not bring its lease back.
  const others = sent?.term !== undefined && sent.id < id ? { sent: { ...sent, term: undefined } } : {};
  const event = {
    type: "container.updated",
    update: { id, ref, resources, execution, lease },
    cause: cause as UpdateCause,
  } as const;
  return amend(cluster, container, { lease: term, renewal: undefined, version: version + 1, ...others }, event);
}

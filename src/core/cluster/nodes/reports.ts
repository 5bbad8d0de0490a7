/** What the coordinator makes of a node's word. Any of it may come twice, or late. */
import { containerSerial, MASTER_ASK } from "../../../protocol/ids.ts";
import { formatDuration } from "../../../protocol/units.ts";
import type { Liveness, Report } from "../../node/messages.ts";
import { hearMaster } from "../apps/attempts.ts";
import { confirmStart, finish } from "../apps/containers.ts";
import { onRenewalAnswer } from "../leases/renewals.ts";
import { onForecast } from "../ledger/lending.ts";
import type { Container } from "../records.ts";
import { appOf, type Cluster, containersOf, isDelivered, type Node } from "../state.ts";
import { rescue } from "../updates/promotion.ts";
import { onUpdateAnswer } from "../updates/updates.ts";
import { changeNode, describeMachine, loseNode, onPressure, removeNode, setNodeState, watchNode } from "./nodes.ts";
import { areMostSilent, noticeRecovery } from "./silence.ts";
import { resendLaunches } from "./wanted.ts";

export function onReport(cluster: Cluster, node: Node, report: Report): void {
  const { record } = node;
  const isCurrent = report.epoch >= record.epoch;
  onLiveness(cluster, node, report);
  for (const status of report.containers ?? []) {
    const container = launchedOn(cluster, node, status.id);
    if (container === undefined) continue;
    const current = onRenewalAnswer(
      cluster,
      onUpdateAnswer(cluster, confirmStart(cluster, container, status), status.update),
      status.renewal,
    );
    if (status.outcome?.reason === "pressure" && report.machine?.fault === undefined) onPressure(cluster, node);
    if (status.outcome !== undefined) finish(cluster, current, status.outcome, status.finishedAt ?? cluster.now);
  }
  if (report.machine !== undefined && isCurrent) describeMachine(cluster, node, report.machine);
  if (report.holding !== undefined && isCurrent) {
    const reported = new Set(report.containers?.map(({ id, outcome }) => outcome && id));
    const hasStrays = report.holding.some((id) => !reported.has(id) && launchedOn(cluster, node, id) === undefined);
    if (hasStrays !== record.hasStrays) changeNode(cluster, node, { hasStrays });
  }
  if (report.forecast !== undefined && isCurrent && report.alive) onForecast(cluster, node, report.forecast);
  for (const id of report.starved ?? []) rescue(cluster, launchedOn(cluster, node, id));
  if (report.resend || report.holding !== undefined) resendLaunches(cluster, node);
}

/** The answer to a delivery. It can show silence, but only the agent's own report makes a node ready. */
export function onReceipt(cluster: Cluster, id: string, receipt: Liveness): void {
  const node = cluster.nodes.get(id);
  if (node === undefined) return;
  if (receipt.alive) {
    // Its report is on the way. Should that never arrive, the node is asked again after another `lostAfter`.
    if (node.suspect) restartClock(cluster, node);
    return;
  }
  onLiveness(cluster, node, receipt);
  if (!node.suspect) return;
  const { name, stateSince, transient } = node.record;
  loseNode(cluster, node, `node ${name} was unreachable for ${formatDuration(cluster.now - stateSince)}`);
  if (transient) removeNode(cluster, node);
}

/** Whatever keeps the coordinator from a node's object may be keeping that node's masters from the coordinator. */
export function onUndeliverable(cluster: Cluster, id: string): void {
  const node = cluster.nodes.get(id);
  for (const container of node === undefined ? [] : containersOf(cluster, node))
    if (container.ask === MASTER_ASK) hearMaster(cluster, appOf(cluster, container));
}

/** The object of a removed node has closed its socket and forgotten it. */
export function onDismissed(cluster: Cluster, id: string): void {
  if (cluster.departures.delete(id)) cluster.changes.put("departure", id, null);
}

/** Only a container whose launch was sent to this very node is the node's to speak for. */
export function launchedOn(cluster: Cluster, node: Node, id: string): Container | undefined {
  const container = cluster.containers.get(containerSerial(id));
  return container?.host.id === node.record.id && isDelivered(container) ? container : undefined;
}

function onLiveness(cluster: Cluster, node: Node, { epoch, alive }: Liveness): void {
  if (epoch <= node.record.epoch) return;
  // A node that is heard for the first time has not come back from anywhere.
  const mayEndOutage = node.record.epoch > 0 && areMostSilent(cluster);
  changeNode(cluster, node, { epoch });
  if (alive) setNodeState(cluster, node, "ready");
  else if (node.record.state === "ready") setNodeState(cluster, node, "unreachable");
  else restartClock(cluster, node);
  if (mayEndOutage && !areMostSilent(cluster)) noticeRecovery(cluster);
}

function restartClock(cluster: Cluster, node: Node): void {
  changeNode(cluster, node, { stateSince: cluster.now });
  watchNode(cluster, node);
}

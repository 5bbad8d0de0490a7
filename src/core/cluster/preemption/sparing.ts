/** No victim could be spared: whenever something changes, those whose room is no longer needed are let off. */
import { dimensionsOf } from "../../../protocol/dimensions.ts";
import { add, NOTHING, type Resources, subtract } from "../../../protocol/resources.ts";
import { dearestFirst } from "../../eviction/planner.ts";
import { isUnderWay } from "../ledger/account.ts";
import { overflowOn } from "../ledger/room.ts";
import { vacatedBy } from "../nodes/shrink.ts";
import type { Container } from "../records.ts";
import { type Ask, appOf, askOf, type Cluster, containersOf, type Node, nodeOf, present } from "../state.ts";
import { roomToCome, useToCome } from "./holds.ts";
import { companyOf, displacedOn, reliefBy, spare } from "./notices.ts";
import { price, takesGang } from "./victims.ts";

/** Dearest first, as sparing one may make the next needed. */
export function spareNeedless(cluster: Cluster, nodes: Iterable<Node>): void {
  if (cluster.noticed.size === 0) return;
  const warned = Iterator.from(nodes)
    .flatMap((node) => containersOf(cluster, node))
    .filter((container) => container.notice !== undefined && !isUnderWay(container))
    .toArray();
  const neededGangs = new Set<Ask>();
  for (const priced of price(cluster, warned, ({ notice }) => [present(notice).action]).sort(dearestFirst)) {
    const container = present(cluster.containers.get(priced.container.id));
    if (container.notice === undefined) continue;
    const ask = askOf(cluster, container);
    const goesWithGang = ask.record.terms.gang && takesGang(container.notice.action);
    if (goesWithGang && neededGangs.has(ask)) continue;
    if (!isNeeded(cluster, container)) spare(cluster, container);
    else if (goesWithGang) neededGangs.add(ask);
  }
}

export function isNeeded(cluster: Cluster, container: Container): boolean {
  const company = companyOf(cluster, container);
  const byNode = Map.groupBy(company, (member) => nodeOf(cluster, member));
  return (
    byNode.entries().some(([node, members]) => isNeededOn(cluster, node, members)) || isNeededForMax(cluster, company)
  );
}

function isNeededOn(cluster: Cluster, node: Node, members: Container[]): boolean {
  const [guaranteed, borrowed] = [reliefBy(members, "guaranteed"), reliefBy(members, "opportunistic")];
  const isShort = (relief: Resources, where: Resources, room: Resources): boolean =>
    dimensionsOf(where).some(({ of, amount }) => amount > 0 && of(relief) > 0 && of(room) < 0);
  const overflowsIn = (where: Resources, more: Resources, leaving: Container[]): boolean => {
    const ids = new Set(members.map(({ id }) => id));
    const others = leaving.filter(({ id }) => !ids.has(id));
    return isShort(borrowed, where, subtract(NOTHING, overflowOn(node, more, others)));
  };
  const notices = members.map(({ notice }) => present(notice));
  if (
    notices.some(({ ground }) => ground !== undefined) &&
    isShort(guaranteed, node.held, subtract(roomToCome(node), guaranteed))
  )
    return true;
  if (
    notices.some(({ ground, reason }) => ground === undefined && reason === "preempted") &&
    overflowsIn(node.withheld, NOTHING, displacedOn(cluster, node))
  )
    return true;
  const { fitBy, emptyBy, capacity } = node.record;
  if (emptyBy !== undefined && notices.some(({ reason }) => reason === "drained")) return true;
  if (fitBy === undefined || notices.every(({ reason }) => reason !== "node-shrunk")) return false;
  // Those that leave for other reasons may do so too late to count.
  const inTime = containersOf(cluster, node).filter(
    ({ notice }) => notice !== undefined && notice.deadlineAt <= Math.max(fitBy, cluster.now),
  );
  const staying = add(subtract(node.guaranteed, reliefBy(inTime, "guaranteed")), guaranteed);
  return (
    isShort(guaranteed, guaranteed, subtract(capacity, staying)) ||
    overflowsIn(borrowed, subtract(NOTHING, vacatedBy(inTime)), inTime)
  );
}

function isNeededForMax(cluster: Cluster, company: Container[]): boolean {
  const first = present(company[0]);
  const relief = first.notice?.ground === undefined ? NOTHING : reliefBy(company, "guaranteed");
  return appOf(cluster, first).queue.lineage.some((queue) =>
    queue.max.guaranteed.some(
      ({ of, amount }) => of(queue.held) > 0 && of(relief) > 0 && of(add(useToCome(queue), relief)) > amount,
    ),
  );
}

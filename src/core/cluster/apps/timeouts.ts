/** An ask that has waited its time without a grant gives up the rest, and says why it waited. */
import { MASTER_ASK } from "../../../protocol/ids.ts";
import { emit } from "../events.ts";
import { expiryOf, refile, waiting } from "../scheduling/bids.ts";
import { explainBid } from "../scheduling/explain.ts";
import { type Cluster, present } from "../state.ts";
import { conclude } from "./apps.ts";
import { dropRerun, rerunsOf } from "./reruns.ts";

export function expireAsks(cluster: Cluster): void {
  for (const ask of cluster.dueAsks) {
    const { app, record, bids } = ask;
    if (expiryOf(cluster, ask) > cluster.now) continue;
    const { reason: code, message } = explainBid(cluster, present(bids.at(-1)), undefined);
    record.expired = waiting(ask);
    emit(cluster, app, { type: "ask.expired", ask: record.name, waiting: record.expired, code, message });
    // As if its master had lowered the count, so that sending the old count again asks afresh.
    record.count = Math.min(record.count, record.nextIndex);
    const abandoned = rerunsOf(ask).filter(({ index }) => index < record.count);
    for (const rerun of abandoned) dropRerun(cluster, ask, rerun);
    record.failed += abandoned.length;
    cluster.changes.put("ask", record.id, record);
    refile(cluster, ask);
    if (record.name === MASTER_ASK) conclude(cluster, app, "failed", `its master timed out waiting: ${message}`);
  }
  cluster.dueAsks.clear();
}

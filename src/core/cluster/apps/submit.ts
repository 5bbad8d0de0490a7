/** Admits an application of any of the three kinds. */
import { MASTER_ASK } from "../../../protocol/ids.ts";
import { LIMITS } from "../../../protocol/limits.ts";
import { isRefusal, type Refusal, refuse } from "../../../protocol/problems.ts";
import type { Submission } from "../../../protocol/schemas/apps.ts";
import type { AskRequest } from "../../../protocol/schemas/asks.ts";
import { roomUnder } from "../../structures/census.ts";
import { hasNeighbours } from "../ledger/places.ts";
import type { AppRecord } from "../records.ts";
import { chooseQueue, findTenant, leavesOf, nameInTenant } from "../scheduling/queue-tree.ts";
import { type App, type Cluster, present } from "../state.ts";
import { saveApp, trackApp } from "./apps.ts";
import { askLimitPassed, draftOf, flawIn, putAsk } from "./asks.ts";
import { watchApp } from "./attempts.ts";

const DEFAULT_MAX_ATTEMPTS = 3;

export function submit(cluster: Cluster, tenant: string, submission: Submission): App | Refusal {
  const { name, asks = [], master, onFailure } = submission;
  const tenantQueue = findTenant(cluster.root, tenant, "tenant");
  const queue = isRefusal(tenantQueue) ? tenantQueue : chooseQueue(tenantQueue, submission.queue);
  if (isRefusal(queue)) return queue;
  const { maxAttempts = DEFAULT_MAX_ATTEMPTS, ...masterAsk } = master ?? {};
  const requests = new Map<string, AskRequest>(asks.map((request, i) => [`asks[${i}]`, request]));
  if (master !== undefined) requests.set("master", { ...masterAsk, name: MASTER_ASK });
  const names = new Set(asks.map((request) => request.name));
  for (const [where, request] of requests) {
    const flaw = flawIn({ queue, asks: new Map() }, request, names);
    if (flaw !== undefined)
      return refuse("invalid-request", `${where}.${flaw.field}: ${flaw.message}`, `${where}.${flaw.field}`);
  }
  const full = appLimitPassed(cluster, tenant);
  if (full !== undefined) return refuse("limit-reached", `${full}; try again when one has finished`);
  const drafts = Array.from(requests.values(), draftOf);
  const tooMany = askLimitPassed(cluster, tenant, new Map(), drafts);
  if (tooMany !== undefined) return refuse("limit-reached", tooMany, "asks");

  const kind = kindOf(submission);
  const record: AppRecord = {
    id: ++cluster.serials.app,
    name,
    tenant,
    queue: nameInTenant(queue),
    priority: submission.priority ?? 0,
    kind,
    submittedAt: cluster.now,
    stopsOnFailure: kind === "job" && onFailure === "stop",
    state: "pending",
    cursor: 0,
    acknowledged: 0,
    attempt: { number: 0, phase: "ended", appliedSeq: 0 },
    registrations: [],
    heardAt: cluster.now,
    master: master && { maxAttempts, failedAt: [] },
  };
  const app = trackApp(cluster, record, queue, cluster.now);
  saveApp(cluster, app);
  for (const draft of drafts) putAsk(cluster, app, draft);
  watchApp(cluster, app);
  return app;
}

function appLimitPassed(cluster: Cluster, tenant: string): string | undefined {
  const { apps, root } = cluster;
  if (apps.size >= LIMITS.liveApps) return `the cluster has ${LIMITS.liveApps} live applications`;
  const own = leavesOf(present(root.children.get(tenant))).reduce((sum, leaf) => sum + leaf.apps.size, 0);
  return roomUnder(LIMITS.liveApps, apps.size, own, hasNeighbours(cluster, tenant)) > 0
    ? undefined
    : `tenant "${tenant}" has ${own} live applications, and must leave some of the cluster's ${LIMITS.liveApps} to others`;
}

function kindOf({ master, asks = [] }: Submission): AppRecord["kind"] {
  if (master !== undefined) return "managed";
  return asks.some(({ launch }) => launch !== undefined) ? "job" : "outside";
}

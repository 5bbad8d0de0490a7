/** Admits an application of any of the three kinds. */
import { MASTER_ASK } from "../../protocol/ids.ts";
import { LIMITS } from "../../protocol/limits.ts";
import { type Refusal, refuse } from "../../protocol/problems.ts";
import type { Submission } from "../../protocol/schemas/apps.ts";
import { saveApp, trackApp } from "./apps.ts";
import { askLimitPassed, putAsk } from "./asks.ts";
import { watchApp } from "./attempts.ts";
import type { AppRecord } from "./records.ts";
import type { App, Cluster } from "./state.ts";
import { checkTenant } from "./tenants.ts";

const DEFAULT_MAX_ATTEMPTS = 3;

export function submit(cluster: Cluster, tenant: string, submission: Submission): App | Refusal {
  const { name, asks = [], master, onFailure } = submission;
  const unknownTenant = checkTenant(cluster, tenant, "tenant");
  if (unknownTenant !== undefined) return unknownTenant;
  if (cluster.apps.size >= LIMITS.liveApps) {
    return refuse(
      "limit-reached",
      `the cluster has ${LIMITS.liveApps} live applications; try again when one has finished`,
    );
  }
  const tooMany = askLimitPassed(cluster, 0, asks.length + (master === undefined ? 0 : 1));
  if (tooMany !== undefined) return refuse("limit-reached", tooMany, "asks");

  const kind = kindOf(submission);
  const record: AppRecord = {
    id: ++cluster.serials.app,
    name,
    tenant,
    kind,
    submittedAt: cluster.now,
    stopsOnFailure: kind === "job" && onFailure === "stop",
    state: "pending",
    cursor: 0,
    acknowledged: 0,
    attempt: { number: 0, phase: "ended", appliedSeq: 0 },
    heardAt: cluster.now,
    master: master && { maxAttempts: master.maxAttempts ?? DEFAULT_MAX_ATTEMPTS, failedAt: [] },
  };
  const app = trackApp(cluster, record, cluster.now);
  saveApp(cluster, app);
  if (master !== undefined) {
    const { maxAttempts: _, ...request } = master;
    putAsk(cluster, app, { ...request, name: MASTER_ASK });
  }
  for (const request of asks) putAsk(cluster, app, request);
  watchApp(cluster, app);
  return app;
}

function kindOf({ master, asks = [] }: Submission): AppRecord["kind"] {
  if (master !== undefined) return "managed";
  return asks.some(({ launch }) => launch !== undefined) ? "job" : "outside";
}

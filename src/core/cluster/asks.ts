/** An ask names the total that is wanted, so sending it twice changes nothing and a million containers are one record. */
import { LIMITS } from "../../protocol/limits.ts";
import { DEFAULT_SIZE, withDimensions } from "../../protocol/resources.ts";
import type { AskRequest } from "../../protocol/schemas/asks.ts";
import { releaseLaunch, retainLaunch, storeLaunch } from "./launches.ts";
import { refile } from "./line.ts";
import type { AskRecord } from "./records.ts";
import { dropRerun, rerunsOf } from "./reruns.ts";
import type { App, Ask, Cluster } from "./state.ts";

const COMMAND_PREVIEW_CHARS = 200;

/** Why an application that has `existing` asks cannot add `more`, if it cannot. */
export function askLimitPassed(cluster: Cluster, existing: number, more: number): string | undefined {
  if (existing + more > LIMITS.asksPerApp) {
    return `an application has at most ${LIMITS.asksPerApp} asks; raise the count of one instead`;
  }
  if (cluster.askCount + more > LIMITS.asks)
    return `the cluster's live applications have ${LIMITS.asks} asks, the limit`;
  return undefined;
}

/** Makes the ask, or changes the fields given for what is not yet granted. */
export function putAsk(cluster: Cluster, app: App, { name, count, resources, launch, ...terms }: AskRequest): void {
  const ask = app.asks.get(name) ?? trackAsk(cluster, app, newRecord(cluster, app, name));
  const { record } = ask;
  record.count = count ?? record.count;
  record.resources = withDimensions(record.resources, resources);
  record.terms = { ...record.terms, ...terms };
  if (launch !== undefined) {
    releaseLaunch(cluster, record.launch);
    record.launch = storeLaunch(cluster, launch);
    record.command = preview(launch.command);
    retainLaunch(cluster, record.launch);
  }
  if (count !== undefined && count < record.nextIndex) {
    for (const rerun of rerunsOf(ask)) if (rerun.index >= count) dropRerun(cluster, ask, rerun);
  }
  cluster.changes.put("ask", record.id, record);
  ask.blocked = false;
  refile(cluster, ask);
}

export function trackAsk(cluster: Cluster, app: App, record: AskRecord): Ask {
  const ask = { record, app, live: 0, due: new Map(), delayed: new Map(), blocked: false };
  app.asks.set(record.name, ask);
  cluster.askCount += 1;
  retainLaunch(cluster, record.launch);
  return ask;
}

export function forgetAsk(cluster: Cluster, ask: Ask): void {
  for (const rerun of rerunsOf(ask)) dropRerun(cluster, ask, rerun);
  releaseLaunch(cluster, ask.record.launch);
  cluster.askCount -= 1;
  cluster.changes.put("ask", ask.record.id, null);
}

function newRecord(cluster: Cluster, app: App, name: string): AskRecord {
  const id = ++cluster.serials.ask;
  return {
    id,
    app: app.record.id,
    name,
    count: 1,
    resources: DEFAULT_SIZE,
    terms: {},
    nextIndex: 0,
    succeeded: 0,
    failed: 0,
  };
}

/** Enough of a command to recognise it in a listing. */
function preview(command: string[]): string[] {
  const shown: string[] = [];
  let left = COMMAND_PREVIEW_CHARS;
  for (const argument of command) {
    if (argument.length > left) return [...shown, `${[...argument.slice(0, left + 1)].slice(0, -1).join("")}…`];
    shown.push(argument);
    left = Math.max(left - argument.length - 1, 0);
    if (left === 0 && shown.length < command.length) return [...shown, "…"];
  }
  return shown;
}

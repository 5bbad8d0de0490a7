/** An ask names the total that is wanted, so sending it twice changes nothing and a million containers are one record. */
import { formatDimension } from "../../protocol/dimensions.ts";
import { LIMITS } from "../../protocol/limits.ts";
import { DEFAULT_SIZE, equal, withDimensions } from "../../protocol/resources.ts";
import type { AskRequest, Placement } from "../../protocol/schemas/asks.ts";
import { maxExceeded } from "./admission.ts";
import { wakeClaimant, wakeQueue } from "./claimants.ts";
import { keepHolds } from "./holds.ts";
import { releaseLaunch, retainLaunch, storeLaunch } from "./launches.ts";
import { refile } from "./line.ts";
import { unblock } from "./pools.ts";
import type { AskRecord } from "./records.ts";
import { dropRerun, rerunsOf, trackRerun } from "./reruns.ts";
import type { App, Ask, Cluster } from "./state.ts";
import { setReferences } from "./tallies.ts";

const COMMAND_PREVIEW_CHARS = 200;

interface Flaw {
  readonly code: "exceeds-max" | "unknown-ask";
  /** Within the ask. */
  readonly field: string;
  readonly message: string;
}

/** Why an application that has `existing` asks cannot add `more`, if it cannot. */
export function askLimitPassed(cluster: Cluster, existing: number, more: number): string | undefined {
  if (existing + more > LIMITS.asksPerApp) {
    return `an application has at most ${LIMITS.asksPerApp} asks; raise the count of one instead`;
  }
  if (cluster.askCount + more > LIMITS.asks)
    return `the cluster's live applications have ${LIMITS.asks} asks, the limit`;
  return undefined;
}

/** Why the ask could never be granted as it is written, if it could not. `names` are the asks that come with it. */
export function flawIn(
  app: Pick<App, "queue" | "asks">,
  request: AskRequest,
  names: ReadonlySet<string>,
): Flaw | undefined {
  const size = withDimensions(app.asks.get(request.name)?.record.resources ?? DEFAULT_SIZE, request.resources);
  const max = request.count === 0 ? undefined : maxExceeded(app.queue, size);
  if (max !== undefined) {
    const [need, most] = [max.of(size), max.amount].map((amount) => formatDimension(max.name, amount));
    return {
      code: "exceeds-max",
      field: "resources",
      message: `one container needs ${need}, and queue ${app.queue.path} may have at most ${most}`,
    };
  }
  for (const rule of ["near", "apartFrom"] as const) {
    const other = request.placement?.[rule];
    if (other === undefined || (other !== request.name && (names.has(other) || app.asks.has(other)))) continue;
    const message =
      other === request.name
        ? "it names the ask itself; use `same` or `spread`"
        : `the application has no ask "${other}"`;
    return { code: "unknown-ask", field: `placement.${rule}`, message };
  }
  return undefined;
}

/** Makes the ask, or changes the fields given for what is not yet granted. */
export function putAsk(cluster: Cluster, app: App, { name, count, resources, launch, ...terms }: AskRequest): void {
  const ask = app.asks.get(name) ?? trackAsk(cluster, app, newRecord(cluster, app, name));
  const { record } = ask;
  const size = withDimensions(record.resources, resources);
  const isResized = !equal(size, record.resources);
  if (isResized) record.resources = size;
  const isMoved =
    terms.placement !== undefined && JSON.stringify(terms.placement) !== JSON.stringify(record.terms.placement);
  if (isResized || isMoved) rethink(cluster, ask, terms.placement ?? record.terms.placement);
  record.terms = { ...record.terms, ...terms };
  setReferences(app, ask, true);
  if (launch !== undefined) {
    releaseLaunch(cluster, record.launch);
    record.launch = storeLaunch(cluster, launch);
    record.command = preview(launch.command);
    record.stopGraceMs = launch.stopGraceMs;
    retainLaunch(cluster, record.launch);
  }
  if (count !== undefined && count !== record.count) {
    record.count = count;
    for (const rerun of rerunsOf(ask)) trackRerun(cluster, ask, rerun);
  }
  cluster.changes.put("ask", record.id, record);
  wakeQueue(cluster, app.queue);
  refile(cluster, ask);
}

/** Whatever was found out about where the ask fits, or held for it, was for another size or other rules. */
function rethink(cluster: Cluster, ask: Ask, placement: Placement | undefined): void {
  const { app, record } = ask;
  const shunned = app.asks.get(record.terms.placement?.apartFrom ?? "");
  if (shunned !== undefined) unblock(cluster, shunned);
  if (placement?.same !== record.terms.placement?.same) record.sameValue = undefined;
  setReferences(app, ask, false);
  keepHolds(cluster, ask, 0);
  unblock(cluster, ask);
  wakeClaimant(cluster, ask);
}

export function trackAsk(cluster: Cluster, app: App, record: AskRecord): Ask {
  const ask: Ask = {
    record,
    app,
    live: 0,
    reruns: undefined,
    holds: undefined,
    tallies: undefined,
    blocked: undefined,
    counted: undefined,
    thwartedIn: 0,
  };
  app.asks.set(record.name, ask);
  cluster.askCount += 1;
  retainLaunch(cluster, record.launch);
  setReferences(app, ask, true);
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

/** An ask names the total that is wanted, so sending it twice changes nothing and a million containers are one record. */
import { LIMITS } from "../../../protocol/limits.ts";
import { add, DEFAULT_SIZE, equal, NOTHING, withDimensions } from "../../../protocol/resources.ts";
import type { AskRequest, Placement } from "../../../protocol/schemas/asks.ts";
import { demotesOnExpiry, overMaxLease } from "../leases/terms.ts";
import { hasNeighbours } from "../ledger/places.ts";
import { setReferences } from "../ledger/tallies.ts";
import { wakeClaimant } from "../preemption/claimants.ts";
import type { AskRecord } from "../records.ts";
import { overMax } from "../scheduling/admission.ts";
import { executionsOf, refile, renewBids } from "../scheduling/bids.ts";
import { unblockAsk } from "../scheduling/pools.ts";
import type { App, Ask, Cluster } from "../state.ts";
import { releaseLaunch, retainLaunch, storeLaunch } from "./launches.ts";
import { dropRerun, rerunsOf, trackRerun } from "./reruns.ts";

const COMMAND_PREVIEW_CHARS = 200;
const CHARS_PER_ASK = 256;
/** With the limit on asks, this keeps their launches within 800 MiB of storage. */
const LAUNCH_BYTES_PER_ASK = 16_384;
/** Those that decide which room an ask may take. */
const PLACING_TERMS = ["placement", "execution", "lease", "gang", "priority"] as const;

interface Flaw {
  readonly code: "exceeds-max" | "exceeds-max-lease" | "invalid-gang" | "unknown-ask";
  /** Within the ask. */
  readonly field: string;
  readonly message: string;
}

/** A request with its launch in the form in which it is measured and kept. */
interface Draft extends Omit<AskRequest, "launch"> {
  readonly launch?: Pick<AskRecord, "launchBulk" | "command" | "stopGraceMs"> & { readonly json: string };
}

export function draftOf({ launch, ...request }: AskRequest): Draft {
  if (launch === undefined) return request;
  const json = JSON.stringify(launch);
  const launchBulk = Math.floor(new TextEncoder().encode(json).length / LAUNCH_BYTES_PER_ASK) || undefined;
  return {
    ...request,
    launch: { json, launchBulk, command: preview(launch.command), stopGraceMs: launch.stopGraceMs },
  };
}

/** Why the tenant cannot make these requests of an application that has `asks`, if it cannot. */
export function askLimitPassed(
  cluster: Cluster,
  tenant: string,
  asks: App["asks"],
  requests: Draft[],
): string | undefined {
  let [count, more] = [asks.size, 0];
  for (const request of requests) {
    const earlier = asks.get(request.name)?.record;
    const resources = withDimensions(earlier?.resources ?? DEFAULT_SIZE, request.resources);
    const { placement = earlier?.terms.placement, ports = earlier?.terms.ports } = request;
    const launchBulk = (request.launch ?? earlier)?.launchBulk;
    more +=
      bulkOf({ resources, launchBulk, terms: { placement, ports } }) - (earlier === undefined ? 0 : bulkOf(earlier));
    if (earlier === undefined) count += 1;
  }
  if (count > LIMITS.asksPerApp) {
    return `an application has at most ${LIMITS.asksPerApp} asks; raise the count of one instead`;
  }
  const { askCounts } = cluster;
  if (more <= 0 || more <= askCounts.roomFor(tenant, LIMITS.asks, hasNeighbours(cluster, tenant))) return undefined;
  const limit =
    askCounts.total + more > LIMITS.asks
      ? `a cluster's live applications have at most ${LIMITS.asks} asks`
      : `tenant "${tenant}" has ${askCounts.of(tenant)} asks, and must leave some of the cluster's ${LIMITS.asks} to others`;
  return `${limit}; one with a long placement or a large launch counts for several`;
}

/** How many asks it counts for. Its lists of names stay in memory, and the longest would soon fill that. */
function bulkOf({ resources, terms, launchBulk = 0 }: Pick<AskRecord, "resources" | "terms" | "launchBulk">): number {
  const lists = [resources.extra, terms.placement, terms.ports];
  return 1 + launchBulk + (lists.some(Boolean) ? Math.floor(JSON.stringify(lists).length / CHARS_PER_ASK) : 0);
}

/** Why the ask could never be granted as it is written, if it could not. `names` are the asks that come with it. */
export function flawIn(
  app: Pick<App, "queue" | "asks">,
  request: AskRequest,
  names: ReadonlySet<string>,
): Flaw | undefined {
  const earlier = app.asks.get(request.name)?.record;
  const size = withDimensions(earlier?.resources ?? DEFAULT_SIZE, request.resources);
  const terms = { ...earlier?.terms, ...request };
  const count = request.count ?? earlier?.count ?? 1;
  const whole = terms.gang ? add(NOTHING, size, count) : size;
  const excesses = executionsOf(terms.execution).map((execution) =>
    overMax(app.queue, execution, whole, terms.gang ? "the gang" : undefined),
  );
  const [message] = excesses;
  if (request.count !== 0 && message !== undefined && !excesses.includes(undefined))
    return { code: "exceeds-max", field: "resources", message };
  const tooLong = request.lease && overMaxLease(app.queue, request.lease);
  if (tooLong !== undefined) return { code: "exceeds-max-lease", field: "lease", message: tooLong };
  const gangFlaw = flawInGang(terms, count, earlier);
  if (gangFlaw !== undefined) return { code: "invalid-gang", field: "gang", message: gangFlaw };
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

function flawInGang(
  { gang = false, maxRunning = Infinity }: AskRequest,
  count: number,
  earlier: AskRecord | undefined,
): string | undefined {
  const isRecast =
    earlier !== undefined &&
    earlier.nextIndex > 0 &&
    (gang !== (earlier.terms.gang ?? false) || (gang && count !== 0 && count !== earlier.nextIndex));
  if (isRecast)
    return "an ask that has had containers cannot become a gang, stop being one, or change a gang's count; use a new name";
  if (gang && count > LIMITS.containersPerGang) return `a gang has at most ${LIMITS.containersPerGang} containers`;
  return gang && maxRunning < count ? `all ${count} of a gang run at once, which its maxRunning forbids` : undefined;
}

/** Makes the ask, or changes the fields given for what is not yet granted. */
export function putAsk(cluster: Cluster, app: App, { name, count, resources, launch, ...terms }: Draft): void {
  const ask = app.asks.get(name) ?? trackAsk(cluster, app, newRecord(cluster, app, name));
  const { record } = ask;
  const bulk = bulkOf(record);
  const size = withDimensions(record.resources, resources);
  const isResized = !equal(size, record.resources);
  if (isResized) record.resources = size;
  const next = { ...record.terms, ...terms };
  const isMoved = PLACING_TERMS.some((term) => JSON.stringify(next[term]) !== JSON.stringify(record.terms[term]));
  if (isMoved) forgetPlacement(cluster, ask, next.placement);
  record.terms = next;
  if (launch !== undefined) record.launchBulk = launch.launchBulk;
  cluster.askCounts.add(app.record.tenant, bulkOf(record) - bulk);
  setReferences(app, ask, true);
  // What was found out about where it fits, or held for it, was for another size or other rules.
  if (isResized || isMoved || (next.gang && (count ?? record.count) !== record.count)) renewBids(cluster, ask);
  if (isMoved) unblockAsk(cluster, ask);
  if (launch !== undefined) {
    releaseLaunch(cluster, record.launch);
    record.launch = storeLaunch(cluster, launch.json);
    record.command = launch.command;
    record.stopGraceMs = launch.stopGraceMs;
    retainLaunch(cluster, record.launch);
  }
  if (count !== undefined && count !== record.count) {
    record.count = count;
    record.expired = undefined;
    for (const rerun of rerunsOf(ask)) trackRerun(cluster, ask, rerun);
  }
  cluster.changes.put("ask", record.id, record);
  for (const bid of ask.bids) wakeClaimant(cluster, bid);
  refile(cluster, ask);
}

function forgetPlacement(cluster: Cluster, ask: Ask, next: Placement | undefined): void {
  const { app, record } = ask;
  const shunned = app.asks.get(record.terms.placement?.apartFrom ?? "");
  if (shunned !== undefined) unblockAsk(cluster, shunned);
  if (ask.live > 0 && demotesOnExpiry(ask)) for (const sibling of app.openAsks) unblockAsk(cluster, sibling);
  if (next?.same !== record.terms.placement?.same) record.sameValue = undefined;
  setReferences(app, ask, false);
}

export function trackAsk(cluster: Cluster, app: App, record: AskRecord): Ask {
  const ask: Ask = { record, app, live: 0, reruns: undefined, bids: [], promotions: undefined, tallies: undefined };
  renewBids(cluster, ask);
  app.asks.set(record.name, ask);
  cluster.askCounts.add(app.record.tenant, bulkOf(record));
  retainLaunch(cluster, record.launch);
  setReferences(app, ask, true);
  return ask;
}

export function forgetAsk(cluster: Cluster, ask: Ask): void {
  for (const rerun of rerunsOf(ask)) dropRerun(cluster, ask, rerun);
  releaseLaunch(cluster, ask.record.launch);
  cluster.askCounts.add(ask.app.record.tenant, -bulkOf(ask.record));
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
    servedAt: cluster.now,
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

/** State is sent, not commands: a node is told the whole set that it should hold, so loss and repeats do no harm. */

import { appId, containerId, MASTER_ASK } from "../../../protocol/ids.ts";
import type { Eviction, LaunchOrder, Terms, WantedSet } from "../../../protocol/schemas/agent.ts";
import type { Launch } from "../../../protocol/schemas/asks.ts";
import type { AttemptClaim } from "../apps/attempts.ts";
import { hasEnded } from "../leases/terms.ts";
import { isUnderWay } from "../ledger/account.ts";
import type { Container, Notice } from "../records.ts";
import { askOf, type Cluster, containersOf, isDelivered, type Node, present } from "../state.ts";

/** Once a set carries this much launch text, further launches wait for the next one. */
const LAUNCH_CHARS_PER_SET = 512 * 1024;

const STOP_SLACK_MS = 250;

const AUDIT_EVERY_MS = 600_000;
const AUDITS_PER_ROTATION = 24;

export interface Wanted {
  readonly set: WantedSet;
  /** The launches of managed masters, each of which needs a token signed. */
  readonly masters: { order: LaunchOrder; claim: AttemptClaim }[];
}

/** The node's wanted set as of the last commit. It counts as sent; if it does not arrive, call `markUndelivered`. */
export function takeWanted(cluster: Cluster, node: Node, readLaunch: (id: number) => string): Wanted {
  const { warmupMs, windowMs, memory } = node.policy;
  const { cpuMillis, memoryMiB } = node.record.capacity;
  const set: WantedSet = {
    generation: cluster.serials.generation,
    starting: [],
    running: [],
    stopping: [],
    launches: [],
    lending: { warmupMs, windowMs, evictAt: memory.evictAt, capacity: { cpuMillis, memoryMiB } },
  };
  const terms: Terms[] = [];
  for (const container of containersOf(cluster, node)) {
    if (!isDelivered(container)) continue;
    const { state, stop, notice, sent, withheld } = container;
    const id = containerId(container.id);
    const update =
      sent && !sent.isDropped && withheld === undefined
        ? {
            id: sent.id,
            resources: sent.resources,
            execution: sent.execution,
            paused: sent.cause === "pause" || undefined,
          }
        : undefined;
    // Once a pause or a demotion is on its way, that is what meets the deadline.
    const eviction =
      notice !== undefined && (stop !== undefined || !isUnderWay(container)) ? evictionOf(notice) : undefined;
    const lease = leaseTermsOf(container);
    if ((eviction ?? update ?? lease) !== undefined) terms.push({ id, eviction, update, lease });
    if (stop !== undefined) set.stopping.push({ id, ...stop });
    else set[state === "running" ? "running" : "starting"].push(id);
  }
  if (terms.length > 0) set.terms = terms;
  // Either may come from a report that was overtaken, and only the agent can tell.
  if (node.record.hasStrays) set.hasStrays = true;
  if (node.record.fault !== undefined) set.fault = node.record.fault;
  const wanted = { set, masters: [] };
  takeLaunches(cluster, node, readLaunch, wanted);
  if (node.unsent.size > 0) {
    set.more = true;
    cluster.undelivered.add(node.record.id);
  } else if (!node.suspect) {
    cluster.undelivered.delete(node.record.id);
  }
  return wanted;
}

/** The newest that has been sent: a renewal is in force on the machine as soon as it arrives there. */
function leaseTermsOf({ lease, renewal, sent, withheld }: Container): Terms["lease"] {
  const update =
    sent?.term !== undefined && !sent.isDropped && withheld === undefined && sent.id > (renewal?.id ?? 0)
      ? sent
      : renewal;
  const term = update?.term ?? lease;
  if (term === undefined || hasEnded(term) || (term === "forever" && renewal === undefined)) return undefined;
  return term === "forever"
    ? { stops: false, renewal: renewal?.id }
    : { endsAt: term.endsAt, stops: term.onExpiry === "stop", renewal: renewal?.id };
}

/** The agent's own time for SIGTERM is a little later, so that a last-moment sparing usually reaches it first. */
function evictionOf({ reason, message, stopAt, killAt, deadlineAt, action }: Notice): Eviction {
  const slackMs = action === "stop" ? Math.min(STOP_SLACK_MS, Math.floor((killAt - stopAt) / 2)) : killAt - stopAt;
  return { reason, message, stopAt: stopAt + slackMs, killAt, deadlineAt };
}

function takeLaunches(
  cluster: Cluster,
  node: Node,
  readLaunch: (id: number) => string,
  { set, masters }: Wanted,
): void {
  let chars = 0;
  let previous: Container | undefined;
  for (const id of node.unsent) {
    const container = present(cluster.containers.get(id));
    if (previous === undefined || !startAlike(previous, container)) {
      if (chars >= LAUNCH_CHARS_PER_SET) return;
      const text = readLaunch(present(container.launch));
      chars += text.length;
      const { app, record } = askOf(cluster, container);
      const order: LaunchOrder = {
        app: appId(app.record.id),
        tenant: app.record.tenant,
        count: record.count,
        resources: container.resources,
        execution: container.execution,
        ports: container.portNames,
        launch: JSON.parse(text) as Launch,
        peers: record.gang?.peers,
        containers: [],
      };
      set.launches.push(order);
      if (container.ask === MASTER_ASK)
        masters.push({ order, claim: { attempt: app.record.attempt.number, launch: id } });
    }
    set.launches.at(-1)?.containers.push({ id: containerId(id), index: container.index });
    node.unsent.delete(id);
    previous = container;
  }
}

function startAlike(a: Container, b: Container): boolean {
  return (
    a.launch === b.launch &&
    a.ask === b.ask &&
    a.resources === b.resources &&
    a.execution === b.execution &&
    a.portNames === b.portNames
  );
}

export function resendLaunches(cluster: Cluster, node: Node): void {
  for (const container of containersOf(cluster, node)) {
    if (container.state === "allocated" && isDelivered(container)) node.unsent.add(container.id);
  }
}

export function markUndelivered(cluster: Cluster, id: string): void {
  const node = cluster.nodes.get(id);
  if (node !== undefined) resendLaunches(cluster, node);
  if (node !== undefined || cluster.departures.has(id)) cluster.undelivered.add(id);
}

/** Delivers to every node in slow rotation. That repairs what no retry covers, such as an alarm that was dropped. */
export function watchAudit(cluster: Cluster): void {
  const { settings, nodes, timers } = cluster;
  if (nodes.size === 0 || timers.has("audit")) return;
  if (settings.audit.at === 0) planAudit(cluster, "");
  timers.set("audit", settings.audit.at, () => {
    const share = Math.ceil(nodes.size / AUDITS_PER_ROTATION);
    const turn = cluster.nodesByName.after(settings.audit.after).take(share).toArray();
    for (const { record } of turn) if (record.state !== "lost") cluster.undelivered.add(record.id);
    planAudit(cluster, turn.length < share ? "" : (turn.at(-1)?.record.name ?? ""));
  });
}

function planAudit({ settings, changes, now }: Cluster, after: string): void {
  settings.audit = { at: now + AUDIT_EVERY_MS, after };
  changes.put("settings", "", settings);
}

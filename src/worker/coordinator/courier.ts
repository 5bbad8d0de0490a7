/** Carries wanted sets to node objects. One is in flight to a node at most; what changes meanwhile joins the next. */
import { deadBandOf } from "../../core/cluster/ledger/lending.ts";
import { onDismissed, onReceipt, onUndeliverable } from "../../core/cluster/nodes/reports.ts";
import { markUndelivered, takeWanted } from "../../core/cluster/nodes/wanted.ts";
import type { Cluster, Node } from "../../core/cluster/state.ts";
import type { Delivery, Liveness, Report } from "../../core/node/messages.ts";
import { appSerial } from "../../protocol/ids.ts";
import type { Env } from "../env.ts";
import { type AuditTrail, logSetback } from "../log.ts";
import type { Store } from "../storage/store.ts";
import { sign } from "../tokens.ts";
import type { Step } from "./operation.ts";

const MAX_IN_FLIGHT = 128;
/** The platform allows one invocation 1,000 calls. What is left over goes with the next request, or an alarm. */
const CALLS_PER_INVOCATION = 500;
const RETRY_MS = 1000;
/**
 * If the coordinator dies with a delivery in flight, and no call wakes it sooner, an alarm does within this time. It is
 * no shorter than a patrol's round by default, so that it seldom costs an alarm of its own.
 */
const RECOVERY_MS = 45_000;

/** Takes the node's wanted set now, from state that has just been committed. Only the signing comes later. */
async function makeDelivery(env: Env, store: Store, node: Node): Promise<Delivery> {
  const { cluster } = store;
  const { set, masters } = takeWanted(cluster, node, (id) => store.readLaunch(id));
  const delivery = {
    wanted: set,
    unreachableAfterMs: cluster.config.policy.unreachableAfter,
    deadBand: deadBandOf(node),
  };
  for (const { order, claim } of masters) {
    const claims = { role: "attempt", app: appSerial(order.app), tenant: order.tenant, ...claim } as const;
    order.token = await sign(env, cluster.settings.name, claims);
  }
  return delivery;
}

export class Courier {
  readonly #env: Env;
  readonly #trail: AuditTrail;
  readonly #step: Step;
  readonly #inFlight = new Map<string, Promise<void>>();
  readonly #failed = new Set<string>();
  /** Sets with news that went in a reply, oldest first. Whoever sent the report may have stopped waiting for that. */
  readonly #unconfirmed = new Map<string, { generation: number; dueAt: number }>();
  #retryAt = Infinity;
  #callsLeft = 0;

  constructor(env: Env, trail: AuditTrail, step: Step) {
    this.#env = env;
    this.#trail = trail;
    this.#step = step;
  }

  onInvocation(): void {
    this.#callsLeft = CALLS_PER_INVOCATION;
  }

  /** The reply to a report carries what the node is owed, which saves a call and is also the agent's acknowledgement. */
  reply(store: Store, node: Node, { generation = -1 }: Report): Promise<Delivery> {
    const { now, serials, undelivered } = store.cluster;
    const { id } = node.record;
    const hasNews = undelivered.has(id);
    if (hasNews || generation >= (this.#unconfirmed.get(id)?.generation ?? 0)) this.#unconfirmed.delete(id);
    if (hasNews) this.#unconfirmed.set(id, { generation: serials.generation, dueAt: now + RECOVERY_MS });
    return makeDelivery(this.#env, store, node);
  }

  dispatch(store: Store): void {
    const { cluster } = store;
    for (const [id, { dueAt }] of this.#unconfirmed) {
      if (dueAt > cluster.now) break;
      this.#unconfirmed.delete(id);
      markUndelivered(cluster, id);
    }
    if (cluster.now >= this.#retryAt) {
      for (const id of this.#failed) markUndelivered(cluster, id);
      this.#failed.clear();
      this.#retryAt = Infinity;
    }
    for (const id of cluster.undelivered) {
      if (this.#inFlight.size >= MAX_IN_FLIGHT || this.#callsLeft === 0) return;
      if (this.#inFlight.has(id) || this.#failed.has(id)) continue;
      this.#callsLeft -= 1;
      this.#inFlight.set(id, this.#track(cluster.settings.name, id, this.#send(store, id)));
    }
  }

  nextAlarmAt({ now, undelivered }: Cluster): number {
    if (this.#callsLeft === 0 && undelivered.size > 0) return now;
    const [oldest] = this.#unconfirmed.values();
    const recoverAt = this.#inFlight.size + undelivered.size > 0 ? now + RECOVERY_MS : Infinity;
    return Math.min(this.#retryAt, oldest?.dueAt ?? recoverAt);
  }

  /** The delivery in flight may be an older one, in which case the latest follows it. */
  async delivered(id: string): Promise<void> {
    await this.#inFlight.get(id);
    await this.#inFlight.get(id);
  }

  async #send(store: Store, id: string): Promise<Liveness | "dismissed"> {
    const node = store.cluster.nodes.get(id);
    if (node !== undefined) return this.#env.NODE.getByName(id).deliver(await makeDelivery(this.#env, store, node));
    store.cluster.undelivered.delete(id);
    await this.#env.NODE.getByName(id).dismiss();
    return "dismissed";
  }

  async #track(name: string, id: string, sending: Promise<Liveness | "dismissed">): Promise<void> {
    const receipt = await sending.catch((error: unknown) =>
      logSetback("delivery.failed", { cluster: name, nodeId: id }, error),
    );
    this.#inFlight.delete(id);
    this.#step(({ cluster }) => {
      if (receipt === "dismissed") onDismissed(cluster, id);
      else if (receipt) this.#takeReceipt(cluster, id, receipt);
      else this.#retryLater(cluster, id);
    });
  }

  /** This is the one way in which a node is declared lost. */
  #takeReceipt(cluster: Cluster, id: string, receipt: Liveness): void {
    const record = cluster.nodes.get(id)?.record;
    const before = record?.state;
    onReceipt(cluster, id, receipt);
    if (record?.state !== "lost" || before === "lost") return;
    const fields = { cluster: cluster.settings.name, node: record.name, nodeId: id };
    this.#trail.add("node.lost", fields);
    if (!cluster.nodes.has(id)) this.#trail.add("node.removed", fields);
  }

  #retryLater(cluster: Cluster, id: string): void {
    onUndeliverable(cluster, id);
    this.#failed.add(id);
    this.#retryAt = Math.min(this.#retryAt, cluster.now + RETRY_MS);
  }
}

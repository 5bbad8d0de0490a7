/** The object that holds one cluster. It is thin: take input, call the core with the time, store, then send. */
import { DurableObject } from "cloudflare:workers";
import { launchedOn, onReport } from "../../core/cluster/nodes/reports.ts";
import { noticeCall } from "../../core/cluster/nodes/silence.ts";
import { advance, nextStepAt, settle, takeChanges } from "../../core/cluster/step.ts";
import type { Delivery, Report } from "../../core/node/messages.ts";
import { isRefusal, notFound, type Refusal } from "../../protocol/problems.ts";
import type { Answer, Call, CoordinatorCalls, Env } from "../env.ts";
import { AuditTrail, logError } from "../log.ts";
import { migrate } from "../storage/schema.ts";
import { Store } from "../storage/store.ts";
import { actorOf, checkMaster, identify, NODE_REMOVED } from "./access.ts";
import { Alarm } from "./alarm.ts";
import { appRoutes } from "./app-routes.ts";
import { Batcher } from "./batcher.ts";
import { clusterRoutes } from "./cluster-routes.ts";
import { containerRoutes } from "./container-routes.ts";
import { Courier } from "./courier.ts";
import { eventRoutes } from "./event-routes.ts";
import { nodeRoutes } from "./node-routes.ts";
import type { Context, Decision } from "./operation.ts";
import { Patrol } from "./patrol.ts";
import { Polls } from "./polls.ts";

const OPERATIONS = { ...clusterRoutes, ...appRoutes, ...eventRoutes, ...containerRoutes, ...nodeRoutes };

/** The one cluster that exists before it is configured. */
const DEFAULT_CLUSTER = "default";
const FAILED_STEP_RETRY_MS = 5000;

interface NodeReport {
  readonly id: string;
  readonly report: Report;
}

type ReportReply = Delivery | Refusal | undefined;

export class Coordinator extends DurableObject<Env> implements CoordinatorCalls {
  #store: Store | undefined;
  readonly #polls = new Polls();
  readonly #alarm = new Alarm(this.ctx.storage);
  readonly #trail = new AuditTrail(this.env);
  readonly #patrol = new Patrol(this.env, (decide) => this.#stepUnprompted(decide));
  readonly #reports = new Batcher((reports: NodeReport[]) => this.#takeReports(reports));
  readonly #courier = new Courier(this.env, this.#trail, (decide) => this.#stepUnprompted(decide));

  constructor(ctx: DurableObjectState, env: Env) {
    super(ctx, env);
    migrate(ctx.storage);
    void ctx.blockConcurrencyWhile(() => this.#alarm.load());
  }

  serve(route: keyof typeof OPERATIONS, call: Call): Promise<Answer | Refusal> {
    this.#courier.onInvocation();
    const operation = OPERATIONS[route] as (context: Context, call: Call) => Decision;
    return this.#serve(route, call, (context) => operation(context, call));
  }

  async report(id: string, report: Report): Promise<ReportReply> {
    this.#courier.onInvocation();
    return await this.#reports.add(id, { id, report });
  }

  override alarm(): void {
    this.#alarm.onFired();
    this.#courier.onInvocation();
    this.#stepUnprompted((store) => {
      if (store.nextExpiryAt <= store.cluster.now) store.expire();
      this.#patrol.goOn(store);
    });
  }

  #takeReports(reports: NodeReport[]): (ReportReply | Promise<ReportReply>)[] {
    return this.#step(
      (store) => {
        for (const { id, report } of reports) takeReport(store, id, report);
      },
      (store) =>
        reports.map(({ id, report }) => {
          const node = store.cluster.nodes.get(id);
          if (node === undefined) return NODE_REMOVED;
          return report.alive ? this.#courier.reply(store, node, report) : undefined;
        }),
    );
  }

  async #serve(
    route: keyof typeof OPERATIONS,
    call: Call,
    decide: (context: Context) => Decision,
  ): Promise<Answer | Refusal> {
    const decision = this.#step(
      (store): Decision => {
        noticeCall(store.cluster);
        const { settings } = store.cluster;
        if (settings.configVersion === 0 && call.cluster !== DEFAULT_CLUSTER && route !== "putConfig") {
          return notFound("cluster", call.cluster, "one begins with its first PUT /config");
        }
        // It is stored with the settings, which are written before a cluster has a node to launch anything on.
        settings.name = call.cluster;
        const caller = identify(store, call, this.env);
        if (isRefusal(caller)) return caller;
        // Registering has its own rule: a launch may do it again after its first attempt has ended.
        const fenced = route === "register" ? undefined : checkMaster(store, caller);
        if (fenced !== undefined) return fenced;
        return decide({
          env: this.env,
          store,
          caller,
          polls: this.#polls,
          audit: (event, fields) => this.#trail.add(event, { cluster: call.cluster, by: actorOf(call), ...fields }),
          resume: (next) => this.#serve(route, call, next),
          delivered: (node) => this.#courier.delivered(node),
        });
      },
      (_store, decided) => decided,
    );
    return typeof decision === "function" ? decision() : decision;
  }

  /** With no `await` from the first read to the last write, so that requests never interleave inside a step. */
  #step<Decided, Result>(decide: (store: Store) => Decided, reply: (store: Store, decided: Decided) => Result): Result {
    const now = Date.now();
    try {
      const store = this.#store ?? this.#load(now);
      const { cluster } = store;
      const decided = this.ctx.storage.transactionSync(() => {
        advance(cluster, now);
        // An application that a deadline has just ended must be in the history before an operation looks for it.
        if (cluster.changes.finishedApps.length > 0) this.#commit(store);
        const value = decide(store);
        settle(cluster);
        this.#commit(store);
        return value;
      });
      this.#trail.onCommitted(this.ctx.storage);
      const result = reply(store, decided);
      this.#courier.dispatch(store);
      const upkeepAt = Math.min(this.#courier.nextAlarmAt(cluster), this.#patrol.nextLegAt(store), store.nextExpiryAt);
      this.#alarm.ensure(Math.min(nextStepAt(cluster), upkeepAt), now);
      return result;
    } catch (error) {
      // A throw rolls back the database but not memory, so memory is thrown away and read again.
      this.#store = undefined;
      this.#trail.onRolledBack();
      this.#polls.wakeAll();
      this.#alarm.ensure(now + FAILED_STEP_RETRY_MS, now);
      throw error;
    }
  }

  /** For alarms and receipts, where nobody is waiting to be told of a failure. */
  #stepUnprompted(decide: (store: Store) => void): void {
    const cluster = this.#store?.cluster.settings.name;
    try {
      this.#step(decide, () => undefined);
    } catch (error) {
      logError("step.failed", { cluster }, error);
    }
  }

  #load(now: number): Store {
    this.#store = new Store(this.ctx.storage, now);
    return this.#store;
  }

  #commit(store: Store): void {
    const changes = takeChanges(store.cluster);
    if (changes === undefined) return;
    store.commit(changes);
    for (const app of changes.runs.keys()) this.#polls.wake(app);
    for (const app of changes.fenced) this.#polls.wake(app);
  }
}

function takeReport({ cluster, containers, survey }: Store, id: string, report: Report): void {
  const node = cluster.nodes.get(id);
  if (node === undefined) return;
  for (const { id: reported, outcome, tails } of report.containers ?? []) {
    const failed = outcome && tails && launchedOn(cluster, node, reported);
    if (failed) containers.keepTails(failed.id, cluster.now, tails);
  }
  onReport(cluster, node, report);
  if (report.epoch === node.record.epoch) survey.hear(node, report.used);
}

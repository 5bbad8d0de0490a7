import type { Heartbeat, Orders } from "../protocol/schemas/agent.ts";
import type {
  AllocateReply,
  AllocateRequest,
  App,
  AppsQuery,
  FinishRequest,
  Registration,
  Submission,
} from "../protocol/schemas/apps.ts";
import type { ClusterHistory, ClusterTotals, HistoryQuery } from "../protocol/schemas/cluster.ts";
import type { Page } from "../protocol/schemas/common.ts";
import type { ConfigDocument } from "../protocol/schemas/config.ts";
import type { Container, ContainersQuery } from "../protocol/schemas/containers.ts";
import type { Event, EventsQuery, EventsReply } from "../protocol/schemas/events.ts";
import type { Explanation } from "../protocol/schemas/explain.ts";
import type { Enrolment, Node, NodesQuery } from "../protocol/schemas/nodes.ts";
import type { Queue } from "../protocol/schemas/queues.ts";
import type { CapacityRequest, DrainRequest, ShrinkPlan } from "../protocol/schemas/shrink.ts";
import type { Identity, Issued, Token, TokenRequest } from "../protocol/schemas/tokens.ts";
import { type Call, Connection, type ConnectionOptions, POLL_MS } from "./connection.ts";
import { EventReader } from "./event-reader.ts";
import { type LogOptions, readLogs, readLogText } from "./logs.ts";
import { Master } from "./master.ts";
import { Operator, type UpdateOptions } from "./operator.ts";
import { items } from "./pages.ts";
import type { HttpReply } from "./transport.ts";
import { Updater } from "./updater.ts";
import { type Change, named, optionalToAwait } from "./updates.ts";

export interface VersionedConfig {
  config: ConfigDocument;
  /** Pass it to `putConfig`, so that an edit made meanwhile is not lost. */
  etag?: string;
}

export interface EventOptions {
  /** By default, from the application's start. */
  after?: number;
  /** Wait for more until the application has finished; true by default. */
  follow?: boolean;
  signal?: AbortSignal;
}

/**
 * One cluster, with a method for each route. Calls are retried through outages, and a refusal is a `HeddleError`.
 * Every read takes an `AbortSignal`, which also ends its retries.
 *
 * @example
 * const heddle = new Heddle({ url, token });
 * const { id } = await heddle.submitApp({ name: "hello", asks: [{ name: "main", launch: { command: ["date"] } }] });
 * const { state } = await heddle.wait(id);
 */
export class Heddle extends Updater {
  readonly #connection: Connection;
  readonly #operator: Operator;

  constructor(options: ConnectionOptions) {
    super();
    this.#connection = new Connection(options);
    this.#operator = new Operator(this.#connection);
  }

  getCluster(signal?: AbortSignal): Promise<ClusterTotals> {
    return this.#get([], signal);
  }

  /** Capacity, allocation and measured use, for up to a day. */
  getHistory(query: HistoryQuery = {}, signal?: AbortSignal): Promise<ClusterHistory> {
    return this.#get(["history"], signal, query);
  }

  /** In Prometheus's text format. */
  getMetrics(signal?: AbortSignal): Promise<string> {
    return this.#connection.send({ method: "GET", path: ["metrics"], signal }, (reply) => reply.text());
  }

  whoami(signal?: AbortSignal): Promise<Identity> {
    return this.#get(["whoami"], signal);
  }

  getConfig(signal?: AbortSignal): Promise<VersionedConfig> {
    return this.#connection.send({ method: "GET", path: ["config"], signal }, versioned);
  }

  /**
   * With `dryRun` it is checked against the live work in the same way, and nothing changes.
   *
   * @example
   * const { config, etag } = await heddle.getConfig();
   * await heddle.putConfig({ ...config, tenants: { ...config.tenants, analytics: {} } }, etag);
   */
  putConfig(config: ConfigDocument, etag?: string, { dryRun }: { dryRun?: boolean } = {}): Promise<VersionedConfig> {
    const headers = etag === undefined ? undefined : { "If-Match": etag };
    return this.#connection.send(
      { method: "PUT", path: ["config"], query: { dryRun }, body: config, headers },
      versioned,
    );
  }

  /** Every tenant and queue that the token may see, each before its children, in one page. */
  listQueues(signal?: AbortSignal): Promise<Page<Queue>> {
    return this.#get(["queues"], signal);
  }

  createToken(request: TokenRequest): Promise<Issued> {
    return this.#connection.create(["tokens"], request);
  }

  listTokens(query: Pick<AppsQuery, "limit" | "cursor"> = {}, signal?: AbortSignal): Promise<Page<Token>> {
    return this.#get(["tokens"], signal, query);
  }

  tokens(signal?: AbortSignal): AsyncGenerator<Token, void> {
    return items(this.#connection, "tokens", {}, signal);
  }

  revokeToken(id: string): Promise<Token> {
    return this.#delete(["tokens", id]);
  }

  /** With a key of your own, even a submission from another process is not made twice. */
  submitApp(submission: Submission, idempotencyKey?: string): Promise<App> {
    return this.#connection.create(["apps"], submission, idempotencyKey);
  }

  listApps(query: AppsQuery = {}, signal?: AbortSignal): Promise<Page<App>> {
    return this.#get(["apps"], signal, query);
  }

  /**
   * Every page of `listApps`. `tokens`, `containers` and `nodes` do the same for their listings.
   *
   * @example
   * for await (const app of heddle.apps({ state: "live" })) console.log(app.name);
   */
  apps(query: AppsQuery = {}, signal?: AbortSignal): AsyncGenerator<App, void> {
    return items(this.#connection, "apps", query, signal);
  }

  getApp(id: string, signal?: AbortSignal): Promise<App> {
    return this.#get(["apps", id], signal);
  }

  /**
   * Why each of its asks waits.
   *
   * @example
   * for (const { name, message } of (await heddle.explainApp(id)).asks) console.log(name, message);
   */
  explainApp(id: string, signal?: AbortSignal): Promise<Explanation> {
    return this.#get(["apps", id, "explain"], signal);
  }

  cancelApp(id: string): Promise<App> {
    return this.#delete(["apps", id]);
  }

  finishApp(id: string, request: FinishRequest): Promise<App> {
    return this.#connection.json({ method: "POST", path: ["apps", id, "finish"], body: request });
  }

  /**
   * Becomes the application's master, and fences any earlier one.
   *
   * @example
   * const master = await heddle.register((await heddle.submitApp({ name: "crawl" })).id);
   */
  async register(id: string): Promise<Master> {
    return new Master(this.#connection, id, await this.createAttempt(id));
  }

  /** The bare route behind `register`, for a master that keeps its own `seq` and cursor. */
  createAttempt(id: string): Promise<Registration> {
    return this.#connection.create(["apps", id, "attempts"], {});
  }

  allocate(id: string, request: AllocateRequest, signal?: AbortSignal): Promise<AllocateReply> {
    const path = ["apps", id, "allocate"];
    return this.#connection.json({ method: "POST", path, body: request, waitMs: request.waitMs, signal });
  }

  readEvents(id: string, query: EventsQuery = {}, signal?: AbortSignal): Promise<EventsReply> {
    return this.#connection.json({ method: "GET", path: ["apps", id, "events"], query, waitMs: query.waitMs, signal });
  }

  /**
   * An application's events, up to `app.finished`. Those that are no longer kept are rebuilt from its containers.
   *
   * @example
   * for await (const event of heddle.events(id)) console.log(event.type);
   */
  async *events(id: string, { after = 0, follow = true, signal }: EventOptions = {}): AsyncGenerator<Event, void> {
    const reader = new EventReader(this.#connection, id, after);
    while (true) {
      const reply = await reader.fetch(follow ? POLL_MS : 0, signal);
      yield* reader.accept(reply);
      if (reply.events.at(-1)?.type === "app.finished") return;
      if (reply.events.length > 0) continue;
      if (!follow) return;
      // Someone who starts after the last event would never see it.
      const app = await this.getApp(id, signal);
      if (app.finishedAt !== undefined && app.cursor <= reader.cursor) return;
    }
  }

  /** The application, once it and all its containers have finished. */
  async wait(id: string, signal?: AbortSignal): Promise<App> {
    const app = await this.getApp(id, signal);
    if (app.finishedAt !== undefined) return app;
    for await (const _ of this.events(id, { after: app.cursor, signal }));
    return this.getApp(id, signal);
  }

  listContainers(query: ContainersQuery = {}, signal?: AbortSignal): Promise<Page<Container>> {
    return this.#get(["containers"], signal, query);
  }

  containers(query: ContainersQuery = {}, signal?: AbortSignal): AsyncGenerator<Container, void> {
    return items(this.#connection, "containers", query, signal);
  }

  getContainer(id: string, signal?: AbortSignal): Promise<Container> {
    return this.#get(["containers", id], signal);
  }

  /** Calls that overlap may reach the server in any order. */
  update(container: string, change: Change, options: UpdateOptions = {}): Promise<Container> {
    return optionalToAwait(this.#operator.update(named(container, change), options));
  }

  cancelUpdate(container: string): Promise<Container> {
    return optionalToAwait(this.#operator.cancel(container));
  }

  /**
   * A container's output so far or, with `follow`, to its end.
   *
   * @example
   * for await (const bytes of heddle.logs("c-7", { follow: true })) process.stdout.write(bytes);
   */
  logs(id: string, options: LogOptions = {}): AsyncGenerator<Uint8Array, void> {
    return readLogs(this.#connection, id, options);
  }

  /** `logs` as one text. It fails if a part was dropped, unless `onDropped` is given. */
  logText(id: string, options: LogOptions = {}): Promise<string> {
    return readLogText(this.#connection, id, options);
  }

  enrolNode(enrolment: Enrolment): Promise<Issued> {
    return this.#connection.create(["nodes"], enrolment);
  }

  listNodes(query: NodesQuery = {}, signal?: AbortSignal): Promise<Page<Node>> {
    return this.#get(["nodes"], signal, query);
  }

  nodes(query: NodesQuery = {}, signal?: AbortSignal): AsyncGenerator<Node, void> {
    return items(this.#connection, "nodes", query, signal);
  }

  getNode(name: string, signal?: AbortSignal): Promise<Node> {
    return this.#get(["nodes", name], signal);
  }

  resizeNode(name: string, request: CapacityRequest): Promise<ShrinkPlan> {
    return this.#connection.json({ method: "PUT", path: ["nodes", name, "capacity"], body: request });
  }

  drainNode(name: string, request: DrainRequest = {}): Promise<ShrinkPlan> {
    return this.#connection.json({ method: "PUT", path: ["nodes", name, "drain"], body: request });
  }

  undrainNode(name: string): Promise<ShrinkPlan> {
    return this.#delete(["nodes", name, "drain"]);
  }

  removeNode(name: string): Promise<Node> {
    return this.#delete(["nodes", name]);
  }

  /** Needs the node's own token. */
  heartbeat(name: string, heartbeat: Heartbeat = {}): Promise<Orders> {
    const path = ["nodes", name, "heartbeat"];
    return this.#connection.json({ method: "POST", path, body: heartbeat, waitMs: POLL_MS });
  }

  #get<T>(path: string[], signal?: AbortSignal, query?: Call["query"]): Promise<T> {
    return this.#connection.json({ method: "GET", path, query, signal });
  }

  #delete<T>(path: string[]): Promise<T> {
    return this.#connection.json({ method: "DELETE", path });
  }
}

async function versioned(reply: HttpReply): Promise<VersionedConfig> {
  return { config: JSON.parse(await reply.text()), etag: reply.header("ETag") };
}

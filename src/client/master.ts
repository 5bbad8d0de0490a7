import { MASTER_ASK } from "../protocol/ids.ts";
import type { Resources } from "../protocol/resources.ts";
import type { App, Registration } from "../protocol/schemas/apps.ts";
import type { Ask, AskRequest, Launch } from "../protocol/schemas/asks.ts";
import type { Container, ContainersQuery } from "../protocol/schemas/containers.ts";
import type { Event, FinalState } from "../protocol/schemas/events.ts";
import { Attempt } from "./attempt.ts";
import type { ChangeQueue } from "./changes.ts";
import { Connection, type ConnectionOptions } from "./connection.ts";
import { type LogOptions, readLogs, readLogText } from "./logs.ts";
import { items } from "./pages.ts";
import { isAboutContainer } from "./sightings.ts";
import { Updater } from "./updater.ts";
import { type Change, named } from "./updates.ts";

/**
 * One attempt at running an application. `ask`, `start` and `release` return at once: those of one tick travel in one
 * call, and their results are events. A call that is refused ends the attempt, and `events` and `flush` throw the reason.
 *
 * @example
 * const master = await Master.fromEnvironment();
 * master.ask({ name: "maps", count: 10, launch: { command: ["python3", "map.py"] } });
 * let left = 10;
 * for await (const event of master.events()) {
 *   if (event.type === "container.finished" && --left === 0) await master.finish("succeeded");
 * }
 */
export class Master extends Updater {
  /** The application's id. */
  readonly app: string;
  /** 1 for the application's first master, 2 for the next. */
  readonly attempt: number;
  /** As they stood when this attempt began. */
  readonly asks: readonly Ask[];
  readonly #connection: Connection;
  readonly #traffic: Attempt;
  readonly #live: Map<string, Container>;
  #closed = false;

  /** Registers a managed master with the variables that Heddle gives its container. */
  static async fromEnvironment(options: Partial<ConnectionOptions> = {}): Promise<Master> {
    const app = variable("HEDDLE_APP");
    const connection = new Connection({
      // The address came from Heddle itself, so silence is an outage and not a mistake.
      firstRetryMs: options.retryMs ?? 3_600_000,
      ...options,
      url: options.url ?? variable("HEDDLE_URL"),
      token: options.token ?? variable("HEDDLE_TOKEN"),
      cluster: options.cluster ?? process.env.HEDDLE_CLUSTER,
    });
    return new Master(connection, app, await connection.create(["apps", app, "attempts"], {}));
  }

  /** Use `Master.fromEnvironment` or `Heddle.register`. */
  constructor(connection: Connection, app: string, { attempt, token, cursor, containers, asks }: Registration) {
    super();
    this.app = app;
    this.attempt = attempt;
    this.asks = asks;
    this.#connection = connection.withToken(token);
    this.#traffic = new Attempt(this.#connection, app, cursor);
    this.#live = new Map(containers.map((container) => [container.id, container]));
  }

  /**
   * The live containers by id: those taken over from earlier attempts, and then as the events handed out say. One that
   * is being evicted has `deadlineAt`, and stays until it has finished.
   */
  get live(): ReadonlyMap<string, Container> {
    return this.#live;
  }

  /** What the application could still be granted, by the latest reply. */
  get headroom(): Resources | undefined {
    return this.#traffic.headroom;
  }

  /** The attempt's present token. */
  get token(): string {
    return this.#connection.token;
  }

  /** `count` is the total ever wanted under this name, so asking again is harmless, and lowering it cancels. */
  ask(request: AskRequest): void {
    this.#change((changes) => changes.ask(request));
  }

  /** Runs a program in a container that was granted without a launch. */
  start(container: string, launch: Launch): void {
    this.#change((changes) => changes.start(container, launch));
  }

  /** Gives a container back, stopping its process if it has one. */
  release(container: string): void {
    this.#change((changes) => changes.release(container));
  }

  /** It may be awaited inside the loop over `events`, which hands out its answer later all the same. */
  update(container: string, change: Change): Promise<Container> {
    return this.#traffic.update(named(container, change));
  }

  cancelUpdate(container: string): Promise<Container> {
    return this.#traffic.cancelUpdate(container);
  }

  /** Resolves once the server has every change made so far. */
  flush(): Promise<void> {
    return this.#traffic.flush();
  }

  /**
   * Events in order, until the application or this master has finished. One counts as handled when the next is asked
   * for; if the master dies before that, the next attempt gets it again.
   */
  async *events(): AsyncGenerator<Event, void> {
    while (!this.#closed) {
      const event = await this.#traffic.next();
      if (event === undefined) return;
      if (event.type === "container.finished") this.#live.delete(event.container.id);
      else if (isAboutContainer(event) && event.container.ask !== MASTER_ASK)
        this.#live.set(event.container.id, event.container);
      yield event;
    }
  }

  /**
   * The application's live and finished containers, whichever attempt asked for them.
   *
   * @example
   * for await (const { index, outcome } of master.containers({ state: "finished" })) record(index, outcome);
   */
  async *containers(query: Omit<ContainersQuery, "app"> = {}): AsyncGenerator<Container, void> {
    for await (const container of items<Container>(this.#connection, "containers", { ...query, app: this.app })) {
      if (container.ask !== MASTER_ASK) yield container;
    }
  }

  /** As `Heddle.logs`, with the attempt's token. */
  logs(container: string, options: LogOptions = {}): AsyncGenerator<Uint8Array, void> {
    return readLogs(this.#connection, container, options);
  }

  /** As `Heddle.logText`, with the attempt's token. */
  logText(container: string, options: LogOptions = {}): Promise<string> {
    return readLogText(this.#connection, container, options);
  }

  /** Ends the application and stops what is left of it. A managed master then has 10 s to exit. */
  async finish(state: FinalState, message?: string): Promise<App> {
    await this.flush();
    this.#stop();
    return this.#connection.json({ method: "POST", path: ["apps", this.app, "finish"], body: { state, message } });
  }

  /** Sends what is pending and stops being the master. The containers run on, for the next attempt. */
  async close(): Promise<void> {
    try {
      if (this.#traffic.isStopped) return;
      await this.flush();
      await this.#traffic.acknowledge();
    } finally {
      this.#stop();
    }
  }

  #stop(): void {
    this.#closed = true;
    this.#traffic.stop();
  }

  #change(edit: (changes: ChangeQueue) => void): void {
    if (this.#closed) throw new Error(`The master of ${this.app} has been finished or closed`);
    this.#traffic.change(edit);
  }
}

function variable(name: string): string {
  const value = process.env[name];
  if (value) return value;
  throw new Error(`${name} is not set: submit this program as an application's "master", or use Heddle.register`);
}

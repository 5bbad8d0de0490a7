/** What the coordinator has durably decided. A step's changes count from their commit, and not at all if that fails. */
import type { Changes } from "../../../src/core/cluster/changes.ts";
import { checkInvariants } from "../../../src/core/cluster/invariants.ts";
import type {
  AppRecord,
  AskRecord,
  Container,
  EventRecord,
  NodeRecord,
  Snapshot,
} from "../../../src/core/cluster/records.ts";
import { allWrites } from "../../../src/core/cluster/snapshot.ts";
import type { Cluster } from "../../../src/core/cluster/state.ts";
import { eventView } from "../../../src/core/cluster/views.ts";
import { appSerial } from "../../../src/protocol/ids.ts";
import type { App } from "../../../src/protocol/schemas/apps.ts";
import { PLATFORM_SKEW_MS } from "../platform/object-host.ts";
import { brief, run } from "../run.ts";
import { world } from "../world.ts";
import { Chronicle } from "./chronicle.ts";
import { PROMISES } from "./promises.ts";
import { isSame } from "./same.ts";

type NodeFacts = Pick<NodeRecord, "name" | "state">;

export class Books {
  /** The latest form of every container that there has been. */
  readonly containers = new Map<number, Container>();
  readonly apps = new Map<number, Chronicle>();
  readonly nodes = new Map<string, NodeFacts>();
  lastEventAt = 0;

  #cluster: Cluster | undefined;
  /** Its latest changes, until they are committed. */
  #awaited: Changes | undefined;

  onSettled(cluster: Cluster): void {
    this.#cluster = cluster;
    if (!cluster.changes.needsCommit) return;
    const [violation] = checkInvariants(cluster);
    if (violation !== undefined) run.violate(PROMISES.books, violation);
  }

  onChanges(changes: Changes): void {
    const { writes, runs, containers, finishedApps } = changes;
    // Records other than containers are changed in place, so they are copied now.
    const written = [...writes.values()].flatMap(([kind, key, record]) =>
      kind === "app" || kind === "ask" || kind === "node" ? [[kind, key, record && { ...record }] as const] : [],
    );
    this.#awaited = changes;
    world.deployment.coordinator.storage.afterCommit(() => {
      if (this.#awaited === changes) this.#awaited = undefined;
      for (const [kind, key, record] of written) {
        if (kind === "node") this.#onNode(String(key), record as NodeRecord | null);
        else if (kind === "app" && record !== null) this.#onApp(record as AppRecord);
      }
      for (const [kind, , record] of written) if (kind === "ask" && record !== null) this.#onAsk(record as AskRecord);
      for (const app of finishedApps) this.#onApp({ ...app, id: appSerial(app.id) });
      for (const { app, firstCursor, events } of runs.values())
        for (const [i, event] of events.entries()) this.#onEvent(app, firstCursor + i, event);
      for (const container of containers.values()) this.containers.set(container.id, container);
      for (const [kind, key, record] of written)
        if (kind === "app" && record !== null) world.causes.onState(Number(key), record as AppRecord);
      for (const app of finishedApps) world.causes.onState(appSerial(app.id), app);
      const changed = [...runs.values()].flatMap(({ events }) =>
        events.flatMap(({ container }) => container?.id ?? []),
      );
      for (const id of new Set([...changed, ...containers.keys()]))
        world.witness.onBooked(this.containers.get(id) as Container);
      for (const app of finishedApps) this.#onFinished(app);
    });
  }

  /** What is read back must be what was committed. */
  onLoaded({ containers, records }: Snapshot): void {
    run.count("cluster loaded");
    const intact = this.#awaited === undefined && !this.#cluster?.changes.needsCommit ? this.#cluster : undefined;
    this.#cluster = undefined;
    if (world.deployment.coordinator.storage.isAwaited) return;
    if (intact !== undefined) compareRecords(intact, records);
    const live = [...this.containers.values()].filter(({ state }) => state !== "finished");
    const differs = live.find((container) => !isSame(container, containers.get(container.id)));
    if (differs !== undefined)
      run.violate(PROMISES.durable, `${brief(differs)} was loaded as ${brief(containers.get(differs.id))}`);
    if (live.length !== containers.size) run.violate(PROMISES.durable, "a finished container was loaded as live");
    for (const [id, { events, final }] of this.apps) {
      const cursor = records.app.get(id)?.cursor;
      if (cursor !== (final === undefined ? events.length : undefined))
        run.violate(PROMISES.durable, `app-${id} had ${events.length} events, and was loaded with ${cursor}`);
    }
  }

  #onApp({ id, name, tenant }: Pick<AppRecord, "id" | "name" | "tenant">): void {
    if (this.apps.has(id)) return;
    if (this.apps.values().some((app) => app.name === name))
      run.violate(PROMISES.once, `the submission of ${name} made two applications`);
    this.apps.set(id, new Chronicle(id, name, tenant));
  }

  #onAsk({ app, name, terms }: AskRecord): void {
    if (terms.gang) this.apps.get(app)?.gangs.add(name);
  }

  #onNode(id: string, record: NodeFacts | null): void {
    const before = this.nodes.get(id);
    if (record === null) this.nodes.delete(id);
    else this.nodes.set(id, record);
    const state = record?.state ?? "removed";
    if (before === undefined || before.state === state) return;
    run.count(`node ${state}`);
    run.note(() => `node ${before.name} is ${state}`);
    if (before.state === "lost" && state === "ready") run.count("lost node returned");
    const machine = world.machines.find(({ enrolmentFile }) => enrolmentFile?.includes(`"${id}"`));
    const silentMs = run.time.now - (machine?.heardAt ?? 0);
    if (state === "lost" && silentMs < world.rules.lostAfterMs - 2 * PLATFORM_SKEW_MS)
      run.violate(PROMISES.survival, `${before.name} was declared lost, though it was heard ${silentMs} ms before`);
  }

  #onEvent(app: number, cursor: number, event: EventRecord): void {
    const { container } = event;
    run.note(() => `app-${app} event ${brief(eventView(event, cursor))}`);
    this.lastEventAt = run.time.now;
    this.apps.get(app)?.add(cursor, event, container && this.containers.get(container.id));
    if (container !== undefined) this.containers.set(container.id, container);
  }

  #onFinished(app: App): void {
    this.apps.get(appSerial(app.id))?.close(app);
  }
}

/** A record that was changed in memory and never saved would go back in time with an eviction. */
function compareRecords(cluster: Cluster, stored: Snapshot["records"]): void {
  let count = 0;
  for (const [kind, key, record] of allWrites(cluster)) {
    const loaded = stored[kind].get(key);
    if (loaded !== undefined) count += 1;
    // Some changes announce nothing, and are left for the next commit.
    const isUnsaved = cluster.changes.writes.has(`${kind}/${key}`) || (kind === "settings" && loaded === undefined);
    if (!isUnsaved && !isSame(record, loaded))
      run.violate(PROMISES.durable, `the ${kind} ${brief(record)} was loaded as ${brief(loaded)}`);
  }
  if (count !== Object.values(stored).reduce((sum, { size }) => sum + size, 0))
    run.violate(PROMISES.durable, "a record that had been dropped was loaded");
}

/** All that a coordinator keeps in SQLite. Its writes belong inside the transaction of a step. */
import type { Changes } from "../../core/cluster/changes.ts";
import { restore } from "../../core/cluster/snapshot.ts";
import type { Cluster } from "../../core/cluster/state.ts";
import { AppHistory } from "./app-history.ts";
import { ContainerHistory } from "./container-history.ts";
import { countEvent, type EventCounts } from "./event-counts.ts";
import { EventLog } from "./event-log.ts";
import { Journal, type PackedRun } from "./journal.ts";
import { Survey } from "./survey.ts";

/** Events and finished containers leave the heap when their text is this long. */
const MAX_RECENT_CHARS = 800_000;
const CACHED_LAUNCH_CHARS = 1_000_000;
const EXPIRED_ROWS_PER_STEP = 500;
const MAX_EXPIRY_DELAY_MS = 3_600_000;
/** In each of these, rows are in the order of their `at`. */
const EXPIRING_TABLES = ["apps", "containers", "tails"];

export class Store {
  readonly cluster: Cluster;
  readonly events: EventLog;
  readonly eventCounts: EventCounts;
  readonly containers: ContainerHistory;
  readonly apps: AppHistory;
  readonly survey: Survey;
  readonly #sql: SqlStorage;
  readonly #journal: Journal;
  readonly #launches = new Map<number, string>();
  #launchChars = 0;
  /** When the oldest of the finished work finished. */
  #oldestAt: number;

  constructor({ sql, kv }: DurableObjectStorage, now: number) {
    this.#sql = sql;
    this.#journal = new Journal(sql);
    this.events = new EventLog(sql);
    this.containers = new ContainerHistory(sql);
    this.apps = new AppHistory(sql);
    this.#oldestAt = this.#findOldest();
    const { snapshot, runs, counts, surveyed } = this.#journal.load();
    this.eventCounts = counts;
    this.cluster = restore(snapshot, now);
    this.survey = new Survey(kv, this.cluster, surveyed);
    this.#remember(runs);
  }

  commit(changes: Changes): void {
    this.#remember(this.#journal.append(this.cluster.serials, changes, this.survey.takeFindings(changes)));
    for (const [id, body] of changes.launches) {
      if (body === null) this.#sql.exec("DELETE FROM launches WHERE id = ?", id);
      else this.#sql.exec("INSERT INTO launches VALUES (?, ?)", id, this.#cacheLaunch(id, body));
    }
    for (const app of changes.finishedApps) {
      this.apps.add(app);
      this.#oldestAt = Math.min(this.#oldestAt, this.cluster.now);
    }
    if (this.events.recentChars > MAX_RECENT_CHARS || this.#journal.isDueForFold) this.#archive();
    if (!this.#journal.isDueForFold) return;
    this.survey.save();
    this.#journal.fold(this.cluster, this.eventCounts);
  }

  readLaunch(id: number): string {
    const query = "SELECT body FROM launches WHERE id = ?";
    return this.#launches.get(id) ?? this.#cacheLaunch(id, this.#sql.exec<{ body: string }>(query, id).one().body);
  }

  /** A little after the oldest work expires, so that one step removes many rows. */
  get nextExpiryAt(): number {
    const { retention } = this.cluster.config.policy;
    return this.#oldestAt + retention + Math.min(retention / 10, MAX_EXPIRY_DELAY_MS);
  }

  /** Removes some of the work that finished longer than `retention` ago. */
  expire(): void {
    const cutoff = this.cluster.now - this.cluster.config.policy.retention;
    const expired = (table: string, column: string): string =>
      `SELECT ${column} FROM (SELECT ${column}, at FROM ${table} ORDER BY rowid LIMIT ${EXPIRED_ROWS_PER_STEP}) WHERE at <= ?`;
    this.#archive();
    for (const { id } of this.#sql.exec<{ id: number }>(expired("apps", "id"), cutoff).toArray()) {
      this.apps.forget(id);
      this.events.forget(id);
    }
    for (const table of ["containers", "tails"]) {
      this.#sql.exec(`DELETE FROM ${table} WHERE rowid IN (${expired(table, "rowid")})`, cutoff);
    }
    this.#oldestAt = this.#findOldest();
  }

  #remember(runs: PackedRun[]): void {
    for (const run of runs) {
      this.events.add(run);
      for (const event of run.events) {
        const { at, container } = event;
        countEvent(this.eventCounts, event);
        if (container?.state !== "finished") continue;
        this.containers.add(container, run.tenant, at);
        this.#oldestAt = Math.min(this.#oldestAt, at);
      }
    }
  }

  #archive(): void {
    if (this.events.recentChars === 0) return;
    this.events.archive(this.cluster);
    this.containers.archive();
    this.#journal.markArchived(this.eventCounts);
  }

  #findOldest(): number {
    const firsts = EXPIRING_TABLES.map((table) => `SELECT (SELECT at FROM ${table} ORDER BY rowid LIMIT 1) AS at`);
    return (
      this.#sql.exec<{ at: number | null }>(`SELECT min(at) AS at FROM (${firsts.join(" UNION ALL ")})`).one().at ??
      Infinity
    );
  }

  #cacheLaunch(id: number, body: string): string {
    if (this.#launchChars > CACHED_LAUNCH_CHARS) {
      this.#launches.clear();
      this.#launchChars = 0;
    }
    this.#launches.set(id, body);
    this.#launchChars += body.length;
    return body;
  }
}

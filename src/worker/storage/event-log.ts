/** Applications' events. The newest are in memory and in the journal; the rest move to their own table in bulk. */
import type { EventRecord } from "../../core/cluster/records.ts";
import type { Cluster } from "../../core/cluster/state.ts";
import { LIMITS } from "../../protocol/limits.ts";
import type { PackedRun } from "./journal.ts";
import { type Pack, unpackEvents } from "./packs.ts";
import { groupForRows, jsonArray } from "./rows.ts";

/** Beyond those that always stay, events that a master has not acknowledged are kept, up to this many. */
const MAX_UNACKNOWLEDGED = 1_000_000;
/** Small rows, so that a reader who is a little behind unpacks little. */
const CHARS_PER_ROW = 100_000;
const MAX_CACHED_CHARS = 1_500_000;

export class EventLog {
  readonly #sql: SqlStorage;
  #recent = new Map<number, PackedRun[]>();
  /** What was archived last. A reader that keeps up is still in it, and need not unpack anything. */
  #previous = new Map<number, PackedRun[]>();
  #recentChars = 0;

  constructor(sql: SqlStorage) {
    this.#sql = sql;
  }

  get recentChars(): number {
    return this.#recentChars;
  }

  add(run: PackedRun): void {
    const runs = this.#recent.get(run.app);
    if (runs === undefined) this.#recent.set(run.app, [run]);
    else runs.push(run);
    this.#recentChars += run.text.length;
  }

  /** The cursor just before the oldest event that is kept. */
  horizon(app: number): number {
    const [row] = this.#sql
      .exec<{ first: number }>("SELECT first FROM events WHERE app = ? ORDER BY last LIMIT 1", app)
      .toArray();
    return (row?.first ?? this.#recent.get(app)?.[0]?.firstCursor ?? 1) - 1;
  }

  /** One reply's worth, from cursor `after + 1`, which must have been reached. Nothing if it is no longer kept. */
  read(app: number, after: number): EventRecord[] | undefined {
    const recent = this.#inMemory(app, after + 1);
    const newest = recent.findLastIndex(({ firstCursor }) => firstCursor <= after + 1);
    const events = newest < 0 ? this.#readArchived(app, after) : [];
    if (events === undefined) return undefined;
    for (let i = Math.max(newest, 0); i < recent.length && events.length < LIMITS.eventsPerReply; i++) {
      const run = recent[i] as PackedRun;
      events.push(...run.events.slice(Math.max(after + 1 - run.firstCursor, 0)));
    }
    return events.slice(0, LIMITS.eventsPerReply);
  }

  archive(cluster: Cluster): void {
    for (const [app, runs] of this.#recent) {
      let last = 0;
      for (const group of groupForRows(runs, CHARS_PER_ROW)) {
        const first = group[0]?.firstCursor ?? 0;
        last = first + group.reduce((sum, { events }) => sum + events.length, 0) - 1;
        this.#sql.exec("INSERT INTO events VALUES (?, ?, ?, ?)", app, first, last, jsonArray(group));
      }
      const record = cluster.apps.get(app)?.record;
      const acknowledged = record === undefined || record.attempt.number === 0 ? last : record.acknowledged;
      const floor = Math.max(Math.min(acknowledged, last - LIMITS.eventsKept), last - MAX_UNACKNOWLEDGED);
      if (floor > 0) this.#sql.exec("DELETE FROM events WHERE app = ? AND last <= ?", app, floor);
    }
    this.#previous = this.#recentChars > MAX_CACHED_CHARS ? new Map() : this.#recent;
    this.#recent = new Map();
    this.#recentChars = 0;
  }

  /** Its events must all be archived. */
  forget(app: number): void {
    this.#sql.exec("DELETE FROM events WHERE app = ?", app);
    this.#previous.delete(app);
  }

  /** The runs that are not in the archive, and before them those that were archived last, if `cursor` is among those. */
  #inMemory(app: number, cursor: number): PackedRun[] {
    const [previous = [], recent = []] = [this.#previous.get(app), this.#recent.get(app)];
    const reaches = (runs: PackedRun[]): boolean => (runs[0]?.firstCursor ?? Infinity) <= cursor;
    return !reaches(recent) && reaches(previous) ? previous.concat(recent) : recent;
  }

  #readArchived(app: number, after: number): EventRecord[] | undefined {
    const rows = this.#sql
      .exec<{ first: number; body: string }>(
        "SELECT first, body FROM events WHERE app = ? AND last > ? AND first <= ? ORDER BY last",
        app,
        after,
        after + LIMITS.eventsPerReply,
      )
      .toArray();
    const first = rows[0]?.first ?? Infinity;
    if (first > after + 1) return undefined;
    return rows.flatMap(({ body }) => (JSON.parse(body) as Pack[]).flatMap(unpackEvents)).slice(after + 1 - first);
  }
}

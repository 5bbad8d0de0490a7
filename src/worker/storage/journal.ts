/**
 * The live cluster on disk. A commit is the unit of cost, so each is one row that holds all that it changed. When the
 * rows outweigh the state that they describe, they are replaced by a snapshot, written as entries of the same kind.
 * A delete is billed as a write, so each snapshot begins a new lap, which overwrites the rows of the one before.
 */
import { type Changes, type EventRun, replay, type Write } from "../../core/cluster/changes.ts";
import { emptySnapshot, type Serials, type Snapshot } from "../../core/cluster/records.ts";
import { allWrites } from "../../core/cluster/snapshot.ts";
import type { Cluster } from "../../core/cluster/state.ts";
import type { EventCounts } from "./event-counts.ts";
import { PACK_SIZE, type Pack, packContainers, packEvents, unpackContainers, unpackEvents } from "./packs.ts";
import { slices, splitText } from "./rows.ts";
import type { Findings } from "./survey.ts";

/** Loading costs about as much for a row as for this many characters. */
const ROW_WEIGHT = 1000;
const MIN_FOLD_WEIGHT = 3_000_000;
/** A quiet cluster is evicted and loaded all day, and each row read is billed, so it keeps its journal this short. */
const MOST_ROWS_TO_LOAD = 200;
const RECORDS_PER_SNAPSHOT_ENTRY = 2000;

interface Entry {
  serials?: Serials;
  writes?: Write[];
  runs?: [app: number, tenant: string, firstCursor: number, events: Pack][];
  containers?: Pack[];
  findings?: Findings;
  /** `archived`: the events before this are in the archive. `folded`: that, and the entries before are a snapshot. */
  mark?: "archived" | "folded";
  /** With a mark: of all the events before it. */
  counts?: EventCounts;
}

/** A run with its text, which the archive stores as it is. */
export interface PackedRun extends EventRun {
  readonly text: string;
}

interface Loaded {
  readonly snapshot: Snapshot;
  /** The events that are not in the archive yet, and the counts of those that are. */
  readonly runs: PackedRun[];
  readonly counts: EventCounts;
  readonly surveyed: Findings[];
}

export class Journal {
  readonly #sql: SqlStorage;
  #lap = 0;
  #rows = 0;
  #weight = 0;
  #wasSlowToLoad = false;
  #snapshotWeight = 0;

  constructor(sql: SqlStorage) {
    this.#sql = sql;
  }

  load(): Loaded {
    const snapshot = emptySnapshot();
    let unarchived: [EventRun, Pack][] = [];
    let archived: EventCounts = {};
    const surveyed: Findings[] = [];
    let text = "";
    let snapshotRows = 0;
    const rows = this.#sql.exec("SELECT lap, continues, body FROM journal ORDER BY id").raw<[number, number, string]>();
    for (const [lap, continues, body] of rows) {
      // A condition in the query would read, and be billed for, all that is left of the last lap.
      if (lap < this.#lap) break;
      this.#lap = lap;
      this.#rows += 1;
      this.#weight += body.length + ROW_WEIGHT;
      text += body;
      if (continues === 1) continue;
      const { serials, writes = [], runs = [], containers = [], findings, mark, counts = {} }: Entry = JSON.parse(text);
      text = "";
      const unpacked = runs.map(([app, tenant, firstCursor, pack]) => {
        const run = { app, tenant, firstCursor, events: unpackEvents(pack) };
        unarchived.push([run, pack]);
        return run;
      });
      replay(snapshot, writes, unpacked, containers.flatMap(unpackContainers));
      snapshot.serials = serials ?? snapshot.serials;
      if (findings !== undefined) surveyed.push(findings);
      if (mark !== undefined) [unarchived, archived] = [[], counts];
      if (mark === "folded") [this.#snapshotWeight, snapshotRows] = [this.#weight, this.#rows];
    }
    this.#wasSlowToLoad = this.#rows - snapshotRows > MOST_ROWS_TO_LOAD;
    return {
      snapshot,
      runs: unarchived.map(([run, pack]) => ({ ...run, text: JSON.stringify(pack) })),
      counts: archived,
      surveyed,
    };
  }

  append(serials: Serials, changes: Changes, findings: Findings): PackedRun[] {
    const runs: PackedRun[] = [];
    for (const run of changes.runs.values()) {
      for (let start = 0; start < run.events.length; start += PACK_SIZE) {
        const events = run.events.slice(start, start + PACK_SIZE);
        runs.push({
          app: run.app,
          tenant: run.tenant,
          firstCursor: run.firstCursor + start,
          events,
          text: packEvents(events),
        });
      }
    }
    const runTexts = runs.map(
      ({ app, tenant, firstCursor, text }) => `[${app},${JSON.stringify(tenant)},${firstCursor},${text}]`,
    );
    const head = JSON.stringify({ serials, findings, writes: [...changes.writes.values()] }).slice(0, -1);
    const containers = changes.containers.size === 0 ? "" : packContainers([...changes.containers.values()]);
    this.#write(`${head},"runs":[${runTexts.join(",")}],"containers":[${containers}]}`);
    return runs;
  }

  /** A snapshot costs as much as the state is large, so it waits until the commits since the last have cost as much. */
  get isDueForFold(): boolean {
    return this.#wasSlowToLoad || this.#weight - this.#snapshotWeight > Math.max(MIN_FOLD_WEIGHT, this.#snapshotWeight);
  }

  markArchived(counts: EventCounts): void {
    this.#write(JSON.stringify({ mark: "archived", counts } satisfies Entry));
  }

  /** Every event must be in the archive first, and the survey saved. */
  fold(cluster: Cluster, counts: EventCounts): void {
    this.#sql.exec("DELETE FROM journal WHERE id > ?", this.#rows);
    this.#lap += 1;
    this.#rows = 0;
    this.#weight = 0;
    this.#wasSlowToLoad = false;
    for (const writes of slices(allWrites(cluster), RECORDS_PER_SNAPSHOT_ENTRY)) {
      this.#write(JSON.stringify({ writes } satisfies Entry));
    }
    for (const containers of slices(cluster.containers.values(), RECORDS_PER_SNAPSHOT_ENTRY)) {
      this.#write(`{"containers":[${packContainers(containers)}]}`);
    }
    this.#write(JSON.stringify({ serials: cluster.serials, mark: "folded", counts } satisfies Entry));
    this.#snapshotWeight = this.#weight;
  }

  #write(text: string): void {
    const parts = splitText(text);
    for (const [i, part] of parts.entries()) {
      const row = [++this.#rows, this.#lap, i + 1 < parts.length ? 1 : 0, part];
      this.#sql.exec("INSERT OR REPLACE INTO journal VALUES (?, ?, ?, ?)", ...row);
      this.#weight += part.length + ROW_WEIGHT;
    }
  }
}

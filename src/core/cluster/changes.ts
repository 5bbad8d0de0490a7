import type { App as AppView } from "../../protocol/schemas/apps.ts";
import type { Container, EventRecord, RecordKind, RecordKinds, Snapshot } from "./records.ts";

/** A record to store under its key, or with none, to forget. */
export type Write = readonly [kind: RecordKind, key: string | number, record: RecordKinds[RecordKind] | null];

/** Events of one application that follow one another. */
export interface EventRun {
  readonly app: number;
  readonly tenant: string;
  readonly firstCursor: number;
  readonly events: EventRecord[];
}

/** What the steps since the last commit changed. All of it is stored at once, before anything is announced. */
export class Changes {
  readonly writes = new Map<string, Write>();
  readonly runs = new Map<number, EventRun>();
  /** Containers whose latest form is in no event. */
  readonly containers = new Map<number, Container>();
  /** Launch bodies as JSON, which live outside the heap. `null` drops one that nothing needs any more. */
  readonly launches = new Map<number, string | null>();
  /** Applications that have left memory, as they ended. */
  readonly finishedApps: AppView[] = [];
  /** Applications whose attempt ended, so that its open polls must be refused. */
  readonly fenced = new Set<number>();
  #hasWrites = false;

  put<Kind extends RecordKind>(kind: Kind, key: string | number, record: RecordKinds[Kind] | null): void {
    this.putLater(kind, key, record);
    this.#hasWrites = true;
  }

  /** For a change that nothing announces. It is not worth a commit, and goes with the next one. */
  putLater<Kind extends RecordKind>(kind: Kind, key: string | number, record: RecordKinds[Kind] | null): void {
    this.writes.set(`${kind}/${key}`, [kind, key, record]);
  }

  get needsCommit(): boolean {
    return this.#hasWrites || this.runs.size > 0 || this.containers.size > 0 || this.launches.size > 0;
  }
}

/** Brings a snapshot forward by one commit. */
export function replay(
  snapshot: Snapshot,
  writes: Iterable<Write>,
  runs: Iterable<EventRun>,
  containers: Iterable<Container>,
): void {
  for (const [kind, key, record] of writes) {
    const table: Map<string | number, unknown> = snapshot.records[kind];
    if (record === null) table.delete(key);
    else table.set(key, record);
  }
  const keep = (container: Container | undefined): void => {
    if (container?.state === "finished") snapshot.containers.delete(container.id);
    else if (container !== undefined) snapshot.containers.set(container.id, container);
  };
  // An event stands in for its container's record and its application's cursor, so neither is stored twice.
  for (const { app, firstCursor, events } of runs) {
    const record = snapshot.records.app.get(app);
    if (record !== undefined) record.cursor = firstCursor + events.length - 1;
    for (const { container } of events) keep(container);
  }
  for (const container of containers) keep(container);
}

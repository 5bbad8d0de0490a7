/** Changes to containers' records, and who has yet to hear of them: the disk, the agent and the containers themselves. */
import type { Outcome } from "../../protocol/schemas/containers.ts";
import type { ContainerRecord } from "../driver.ts";
import { logAsJson } from "../log.ts";
import type { Journal, LiveRecord } from "./journal.ts";
import { writeStatus } from "./status-files.ts";

export class Records {
  readonly #journal: Journal;
  readonly #onDiskError: (error: unknown) => void;
  readonly #unpublished = new Set<string>();
  /** Containers whose status file is behind their record. */
  readonly #outdated = new Set<string>();
  #isSaved = true;

  constructor(journal: Journal, onDiskError: (error: unknown) => void) {
    this.#journal = journal;
    this.#onDiskError = onDiskError;
  }

  /** False while some outcome is only in memory, as when the disk is full. */
  get isSaved(): boolean {
    return this.#isSaved;
  }

  live(id: string): LiveRecord | undefined {
    return this.#journal.live(id);
  }

  isFinished(id: string): boolean {
    return this.#journal.records.get(id)?.state === "finished";
  }

  amend(id: string, fields: Partial<LiveRecord>): void {
    const record = this.live(id);
    if (record === undefined) return;
    this.#journal.put({ ...record, ...fields });
    this.#unpublished.add(id);
  }

  /** For a change that the container itself must learn of. */
  announce(id: string, fields: Partial<LiveRecord>): void {
    this.amend(id, fields);
    this.#outdated.add(id);
  }

  finish(id: string, outcome: Outcome): void {
    const { startedAt, ports, stop, update } = this.live(id) ?? {};
    const finishedAt = Math.max(Date.now(), startedAt ?? 0);
    this.#journal.put({ id, state: "finished", startedAt, ports, stop, update, finishedAt, outcome });
    this.#unpublished.add(id);
  }

  /** Those that have changed since the last call. */
  takeChanged(): ContainerRecord[] {
    const changed = [...this.#unpublished].flatMap((id) => this.#journal.records.get(id) ?? []);
    this.#unpublished.clear();
    return changed;
  }

  writeStatuses(): void {
    for (const id of this.#outdated) {
      const record = this.live(id);
      try {
        if (record?.state === "running") writeStatus(record);
        this.#outdated.delete(id);
      } catch {
        // A full disk must not hold up the change itself. Each sample tries again.
      }
    }
  }

  save(): void {
    try {
      this.#journal.write();
      this.#isSaved = true;
    } catch (error) {
      if (this.#isSaved) logAsJson({ event: "journal.failed", message: `Cannot write the journal: ${error}` });
      this.#isSaved = false;
      this.#onDiskError(error);
    }
  }
}

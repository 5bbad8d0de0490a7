/** The records on disk: a line with the format and all of them, then a line for each batch of changes. */
import { appendFileSync, closeSync, fdatasyncSync, openSync, readFileSync, readSync } from "node:fs";
import { checkFormat, FORMAT, ifPresent, replaceFile } from "../data-directory.ts";
import type { Allotment, ContainerRecord, Lending, User } from "../driver.ts";
import { parseLine } from "./messages.ts";
import type { ProcessIdentity } from "./process-table.ts";

const COMPACT_AFTER_BYTES = 4 * 1024 * 1024;

/** Of a container that has not finished. */
export interface LiveRecord extends ContainerRecord {
  readonly state: "accepted" | "running";
  /** In force, which is never the size of an update that was denied. */
  readonly allotment: Allotment;
  /** Added to the instants of `eviction`, it gives them by this machine's clock. */
  readonly clockLeadMs?: number;
  /** The end of `lease`, by this machine's clock. */
  readonly leaseEndsAt?: number;
  /** These four are how a later keeper would find the container's processes. */
  readonly dir: string;
  readonly user?: User;
  readonly leader?: ProcessIdentity;
  /** The directory of its cgroup, under the `cgroup` driver. */
  readonly group?: string;
}

type StoredRecord = LiveRecord | (ContainerRecord & { readonly state: "finished" });

interface Line {
  format?: number;
  generation: number;
  /** Only in the first line. */
  lending?: Lending;
  put: StoredRecord[];
  forget?: string[];
}

/** Throws if another version wrote it. The format comes first, so this reads only a few bytes. */
export function checkJournalFormat(path: string): void {
  const file = ifPresent(() => openSync(path, "r"));
  if (file === undefined) return;
  const head = Buffer.alloc(32);
  try {
    readSync(file, head);
  } finally {
    closeSync(file);
  }
  const format = /^\{"format":(\d+)/.exec(head.toString())?.[1];
  if (format !== undefined) checkFormat(Number(format), path);
}

/** Throws unless this version can read it. A line that its writer did not live to finish is `undefined`. */
function readJournal(path: string): (Line | undefined)[] {
  const text = ifPresent(() => readFileSync(path, "utf8"));
  if (text === undefined) return [];
  const lines = text.split("\n").map((line) => parseLine<Line>(line));
  if (!lines[0]) throw new Error(`${path} is damaged. Move it away; its containers will count as lost.`);
  checkFormat(lines[0].format, path);
  return lines;
}

export class Journal {
  readonly #path: string;
  readonly #records = new Map<string, StoredRecord>();
  readonly #unwritten = new Set<string>();
  #generation = 0;
  #writtenGeneration = 0;
  #lending: Lending | undefined;
  /** Absent when the file must be written anew: at first, when it has grown, and after a write that failed. */
  #file: number | undefined;
  #appendedBytes = 0;

  constructor(path: string) {
    this.#path = path;
    const lines = readJournal(path);
    this.#lending = lines[0]?.lending;
    for (const line of lines) {
      if (line === undefined) break;
      this.#generation = line.generation;
      for (const record of line.put) this.#records.set(record.id, record);
      for (const id of line.forget ?? []) this.#records.delete(id);
    }
  }

  get records(): ReadonlyMap<string, StoredRecord> {
    return this.#records;
  }

  get generation(): number {
    return this.#generation;
  }

  set generation(generation: number) {
    this.#generation = generation;
  }

  get lending(): Lending | undefined {
    return this.#lending;
  }

  /** It changes so seldom that the file is simply written anew. */
  set lending(lending: Lending) {
    this.#lending = lending;
    this.#close();
  }

  live(id: string): LiveRecord | undefined {
    const record = this.#records.get(id);
    return record?.state === "finished" ? undefined : record;
  }

  put(record: StoredRecord): void {
    this.#records.set(record.id, record);
    this.#unwritten.add(record.id);
  }

  forget(id: string): void {
    this.#records.delete(id);
    this.#unwritten.add(id);
  }

  /** Writes what changed, so that it survives this process. If that throws, the next call tries all of it again. */
  write(): void {
    try {
      if (this.#file === undefined) this.#rewrite();
      else if (this.#unwritten.size > 0 || this.#generation !== this.#writtenGeneration) this.#append(this.#file);
    } catch (error) {
      this.#close();
      throw error;
    }
    this.#unwritten.clear();
    this.#writtenGeneration = this.#generation;
  }

  /** Also survives a power cut. */
  commit(): void {
    if (this.#appendedBytes > COMPACT_AFTER_BYTES) this.#close();
    this.write();
    if (this.#file !== undefined) fdatasyncSync(this.#file);
  }

  #append(file: number): void {
    const ids = [...this.#unwritten];
    const put = ids.flatMap((id) => this.#records.get(id) ?? []);
    const line: Line = { generation: this.#generation, put, forget: ids.filter((id) => !this.#records.has(id)) };
    const text = `${JSON.stringify(line)}\n`;
    appendFileSync(file, text);
    this.#appendedBytes += text.length;
  }

  #rewrite(): void {
    const line: Line = {
      format: FORMAT,
      generation: this.#generation,
      lending: this.#lending,
      put: [...this.#records.values()],
    };
    replaceFile(this.#path, `${JSON.stringify(line)}\n`);
    this.#file = openSync(this.#path, "a");
    this.#appendedBytes = 0;
  }

  #close(): void {
    if (this.#file !== undefined) closeSync(this.#file);
    this.#file = undefined;
  }
}

/** Containers' logs. They outlive their containers, within bounds. */
import { existsSync, readdirSync, rmSync, statSync, writeFileSync } from "node:fs";
import { join, parse } from "node:path";
import { setImmediate } from "node:timers/promises";
import type { LogStream } from "../../protocol/schemas/containers.ts";
import { fileNameOf } from "../data-directory.ts";
import type { Log } from "../log.ts";
import { type Excerpt, logPath, readRing, STREAMS } from "./ring.ts";

interface Retention {
  ageMs: number;
  bytes: number;
  containers: number;
}

const RETENTION: Retention = { ageMs: 7 * 24 * 3_600_000, bytes: 1024 ** 3, containers: 100_000 };

/** Large logs and small ones are shelved apart, so that a few floods cannot push out everyone else's. */
const LARGE_BYTES = 1024 * 1024;

interface Kept {
  name: string;
  bytes: number;
  sinceAt: number;
}

interface Shelf {
  /** Oldest first. */
  kept: Kept[];
  bytes: number;
}

export class LogStore {
  readonly #dir: string;
  readonly #log: Log;
  readonly #retention: Retention;
  /** Of forgotten containers. */
  readonly #small: Shelf = { kept: [], bytes: 0 };
  readonly #large: Shelf = { kept: [], bytes: 0 };
  #clearings = 0;

  constructor(dir: string, log: Log, retention = RETENTION) {
    this.#dir = dir;
    this.#log = log;
    this.#retention = retention;
  }

  /** Takes stock of what earlier agents kept. There may be much, so it lets other work in as it goes. */
  async load(heldIds: Iterable<string>): Promise<void> {
    const clearings = this.#clearings;
    const names = new Set(readdirSync(this.#dir).map((file) => parse(file).name));
    for (const id of heldIds) names.delete(fileNameOf(id));
    const found: Kept[] = [];
    for (const name of names) {
      if (found.push(this.#measure(name)) % 200 === 0) await setImmediate();
    }
    if (clearings !== this.#clearings) return;
    for (const kept of found) this.#shelve(kept);
    for (const { kept } of [this.#small, this.#large]) kept.sort((a, b) => a.sinceAt - b.sinceAt);
    this.prune();
  }

  /** Nothing if the file cannot be read. */
  read(id: string, stream: LogStream, from: number | "tail", mostBytes: number): Excerpt | undefined {
    return this.#attempt(() => readRing(logPath(this.#dir, id, stream), from, mostBytes));
  }

  has(id: string): boolean {
    return this.#pathsOf(fileNameOf(id)).some((path) => existsSync(path));
  }

  /** Starts the clock on the logs of containers that have been forgotten. */
  retire(ids: string[]): void {
    for (const id of ids) {
      this.#attempt(() => {
        const kept = { ...this.#measure(fileNameOf(id)), sinceAt: Date.now() };
        // An empty file tells a container that printed nothing from one whose logs are gone.
        if (kept.bytes === 0) writeFileSync(logPath(this.#dir, id, "stdout"), "", { mode: 0o600 });
        this.#shelve(kept);
      });
    }
    if (this.#small.bytes + this.#large.bytes > this.#retention.bytes) this.prune();
  }

  /** Each shelf has what room the other leaves, and at least half. */
  prune(now = Date.now()): void {
    this.#trim(this.#large, this.#small, now);
    this.#trim(this.#small, this.#large, now);
  }

  /** Another enrolment may use the same ids for other containers. */
  clear(): void {
    for (const file of readdirSync(this.#dir)) rmSync(join(this.#dir, file), { force: true });
    for (const shelf of [this.#small, this.#large]) Object.assign(shelf, { kept: [], bytes: 0 });
    this.#clearings += 1;
  }

  #shelve(kept: Kept): void {
    const shelf = kept.bytes < LARGE_BYTES ? this.#small : this.#large;
    shelf.kept.push(kept);
    shelf.bytes += kept.bytes;
  }

  #trim(shelf: Shelf, other: Shelf, now: number): void {
    const { ageMs, bytes, containers } = this.#retention;
    const mostBytes = Math.max(bytes - other.bytes, bytes / 2);
    const mostKept = Math.max(containers - other.kept.length, containers / 2);
    let dropped = 0;
    for (const oldest of shelf.kept) {
      if (shelf.bytes <= mostBytes && shelf.kept.length - dropped <= mostKept && now - oldest.sinceAt <= ageMs) break;
      for (const path of this.#pathsOf(oldest.name)) this.#attempt(() => rmSync(path, { force: true }));
      shelf.bytes -= oldest.bytes;
      dropped += 1;
    }
    shelf.kept.splice(0, dropped);
  }

  /** Trouble with logs, such as a full disk, must not keep outcomes from being reported. */
  #attempt<T>(operation: () => T): T | undefined {
    try {
      return operation();
    } catch (error) {
      this.#log({ event: "logs.failed", message: `Cannot use a log: ${(error as Error).message}` });
      return undefined;
    }
  }

  #pathsOf(name: string): string[] {
    return STREAMS.map((stream) => join(this.#dir, `${name}.${stream}`));
  }

  #measure(name: string): Kept {
    const files = this.#pathsOf(name).flatMap((path) => statSync(path, { throwIfNoEntry: false }) ?? []);
    const bytes = files.reduce((sum, { size }) => sum + size, 0);
    return { name, bytes, sinceAt: Math.max(0, ...files.map(({ mtimeMs }) => mtimeMs)) };
  }
}

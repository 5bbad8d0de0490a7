/**
 * Whether the machine can start work. One that cannot would fail each launch at once, and so be offered the next, until
 * it had used up every job's retries. It says so instead, and launches that were on their way go elsewhere.
 */
import { readFileSync, rmSync, statfsSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { codeOf, ifPresent } from "../data-directory.ts";
import { MiB } from "./enclosure.ts";

/** Enough for the largest launch, with a block for each of its files. */
const LEAST_FREE = { bytes: 16 * MiB, files: 2000 };
/** Only another launch can show that some shortages are over, and that should not be tried in a tight loop. */
const LEAST_FAULT_MS = 2000;
const OWN_FILES = 64;
/** A pipe and a log for each stream. */
const FILES_PER_CONTAINER = 4;

const DISK_CODES = ["ENOSPC", "EDQUOT", "EFBIG", "EROFS", "EIO"];
const SHORTAGE_CODES = ["EAGAIN", "ENOMEM", "EMFILE", "ENFILE"];

export function isShortage(error: unknown): boolean {
  return SHORTAGE_CODES.includes(codeOf(error) ?? "");
}

export function isDiskError(error: unknown): boolean {
  return DISK_CODES.includes(codeOf(error) ?? "");
}

/** With no open file to spare the keeper could not even look at its containers, so it stops short of its limit. */
export function mostContainers(): number {
  const limit = ifPresent(() => readFileSync("/proc/self/limits", "utf8"))?.match(/^Max open files +(\d+)/m)?.[1];
  return Math.floor((Number(limit ?? Number.POSITIVE_INFINITY) - OWN_FILES) / FILES_PER_CONTAINER);
}

export class Fitness {
  readonly #folders: () => string[];
  #fault: string | undefined;
  #untilMs = 0;

  /** `folders` are those that a launch writes to. */
  constructor(folders: () => string[]) {
    this.#folders = folders;
  }

  get fault(): string | undefined {
    return this.#fault;
  }

  /** Of an error that was the machine's doing. Gives the fault. */
  onError(error: unknown): string {
    const trouble = isShortage(error) ? "is out of processes, memory or open files" : "cannot write to its disk";
    this.#fault = `the machine ${trouble} (${codeOf(error)})`;
    this.#untilMs = performance.now() + LEAST_FAULT_MS;
    return this.#fault;
  }

  check(): void {
    if (performance.now() < this.#untilMs) return;
    try {
      const folders = this.#folders();
      const isFull = folders.some(lacksRoom);
      // A quota or a read-only disk shows only to a write.
      if (!isFull && this.#fault !== undefined) folders.forEach(tryWriting);
      this.#fault = isFull ? "the machine's disk is full" : undefined;
    } catch (error) {
      this.onError(error);
    }
  }
}

/** A file system that has no such bound gives its total as 0. */
function lacksRoom(folder: string): boolean {
  const { blocks, bavail, bsize, files, ffree } = statfsSync(folder);
  return (blocks > 0 && bavail * bsize < LEAST_FREE.bytes) || (files > 0 && ffree < LEAST_FREE.files);
}

function tryWriting(folder: string): void {
  const path = join(folder, ".probe");
  try {
    writeFileSync(path, "\n", { mode: 0o600 });
  } finally {
    rmSync(path, { force: true });
  }
}

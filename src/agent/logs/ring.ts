/**
 * One output stream on disk: the count of bytes ever written, then a ring that holds the newest of them. The keeper
 * writes while the agent reads, with no lock between them.
 */
import { closeSync, openSync, readSync, writeSync } from "node:fs";
import { join } from "node:path";
import type { LogStream } from "../../protocol/schemas/containers.ts";
import { fileNameOf, ifPresent } from "../data-directory.ts";

export const STREAMS: readonly LogStream[] = ["stdout", "stderr"];
export const KEPT_BYTES = 16 * 1024 * 1024;

const HEADER_BYTES = 8;
/** The ring is one write longer than what is kept, so a write in progress never touches what may be read. */
const WRITE_BYTES = 64 * 1024;
const RING_BYTES = KEPT_BYTES + WRITE_BYTES;

export function logPath(logsDir: string, id: string, stream: LogStream): string {
  return join(logsDir, `${fileNameOf(id)}.${stream}`);
}

export class RingWriter {
  readonly #path: string;
  #file: number | undefined;
  #size = 0;
  #lostBytes = 0;

  constructor(path: string) {
    this.#path = path;
  }

  /** Bytes written so far. */
  get size(): number {
    return this.#size;
  }

  /** A full disk costs output, but must not block or end the work. The gap is marked once there is room again. */
  write(data: Buffer): void {
    let endSize: number | undefined;
    try {
      if (this.#lostBytes > 0) this.#put(Buffer.from(`\n[heddle: ${this.#lostBytes} bytes lost to a full disk]\n`));
      this.#lostBytes = 0;
      endSize = this.#size + data.length;
      this.#put(data);
    } catch {
      this.#lostBytes += endSize === undefined ? data.length : endSize - this.#size;
    }
  }

  close(): void {
    if (this.#lostBytes > 0) this.write(Buffer.alloc(0));
    if (this.#file !== undefined) closeSync(this.#file);
    this.#file = undefined;
  }

  /** The file is made by the first write, so a silent stream costs nothing. */
  #put(data: Buffer): void {
    this.#file ??= openSync(this.#path, "w", 0o600);
    const header = Buffer.alloc(HEADER_BYTES);
    for (let done = 0; done < data.length; ) {
      const at = this.#size % RING_BYTES;
      const length = Math.min(data.length - done, WRITE_BYTES, RING_BYTES - at);
      const written = writeSync(this.#file, data, done, length, HEADER_BYTES + at);
      done += written;
      this.#size += written;
      header.writeBigUInt64LE(BigInt(this.#size));
      writeSync(this.#file, header, 0, HEADER_BYTES, 0);
    }
  }
}

export interface Excerpt {
  /** Of the first byte of `data`. */
  offset: number;
  data: Buffer;
  /** Bytes written so far. */
  size: number;
}

/** Up to `mostBytes` from `from`, or from the oldest byte kept if that is later. */
export function readRing(path: string, from: number | "tail", mostBytes: number): Excerpt {
  const file = ifPresent(() => openSync(path, "r"));
  if (file === undefined) return { offset: from === "tail" ? 0 : from, data: Buffer.alloc(0), size: 0 };
  try {
    const sizeBefore = sizeOf(file);
    const start = Math.max(from === "tail" ? sizeBefore - mostBytes : from, sizeBefore - KEPT_BYTES, 0);
    const data = Buffer.alloc(Math.max(0, Math.min(mostBytes, sizeBefore - start)));
    const at = start % RING_BYTES;
    const beforeWrap = Math.min(data.length, RING_BYTES - at);
    readSync(file, data, 0, beforeWrap, HEADER_BYTES + at);
    readSync(file, data, beforeWrap, data.length - beforeWrap, HEADER_BYTES);
    // The writer may have come round meanwhile.
    const size = sizeOf(file);
    const offset = Math.max(start, size - KEPT_BYTES);
    return { offset, data: data.subarray(offset - start), size };
  } finally {
    closeSync(file);
  }
}

function sizeOf(file: number): number {
  const header = Buffer.alloc(HEADER_BYTES);
  readSync(file, header, 0, HEADER_BYTES, 0);
  return Number(header.readBigUInt64LE());
}

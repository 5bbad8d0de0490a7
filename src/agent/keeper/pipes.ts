/**
 * Real pipes for containers' output. What Node calls a pipe is a socket, and Linux cannot open a socket by name, so
 * with one `echo oops > /dev/stderr` would fail. Node cannot call pipe(2) either, so these are named pipes, made in
 * batches and used again.
 */
import { spawnSync } from "node:child_process";
import { chownSync, closeSync, constants, mkdirSync, openSync, rmSync } from "node:fs";
import { Socket } from "node:net";
import { join } from "node:path";
import type { User } from "../driver.ts";

const BATCH = 32;

export interface Pipe {
  reader: Socket;
  /** To be given to the process, and then closed. */
  writer: number;
}

export class Pipes {
  readonly #dir: string;
  /** By uid: a pipe never passes from one tenant to another. */
  readonly #spare = new Map<number | undefined, string[]>();
  #made = 0;

  constructor(dir: string) {
    this.#dir = dir;
    rmSync(dir, { recursive: true, force: true });
    mkdirSync(dir);
  }

  open(user: User | undefined): Pipe {
    const spare = this.#spare.get(user?.uid) ?? [];
    this.#spare.set(user?.uid, spare);
    const path = spare.pop() ?? this.#refill(spare, user);
    const fd = openSync(path, constants.O_RDONLY | constants.O_NONBLOCK);
    let writer: number;
    try {
      writer = openSync(path, constants.O_WRONLY);
    } catch (error) {
      closeSync(fd);
      throw error;
    }
    // Otherwise a paused reader would go on taking in small writes one by one. Node's types lack the option.
    const options = { fd, readable: true, writable: false, highWaterMark: 1 };
    const reader = new Socket(options);
    reader.on("close", () => {
      // Without an end, something still holds it open and would write into the next container's log.
      if (reader.readableEnded) spare.push(path);
      else rmSync(path, { force: true });
    });
    return { reader, writer };
  }

  /** Gives one of the new pipes, and leaves the others in `spare`. */
  #refill(spare: string[], user: User | undefined): string {
    const nextPath = (): string => join(this.#dir, String(this.#made++));
    const first = nextPath();
    const others = Array.from({ length: BATCH - 1 }, nextPath);
    const { error, status } = spawnSync("mkfifo", ["-m", "600", first, ...others]);
    // It tells of a full or read-only disk only in words.
    if (status !== 0) throw error ?? Object.assign(new Error("mkfifo failed"), { code: "EIO" });
    if (user !== undefined) for (const path of [first, ...others]) chownSync(path, user.uid, user.gid);
    spare.push(...others);
    return first;
  }
}

/** Makes a container's directory and pipes, starts its first process, and copies its output to its logs. */
import type { ChildProcess } from "node:child_process";
import { closeSync } from "node:fs";
import { join } from "node:path";
import type { Readable } from "node:stream";
import { codeOf, type Layout } from "../data-directory.ts";
import type { Start } from "../driver.ts";
import { logPath, RingWriter, STREAMS } from "../logs/ring.ts";
import type { Directories } from "./directories.ts";
import type { StoredRecord } from "./journal.ts";
import { type Pipe, Pipes } from "./pipes.ts";
import { MARKER } from "./process-table.ts";
import { explain, LaunchFailure, type Program, spawnProgram } from "./spawn.ts";
import { statusFileOf, writeStatus } from "./status-files.ts";

export interface Pending {
  id: string;
  dir: string;
  env: Record<string, string>;
  start: Start;
}

export interface Launched {
  child: ChildProcess;
  output: Readable[];
}

export class Launcher {
  readonly #logsDir: string;
  readonly #directories: Directories;
  /** On macOS, Node's own pipes do. */
  readonly #pipes: Pipes | undefined;
  readonly #onOutput: (id: string) => void;

  constructor(layout: Layout, directories: Directories, onOutput: (id: string) => void) {
    this.#logsDir = layout.logs;
    this.#directories = directories;
    this.#pipes = process.platform === "linux" ? new Pipes(join(layout.keeper, "pipes")) : undefined;
    this.#onOutput = onOutput;
  }

  /** If no process could be started, gives nothing, and calls `onFailure` now or soon. */
  launch(pending: Pending, record: StoredRecord, onFailure: (message: string) => void): Launched | undefined {
    const program = programOf(pending);
    const fail = (error: unknown): void => onFailure(explain(program, error));
    const pipes: Pipe[] = [];
    try {
      this.#prepare(pending, record, pipes);
      const child = spawnProgram(
        program,
        STREAMS.map((_, index) => pipes[index]?.writer ?? "pipe"),
      );
      if (child.pid !== undefined) {
        const output = STREAMS.map((stream, index) =>
          this.#record(
            pending.id,
            logPath(this.#logsDir, pending.id, stream),
            pipes[index]?.reader ?? (child[stream] as Readable),
          ),
        );
        return { child, output };
      }
      child.on("error", fail);
    } catch (error) {
      fail(error);
    } finally {
      for (const { writer } of pipes) closeSync(writer);
    }
    for (const { reader } of pipes) reader.resume();
    return undefined;
  }

  #prepare({ dir, start }: Pending, record: StoredRecord, pipes: Pipe[]): void {
    try {
      this.#directories.make(dir, start);
      writeStatus(record);
      if (this.#pipes !== undefined) for (const _ of STREAMS) pipes.push(this.#pipes.open(start.user));
    } catch (error) {
      throw new LaunchFailure(`cannot set up the container's directory and files (${codeOf(error) ?? "error"})`);
    }
  }

  #record(id: string, path: string, source: Readable): Readable {
    const log = new RingWriter(path);
    source.on("data", (data: Buffer) => {
      try {
        log.write(data);
      } catch {
        // A full disk costs this output, but must not block or end the work.
      }
      this.#onOutput(id);
    });
    return source.on("error", () => undefined).on("close", () => log.close());
  }
}

function programOf({ dir, env, start: { launch, user } }: Pending): Program {
  return {
    command: launch.command,
    env: { HOME: dir, TMPDIR: dir, ...launch.env, ...env, [MARKER]: dir, HEDDLE_STATUS_FILE: statusFileOf(dir) },
    dir,
    cwd: launch.cwd,
    user,
  };
}

/** Makes a container's directory and pipes, starts its first process in its enclosure, and copies its output to its logs. */
import type { ChildProcess } from "node:child_process";
import { closeSync } from "node:fs";
import { join } from "node:path";
import type { Readable } from "node:stream";
import type { LogStream } from "../../protocol/schemas/containers.ts";
import { codeOf, type Layout } from "../data-directory.ts";
import type { Start } from "../driver.ts";
import { logPath, RingWriter, STREAMS } from "../logs/ring.ts";
import type { Directories } from "./directories.ts";
import type { Enclosure } from "./enclosure.ts";
import type { Enclosures } from "./enclosures.ts";
import { isDiskError, isShortage } from "./fitness.ts";
import type { LiveRecord } from "./journal.ts";
import { type Pipe, Pipes } from "./pipes.ts";
import { MARKER } from "./process-table.ts";
import { explain, LaunchFailure, type Program, spawnProgram, withPreferredCwd } from "./spawn.ts";
import { statusFileOf, writeStatus } from "./status-files.ts";
import { Valve } from "./valve.ts";

export interface Pending {
  env: Record<string, string>;
  start: Start;
}

/** What is wrong with the launch, or an error that any launch would have met. */
export type Failure = { message: string } | { ofMachine: unknown };

export interface Launched {
  child: ChildProcess;
  pid: number;
  enclosure: Enclosure;
  /** In the order of `STREAMS`. */
  output: Valve[];
}

export class Launcher {
  readonly #logsDir: string;
  readonly #directories: Directories;
  readonly #enclosures: Enclosures;
  /** On macOS, Node's own pipes do. */
  readonly #pipes: Pipes | undefined;
  readonly #onOutput: (id: string) => void;

  constructor(layout: Layout, directories: Directories, enclosures: Enclosures, onOutput: (id: string) => void) {
    this.#logsDir = layout.logs;
    this.#directories = directories;
    this.#enclosures = enclosures;
    this.#pipes = process.platform === "linux" ? new Pipes(join(layout.keeper, "pipes")) : undefined;
    this.#onOutput = onOutput;
  }

  /** If no process could be started, gives nothing, and calls `onFailure` now or soon. */
  launch(pending: Pending, record: LiveRecord, onFailure: (failure: Failure) => void): Launched | undefined {
    let program = programOf(pending, record);
    const fail = (error: unknown): void => onFailure(failureOf(program, error));
    const pipes: Pipe[] = [];
    try {
      this.#prepare(pending, record, pipes);
      program = withPreferredCwd(program, pending.start.launch.preferCwd);
      const writers = STREAMS.map((_, index) => pipes[index]?.writer ?? "pipe");
      const { child, release } = spawnProgram(program, writers, record.group !== undefined);
      const { pid } = child;
      if (pid !== undefined) {
        const enclosure = this.#enclose(child, pid, record, pending.start);
        release();
        const sources = STREAMS.map(
          (stream, index) => [stream, pipes[index]?.reader ?? (child[stream] as Readable)] as const,
        );
        return {
          child,
          pid,
          enclosure,
          output: sources.map(([stream, source]) => this.#record(record.id, stream, source)),
        };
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

  #prepare({ start }: Pending, record: LiveRecord, pipes: Pipe[]): void {
    try {
      this.#directories.make(record.dir, start);
      writeStatus(record);
      if (this.#pipes !== undefined) for (const _ of STREAMS) pipes.push(this.#pipes.open(start.user));
    } catch (error) {
      throw new LaunchFailure(`cannot set up the container's directory and files (${codeOf(error) ?? "error"})`, {
        cause: error,
      });
    }
  }

  #enclose(child: ChildProcess, pid: number, record: LiveRecord, { maxProcesses }: Start): Enclosure {
    try {
      return this.#enclosures.around(pid, record, maxProcesses);
    } catch (error) {
      child.kill("SIGKILL");
      throw error;
    }
  }

  #record(id: string, stream: LogStream, source: Readable): Valve {
    const log = new RingWriter(logPath(this.#logsDir, id, stream));
    const valve = new Valve(source);
    source.on("data", (data: Buffer) => {
      log.write(data);
      valve.onWritten(log.size);
      this.#onOutput(id);
    });
    source.on("error", () => undefined).on("close", () => log.close());
    return valve;
  }
}

/** A disk error counts only on the agent's own disk: the program may be on any. */
function failureOf(program: Program, error: unknown): Failure {
  const { cause = error } = error as Error;
  const isMachines = isShortage(cause) || (error instanceof LaunchFailure && isDiskError(cause));
  return isMachines ? { ofMachine: cause } : { message: explain(program, error) };
}

function programOf({ env, start: { launch } }: Pending, { dir, user, allotment: { resources } }: LiveRecord): Program {
  return {
    command: launch.command,
    env: {
      HOME: dir,
      TMPDIR: dir,
      ...launch.env,
      ...env,
      HEDDLE_CPU_MILLIS: String(resources.cpuMillis),
      HEDDLE_MEMORY_MIB: String(resources.memoryMiB),
      [MARKER]: dir,
      HEDDLE_STATUS_FILE: statusFileOf(dir),
    },
    dir,
    cwd: launch.cwd,
    user,
  };
}

/** Starts a container's first process, or says in plain words why it cannot be started. */
import { type ChildProcess, spawn } from "node:child_process";
import { closeSync, constants, openSync, readSync, statSync } from "node:fs";
import { resolve } from "node:path";
import type { Writable } from "node:stream";
import { codeOf } from "../data-directory.ts";
import type { User } from "../driver.ts";
import { asUser } from "./as-user.ts";
import { standInFor } from "./held-start.ts";

/** As much of a script as the kernel reads for its `#!` line. */
const INTERPRETER_LINE_BYTES = 256;
const IS_CLOSED = "is closed to the user that runs this tenant's work";

export interface Program {
  command: string[];
  env: Record<string, string>;
  dir: string;
  /** Relative to `dir`. */
  cwd: string | undefined;
  user: User | undefined;
}

/** Its message is fit to be an outcome's. */
export class LaunchFailure extends Error {}

export interface Spawned {
  /** It leads a new session. If it has no `pid`, an `error` event follows, for `explain`. */
  child: ChildProcess;
  /** Lets the program begin, if it is being held. */
  release(): void;
}

/** With `mustHold`, nothing of the program runs before `release`. */
export function spawnProgram(program: Program, output: (number | "pipe")[], mustHold: boolean): Spawned {
  const { command, env, user } = program;
  enter(program);
  try {
    const standIn = mustHold || user?.groups.length ? standInFor(runnablePath(program), command, env, user) : undefined;
    const first = standIn ?? program;
    const [file = "", ...args] = first.command;
    const child = spawn(file, args, {
      env: first.env,
      uid: first.user?.uid,
      gid: first.user?.gid,
      detached: true,
      stdio: standIn === undefined ? ["ignore", ...output] : ["ignore", ...output, "pipe"],
    });
    const gate = (child.stdio?.[3] as Writable | undefined)?.on("error", () => undefined);
    return { child, release: () => gate?.end(standIn?.release) };
  } finally {
    // Staying would keep the disk that the directory is on in use.
    process.chdir("/");
  }
}

/** Only entering a folder proves that the user can. */
export function withPreferredCwd(program: Program, preferred: string | undefined): Program {
  if (program.cwd !== undefined || preferred === undefined) return program;
  const moved = { ...program, cwd: preferred };
  try {
    enter(moved);
    return moved;
  } catch {
    return program;
  } finally {
    process.chdir("/");
  }
}

/** A stand-in could tell of a failed exec only by an exit code, so the usual causes are looked for beforehand. */
function runnablePath(program: Program): string {
  const found = locate(program);
  if (!found?.isExecutable) throw new LaunchFailure(explain(program, { code: "EACCES" }));
  if (asUser(program.user, () => lacksInterpreter(found.path)))
    throw new LaunchFailure(explain(program, { code: "ENOENT" }));
  return found.path;
}

function lacksInterpreter(path: string): boolean {
  const head = Buffer.alloc(INTERPRETER_LINE_BYTES);
  let file: number | undefined;
  try {
    file = openSync(path, constants.O_RDONLY | constants.O_NONBLOCK);
    const interpreter = /^#![ \t]*([^ \t\n]+)/.exec(head.toString("utf8", 0, readSync(file, head)))?.[1];
    if (interpreter !== undefined) statSync(interpreter);
    return false;
  } catch (error) {
    // A program may be executable and yet closed to reading.
    return codeOf(error) === "ENOENT";
  } finally {
    if (file !== undefined) closeSync(file);
  }
}

export function explain(program: Program, error: unknown): string {
  if (error instanceof LaunchFailure) return error.message;
  const name = quoted(program.command[0] ?? "");
  const code = codeOf(error);
  if (code === "E2BIG") return `the arguments and environment are too long for this machine: ${name}`;
  if (code !== "ENOENT" && code !== "EACCES" && code !== "ENOTDIR") return `cannot start ${name} (${code ?? "error"})`;
  const found = locate(program);
  if (found === undefined) return `command not found: ${name}`;
  if (found.isClosed) return `command is in a folder that ${IS_CLOSED}: ${name}`;
  if (code === "EACCES" || !found.isExecutable) return `not executable: ${name}`;
  return `interpreter not found for ${name}; check its #! line, and that it has Unix line ends`;
}

/**
 * The child takes its working directory from this process. Given to `spawn`, it would be entered as root, and a tenant
 * could start inside a folder that it has no right to reach.
 */
function enter({ dir, cwd, user }: Program): void {
  try {
    if (cwd === undefined) process.chdir(dir);
    else asUser(user, () => process.chdir(resolve(dir, cwd)));
  } catch (error) {
    const fault = codeOf(error) === "EACCES" ? IS_CLOSED : "not found";
    throw new LaunchFailure(`working directory ${fault}: ${quoted(cwd ?? dir)}`);
  }
}

/** The file that the command names, as the container's user sees it. */
function locate({
  command: [name = ""],
  env,
  dir,
  cwd,
  user,
}: Program): { path: string; isExecutable: boolean; isClosed?: boolean } | undefined {
  const isPath = name.includes("/");
  const folders = isPath ? [""] : (env.PATH ?? "").split(":");
  const files = asUser(user, () =>
    folders.flatMap((folder) => {
      const path = resolve(dir, cwd ?? "", folder, name);
      try {
        const stats = statSync(path);
        return { path, isExecutable: stats.isFile() && (stats.mode & 0o111) !== 0 };
      } catch (error) {
        // A closed folder on the PATH is common, and is no sign that the command is in it.
        return isPath && codeOf(error) === "EACCES" ? { path, isExecutable: false, isClosed: true } : [];
      }
    }),
  );
  return files.find(({ isExecutable }) => isExecutable) ?? files[0];
}

/** Short, and with nothing in it that a terminal would act on. */
function quoted(text: string): string {
  const escaped = text.replace(/\p{Cc}/gu, (control) => `\\x${control.charCodeAt(0).toString(16).padStart(2, "0")}`);
  return escaped.length > 200 ? `${escaped.slice(0, 200)}…` : escaped;
}

/** Starts a container's first process, or says in plain words why it cannot be started. */
import { type ChildProcess, spawn } from "node:child_process";
import { statSync } from "node:fs";
import { resolve } from "node:path";
import type { Writable } from "node:stream";
import { codeOf } from "../data-directory.ts";
import type { User } from "../driver.ts";
import { asUser } from "./as-user.ts";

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

/**
 * Node's `spawn` drops all groups but one, so an account that has more is entered by this script. It runs as root at
 * first, and so gets the tenant's environment on a pipe rather than as its own.
 */
const ENTER_ACCOUNT = `
  const fs = require("node:fs");
  const { user, path, command, env } = JSON.parse(fs.readFileSync(3));
  fs.closeSync(3);
  process.setgroups([user.gid, ...user.groups]);
  process.setgid(user.gid);
  process.setuid(user.uid);
  // Node ignores these. A handler is reset by exec, where being ignored is passed on.
  for (const name of ["SIGPIPE", "SIGXFSZ"]) process.on(name, () => {});
  process.execve(path, command, env);
`;

/** The child leads a new session. If it has no `pid`, an `error` event follows, for `explain`. */
export function spawnProgram(program: Program, output: (number | "pipe")[]): ChildProcess {
  const { command, env, user } = program;
  enter(program);
  try {
    if (user === undefined || user.groups.length === 0) {
      const [file = "", ...args] = command;
      return spawn(file, args, { env, uid: user?.uid, gid: user?.gid, detached: true, stdio: ["ignore", ...output] });
    }
    const found = locate(program);
    if (!found?.isExecutable) throw new LaunchFailure(explain(program, { code: "EACCES" }));
    const child = spawn(process.execPath, ["--no-warnings", "--input-type=commonjs", "--eval", ENTER_ACCOUNT], {
      env: {},
      detached: true,
      stdio: ["ignore", ...output, "pipe"],
    });
    const orders = child.stdio?.[3] as Writable | undefined;
    orders?.on("error", () => undefined).end(JSON.stringify({ user, path: found.path, command, env }));
    return child;
  } finally {
    // Staying would keep the disk that the directory is on in use.
    process.chdir("/");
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
    const fault = codeOf(error) === "EACCES" ? "is closed to the user that runs this tenant's work" : "not found";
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
}: Program): { path: string; isExecutable: boolean } | undefined {
  const folders = name.includes("/") ? [""] : (env.PATH ?? "").split(":");
  const files = asUser(user, () =>
    folders.flatMap((folder) => {
      const path = resolve(dir, cwd ?? "", folder, name);
      try {
        const stats = statSync(path);
        return { path, isExecutable: stats.isFile() && (stats.mode & 0o111) !== 0 };
      } catch {
        return [];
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

/**
 * Node runs no code between fork and exec. A process that needs more than `spawn` can give it therefore begins as a
 * stand-in, which waits on descriptor 3 and then becomes the program, with the same process id. The container's
 * environment has no hold on a stand-in, and never shows among its arguments, which anyone can read.
 */
import { spawnSync } from "node:child_process";
import type { User } from "../driver.ts";

export interface StandIn {
  command: string[];
  env: Record<string, string>;
  /** What it is started as. */
  user: User | undefined;
  /** To be sent on descriptor 3. If that closes first, it exits. */
  release: string;
}

/** Node's `spawn` drops all groups but one, so this runs as root at first, to enter an account that has more. */
const NODE_SCRIPT = `
  const fs = require("node:fs");
  const { user, path, command, env } = JSON.parse(fs.readFileSync(3));
  fs.closeSync(3);
  if (user) {
    process.setgroups([user.gid, ...user.groups]);
    process.setgid(user.gid);
    process.setuid(user.uid);
  }
  // Node ignores these. A handler is reset by exec, where being ignored is passed on.
  for (const name of ["SIGPIPE", "SIGXFSZ"]) process.on(name, () => {});
  process.execve(path, command, env);
`;

const SHELL_SCRIPT = 'read -r released <&3 && exec /usr/bin/env "$@" 3<&-';

/** `path` is the file that the command names. */
export function standInFor(
  path: string,
  command: string[],
  env: Record<string, string>,
  user: User | undefined,
): StandIn {
  // `env` would take a program's name that has an equals sign for one more variable.
  if (!user?.groups.length && !command[0]?.includes("=")) return shellStandIn(command, env, user);
  return {
    command: [process.execPath, "--no-warnings", "--input-type=commonjs", "--eval", NODE_SCRIPT],
    env: {},
    user: undefined,
    release: JSON.stringify({ user, path, command, env }),
  };
}

/** Whether this machine's `env` can do its part. */
export function canHold(): boolean {
  return (
    spawnSync("/usr/bin/env", ["-i", "-S", `-- \${E0}`, "/usr/bin/env"], { env: { E0: "A=b c" }, encoding: "utf8" })
      .stdout === "A=b c\n"
  );
}

/**
 * It starts in a fraction of Node's time. A shell adds to its environment and obeys parts of it, so each variable
 * travels whole as the value of another, and `env` unpacks them.
 */
function shellStandIn(command: string[], env: Record<string, string>, user: User | undefined): StandIn {
  const packed = Object.fromEntries(
    Object.entries(env).map(([name, value], index) => [`E${index}`, `${name}=${value}`]),
  );
  const unpack = ["--", ...Object.keys(packed).map((name) => `\${${name}}`)].join(" ");
  return {
    command: ["/bin/sh", "-c", SHELL_SCRIPT, "sh", "-i", "-S", unpack, ...command],
    env: packed,
    user,
    release: "\n",
  };
}

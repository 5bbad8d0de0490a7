import { spawnSync } from "node:child_process";
import { closeSync, constants, mkdirSync, openSync } from "node:fs";
import { join } from "node:path";

/** macOS takes the lock as part of `open`. Node has no name for the flag. */
const O_EXLOCK = 0x20;

export class DirectoryInUse extends Error {}

/**
 * Makes the directory if need be, and holds it until the returned function is called. The lock belongs to an open
 * file, so the system lets go of it however this process ends.
 */
export async function lockDirectory(dir: string): Promise<() => void> {
  mkdirSync(dir, { recursive: true, mode: 0o700 });
  let file = (process.platform === "darwin" ? openLocked : openThenLock)(join(dir, "lock"));
  if (file === undefined) {
    throw new DirectoryInUse(`${dir} is in use by another Heddle process. Stop that one, or give another --data.`);
  }
  return () => {
    if (file !== undefined) closeSync(file);
    file = undefined;
  };
}

function openLocked(path: string): number | undefined {
  try {
    return openSync(path, constants.O_CREAT | constants.O_RDWR | constants.O_NONBLOCK | O_EXLOCK, 0o600);
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code === "EAGAIN") return undefined;
    throw error;
  }
}

/** Node cannot call flock(2), but a child can lock a file that it shares with us, and the lock outlives the child. */
function openThenLock(path: string): number | undefined {
  const file = openSync(path, "a", 0o600);
  const { status, error, stderr } = spawnSync("flock", ["-n", "3"], {
    stdio: ["ignore", "ignore", "pipe", file],
    env: { PATH: `/usr/bin:/bin:${process.env.PATH}` },
  });
  if (status === 0) return file;
  closeSync(file);
  if (status === 1 && stderr.length === 0) return undefined;
  throw new Error(`Cannot lock ${path} with the flock program of util-linux: ${error?.message ?? stderr}`);
}

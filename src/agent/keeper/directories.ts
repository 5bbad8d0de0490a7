/** Containers' directories and status files. */
import { execFile } from "node:child_process";
import { randomBytes } from "node:crypto";
import * as fs from "node:fs";
import { dirname, join } from "node:path";
import { promisify } from "node:util";
import type { Launch } from "../../protocol/schemas/asks.ts";
import { fileNameOf, ifPresent, type Layout } from "../data-directory.ts";
import type { Start, User } from "../driver.ts";
import { logAsJson } from "../log.ts";
import { statusFileOf } from "./status-files.ts";

/** Tenants may pass through, but not list. */
const PASSABLE = 0o711;

/** Where tenants' directories go when they could not reach the data directory, such as one under /root. */
const OUTSIDE_PREFIX = "/var/lib/heddle-work-";

const REMOVALS_AT_ONCE = 200;
const REMOVAL_DELAY_MS = 50;

export class Directories {
  readonly #inside: string;
  readonly #isInsidePassable: boolean;
  readonly #outsideLink: string;
  #outside: string | undefined;
  readonly #doomed: string[] = [];
  #isRemoving = false;

  constructor(layout: Layout) {
    fs.mkdirSync(layout.work, { recursive: true });
    fs.chmodSync(layout.work, PASSABLE);
    this.#inside = fs.realpathSync(layout.work);
    this.#isInsidePassable = isPassable(this.#inside);
    this.#outsideLink = join(layout.keeper, "work");
    this.#outside = ifPresent(() => fs.realpathSync(this.#outsideLink));
  }

  get isBusy(): boolean {
    return this.#isRemoving;
  }

  /** The folders that containers' directories are made in. */
  get roots(): string[] {
    return this.#outside === undefined ? [this.#inside] : [this.#inside, this.#outside];
  }

  /** A path that no other container has had, even one with the same id. */
  pick(id: string, user: User | undefined): string {
    const root = user === undefined || this.#isInsidePassable ? this.#inside : this.#outsideRoot();
    return join(root, `${fileNameOf(id)}-${randomBytes(4).toString("hex")}`);
  }

  make(dir: string, { launch, user }: Start): void {
    fs.mkdirSync(dir, 0o700);
    if (launch.files !== undefined) writeFiles(dir, launch.files, user);
    // Last, so that the tenant cannot plant a link in it while root still writes there.
    if (user !== undefined) fs.chownSync(dir, user.uid, user.gid);
  }

  remove(dir: string): void {
    try {
      fs.unlinkSync(statusFileOf(dir));
      fs.rmdirSync(dir);
    } catch {
      this.#removeLater([dir, statusFileOf(dir)]);
    }
  }

  /** What a keeper that died left behind. */
  removeAllBut(liveDirs: string[]): void {
    const live = new Set(liveDirs.flatMap((dir) => [dir, statusFileOf(dir)]));
    const paths = this.roots.flatMap((root) => fs.readdirSync(root).map((name) => join(root, name)));
    this.#removeLater(paths.filter((path) => !live.has(path)));
  }

  close(): void {
    const outside = this.#outside;
    if (outside === undefined || ifPresent(() => fs.readdirSync(outside))?.length !== 0) return;
    fs.rmdirSync(outside);
    fs.rmSync(this.#outsideLink, { force: true });
  }

  #outsideRoot(): string {
    if (this.#outside === undefined) {
      const root = fs.realpathSync(fs.mkdtempSync(OUTSIDE_PREFIX));
      fs.chmodSync(root, PASSABLE);
      fs.rmSync(this.#outsideLink, { force: true });
      fs.symlinkSync(root, this.#outsideLink);
      this.#outside = root;
    }
    return this.#outside;
  }

  #removeLater(paths: string[]): void {
    for (const path of paths) this.#doomed.push(path);
    if (this.#isRemoving || paths.length === 0) return;
    this.#isRemoving = true;
    // The pause lets one `rm` serve many containers.
    setTimeout(async () => {
      await removeTrees(this.#doomed.splice(0, REMOVALS_AT_ONCE)).catch((error) =>
        logAsJson({ event: "cleanup.failed", message: error.message }),
      );
      this.#isRemoving = false;
      this.#removeLater(this.#doomed.splice(0));
    }, REMOVAL_DELAY_MS);
  }
}

function isPassable(dir: string): boolean {
  return (fs.statSync(dir).mode & fs.constants.S_IXOTH) !== 0 && (dir === dirname(dir) || isPassable(dirname(dir)));
}

function writeFiles(dir: string, files: NonNullable<Launch["files"]>, user: User | undefined): void {
  for (const [name, file] of Object.entries(files)) {
    const path = join(dir, name);
    if (!path.startsWith(`${dir}/`)) throw new Error("a file's name leads out of it");
    fs.mkdirSync(dirname(path), { recursive: true });
    if (typeof file === "string") fs.writeFileSync(path, file);
    else fs.writeFileSync(path, file.base64, { encoding: "base64", mode: file.executable ? 0o777 : 0o666 });
  }
  if (user === undefined) return;
  for (const name of fs.readdirSync(dir, { recursive: true, encoding: "utf8" })) {
    fs.chownSync(join(dir, name), user.uid, user.gid);
  }
}

/**
 * `rm` walks by open directories, so a tenant cannot steer it by swapping a folder for a link midway, as it could
 * Node's own walk. It also takes its time in another process.
 */
async function removeTrees(paths: string[]): Promise<void> {
  const run = promisify(execFile);
  try {
    await run("rm", ["-rf", ...paths]);
  } catch (error) {
    if (process.getuid?.() === 0) throw error;
    // Anyone but root is stopped by a folder that the work made read-only.
    await run("chmod", ["-R", "u+rwx", ...paths]).catch(() => undefined);
    await run("rm", ["-rf", ...paths]);
  }
}

import { chmodSync, mkdtempSync, realpathSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { onTestFinished } from "vitest";
import { clearAway } from "./processes.ts";

/** When the test ends, the folder goes, and so does every process that uses it. */
export function scratchFolder(): string {
  const dir = realpathSync(mkdtempSync(join(tmpdir(), "heddle-test-")));
  chmodSync(dir, 0o755);
  onTestFinished(() => clearAway(dir));
  return dir;
}

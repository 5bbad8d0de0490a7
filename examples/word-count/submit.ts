/** Submits the word count and prints its result. It goes through the command, which knows where the cluster is. */
import { spawnSync } from "node:child_process";
import { globSync } from "node:fs";
import { join } from "node:path";
import type { Submission } from "heddle/client";

const root = join(import.meta.dirname, "../..");
const files = globSync(["README.md", "docs/*.md", "src/**/*.ts"], { cwd: root });

const submission: Submission = {
  name: "word-count",
  master: {
    resources: { cpuMillis: 100, memoryMiB: 256 },
    // This very Node, because the one on PATH may be too old to run TypeScript.
    launch: { command: [process.execPath, join(import.meta.dirname, "master.ts"), ...files], cwd: root },
  },
};

const { id } = JSON.parse(heddle(["submit", "--json", "-"], "pipe", JSON.stringify(submission)));
heddle(["logs", "--follow", "--ask", "@master", id], "inherit");
heddle(["wait", id], process.stderr);

/** Runs the command, and exits as it did if it fails. */
function heddle(args: string[], output: "pipe" | "inherit" | typeof process.stderr, input?: string): string {
  const command = [join(root, "dist/heddle.js"), ...args];
  const { status, stdout } = spawnSync(process.execPath, command, { input, stdio: ["pipe", output, "inherit"] });
  if (status !== 0) process.exit(status ?? 1);
  return String(stdout);
}

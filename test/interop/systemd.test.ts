/** Needs `systemd-analyze`, which only reads the unit. It is written under a temporary root, and never started. */
import { spawnSync } from "node:child_process";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { PATHS } from "../../src/cli/service/unit.ts";
import { TestCluster } from "../support/cluster.ts";

test("systemd accepts the unit for its own version, and reads odd arguments as they were typed", async () => {
  const cluster = await TestCluster.start({ agent: false });
  onTestFinished(() => cluster.stop());
  const root = join(cluster.dir, "image");
  const analyze = (level: string) => {
    const env = { PATH: process.env.PATH, SYSTEMD_LOG_LEVEL: level, XDG_RUNTIME_DIR: cluster.dir };
    return spawnSync("systemd-analyze", ["verify", "--man=no", join(root, PATHS.unit)], { env, encoding: "utf8" });
  };
  const labels = [
    "spaces=a  b",
    "percent=100%h%",
    "dollar=$HOME$$",
    `quotes="it's"`,
    "slash=a\\n\\",
    "lines=a\nb\t\x01",
    "end=;",
    "text=größe",
  ];
  const installed = await cluster.cli([
    "agent",
    "install",
    "--root",
    root,
    ...labels.flatMap((label) => ["--label", label]),
  ]);
  expect(installed.code, installed.stderr).toBe(0);
  expect(analyze("warning")).toMatchObject({ status: 0, stdout: "", stderr: "" });

  // It prints the command quoted as for a shell, with C's escapes, and turns `$$` into `$` only when it runs it.
  const line = /Command Line: (.*)/.exec(analyze("debug").stdout)?.[1] ?? "";
  const escapes: Record<string, string> = { n: "\n", t: "\t", "001": "\x01" };
  const words = (line.match(/"(\\.|[^"\\])*"|\S+/g) ?? []).map((word) =>
    word.replace(/^"|"$/g, "").replace(/\\(001|.)/g, (_, code) => escapes[code] ?? code),
  );
  const expected = labels.map((label) => `--label=${label.split("$").join("$$")}`);
  expect(words.slice(words.indexOf(PATHS.program) + 1)).toEqual([...expected, "--data=/var/lib/heddle"]);
});

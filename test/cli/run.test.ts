import { mkdirSync, rmdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, expect, test } from "vitest";
import type { App } from "../../src/client/index.ts";
import { TestCluster } from "../support/cluster.ts";

const SMALL = ["--cpu", "10m", "--memory", "32Mi"];
let cluster: TestCluster;

beforeAll(async () => {
  cluster = await TestCluster.start();
});
afterAll(() => cluster.stop());

const shell = (script: string, ...flags: string[]) => ["run", ...SMALL, ...flags, "--", "sh", "-c", script];
const last = () => cluster.json<App>(["status", "last"]);
const lines = (text: string) => text.split("\n").slice(0, -1);

test("both streams arrive as written, with the process's exit code", async () => {
  expect(await cluster.cli(shell("printf 'a\\033b'; printf oops >&2"))).toEqual({
    code: 0,
    stdout: "a\x1bb",
    stderr: "oops",
  });
  expect((await cluster.cli(shell("exit 42"))).code).toBe(42);
  expect((await cluster.cli(shell("kill -TERM $$"))).code).toBe(143);
});

test("a program that does not exist exits with 127 and says so", async () => {
  const { code, stderr } = await cluster.cli(["run", "--", "no-such-program"]);
  expect(code).toBe(127);
  expect(stderr).toMatch(/launch-failed.*no-such-program/);
});

test("output larger than one read arrives whole", async () => {
  const { stdout } = await cluster.cli(shell("seq 400000"));
  expect(stdout === `${Array.from({ length: 400_000 }, (_, i) => i + 1).join("\n")}\n`).toBe(true);
});

test("output that was dropped fails `run` and `logs`, though the work succeeded", async () => {
  const run = cluster.spawn(shell("head -c 40000000 /dev/zero"));
  // A reader that has stalled falls further behind than a machine keeps.
  run.child.stdout?.pause();
  await expect
    .poll(async () => (await cluster.heddle.listApps({ limit: 1 })).items[0])
    .toMatchObject({ name: expect.stringContaining("/dev/zero"), state: "succeeded" });
  run.child.stdout?.resume();
  const { code, stdout, stderr } = await run.result;
  const dropped = [...stderr.matchAll(/(\d+) bytes .* were dropped/g)].reduce(
    (sum, [, bytes]) => sum + Number(bytes),
    0,
  );
  expect([code, stdout.length + dropped]).toEqual([1, 40_000_000]);
  expect(stderr).toContain("succeeded, but the output here is incomplete");
  expect((await cluster.cli(["logs", "last"])).code).toBe(1);
});

test("under dev, work has the caller's directory and PATH, and starts beside the files that it brings", async () => {
  mkdirSync(join(cluster.workDir, "bin"));
  writeFileSync(join(cluster.workDir, "bin/greet"), '#!/bin/sh\necho "$WHO in $(pwd)"', { mode: 0o755 });
  const env = { PATH: `${cluster.workDir}/bin:${process.env.PATH}`, WHO: "me" };
  expect((await cluster.cli(["run", "--env", "WHO", "greet"], { env })).stdout).toBe(`me in ${cluster.workDir}\n`);
  const brought = await cluster.cli(["run", "--env", "WHO=a=b", "--file", "./bin/greet", "--", "bin/greet"]);
  expect(brought.stdout).toMatch(/^a=b in /);
  expect(brought.stdout).not.toContain(cluster.workDir);
});

test("under dev, work starts although the caller's directory has gone, unless --cwd named it", async () => {
  const { heddle } = cluster;
  const cwd = join(cluster.workDir, "gone");
  mkdirSync(cwd);
  const resources = { cpuMillis: (await heddle.getCluster()).capacity.cpuMillis, memoryMiB: 1 };
  const blocker = await heddle.submitApp({ name: "blocker", asks: [{ name: "all", resources }] });
  const submit = (...flags: string[]) => cluster.json<{ id: string }>(["submit", ...flags, "--", "true"], { cwd });
  const apps = [await submit(), await submit("--cwd", ".")];
  rmdirSync(cwd);
  await heddle.cancelApp(blocker.id);
  const ends = await Promise.all(apps.map(({ id }) => heddle.wait(id)));
  expect(ends.map(({ state }) => state)).toEqual(["succeeded", "failed"]);
});

test("an array's lines are neither mixed nor lost", async () => {
  const script = "printf $HEDDLE_INDEX-; sleep 0.1; printf 'first\\n%s-last' $HEDDLE_INDEX; echo $HEDDLE_INDEX >&2";
  const { code, stdout, stderr } = await cluster.cli(shell(script, "--count", "150"));
  const indexes = Array.from({ length: 150 }, (_, i) => String(i));
  expect(code).toBe(0);
  expect(lines(stdout).sort()).toEqual(indexes.flatMap((i) => [`${i}-first`, `${i}-last`]).sort());
  expect(lines(stderr).sort()).toEqual(indexes.sort());
});

test("more containers than can be followed all show their output while they run, and Ctrl-C cancels them", async () => {
  const run = cluster.spawn(shell("echo up; exec sleep 600", "--count", "20"));
  await expect.poll(() => lines(run.stdout)).toHaveLength(20);
  expect((await run.kill("SIGINT")).code).toBe(130);
  expect(await last()).toMatchObject({ state: "cancelled", finishedAt: expect.any(Number) });
});

test("an array exits with the code of its lowest index that finally failed", async () => {
  const script =
    "case $HEDDLE_INDEX in 0) [ -e tried ] || { touch tried; exit 9; };; 1) sleep 0.2; exit 5;; 2) exit 6;; esac";
  expect((await cluster.cli(shell(script, "--count", "3", "--retries", "1"))).code).toBe(5);
  const stopped = shell("[ $HEDDLE_INDEX = 1 ] && exit 7; exec sleep 600", "--count", "2", "--on-failure", "stop");
  expect((await cluster.cli(stopped)).code).toBe(7);
});

test("a retry's output follows that of the run before", async () => {
  const result = await cluster.cli(
    shell("[ -e again ] && echo second || { touch again; echo first; exit 1; }", "--retries", "1"),
  );
  expect(result).toMatchObject({ code: 0, stdout: "first\nsecond\n" });
});

test("it says what it is waiting for, and fails if someone else cancels", async () => {
  const run = cluster.spawn(["run", "--cpu", "9000", "--", "true"]);
  await expect
    .poll(() => run.stderr)
    .toMatch(/waiting for 1 container of 9000 CPU, 1Gi: .* 1 too small even when empty/);
  await cluster.cli(["cancel", "last"]);
  expect(await run.result).toMatchObject({ code: 1, stderr: expect.stringContaining("cancelled") });
});

test("a closed pipe cancels quietly", async () => {
  const run = cluster.spawn(shell("while echo more; do sleep 0.05; done"));
  await expect.poll(() => run.stdout).toContain("more");
  run.child.stdout?.destroy();
  expect(await run.result).toMatchObject({ code: 141, stderr: "" });
  expect((await last()).state).toBe("cancelled");
});

test("--json gives events and output, a line each", async () => {
  const records = lines((await cluster.cli(shell("echo hi", "--json"))).stdout).map((line) => JSON.parse(line));
  expect(records).toContainEqual(expect.objectContaining({ type: "output", stream: "stdout", index: 0, text: "hi\n" }));
  expect(records.at(-1)).toMatchObject({ type: "app.finished", state: "succeeded" });
});

test("an outage midway loses and repeats no output", async () => {
  const run = cluster.spawn(shell("echo before; until [ -e go ]; do sleep 0.05; done; echo after; exit 3"));
  await expect.poll(() => run.stdout).toBe("before\n");
  await cluster.server.kill();
  writeFileSync(join(cluster.workDir, "go"), "");
  await cluster.server.start();
  expect(await run.result).toMatchObject({ code: 3, stdout: "before\nafter\n" });
});

test.each([
  [["run", "--memory", "4", "--", "true"], "memory needs a unit"],
  [["run", "--memory", "0M", "--", "true"], "no process can run in no memory"],
  [["run", "--queue", "nowhere", "--", "true"], "choose from default"],
  [["run", "--priority", "high", "--", "true"], "whole number"],
  [["run", "--spread", "2", "--", "true"], "node:2"],
  [["run", "--spread", "zone:0", "--", "true"], "at least 1"],
  [["run", "--same", "zone=a", "--", "true"], "key alone"],
  [["run", "--label", "zone=a", "--label", "zone=b", "--", "true"], "none could have both"],
  [["run", "--cpu", "1,5", "--", "true"], "a comma could mean"],
  [["run", "--count", "1e3", "--", "true"], "whole number"],
  [["run", "--env", "NOT_SET_ANYWHERE", "--", "true"], "is not set here"],
  [["run", "--file", "missing.py", "--", "true"], "no such file"],
  [["run", "--tenant", "nobody", "--", "true"], "nobody"],
  [["run", "--cpus", "2", "--", "true"], "Did you mean"],
  [["run"], "missing required argument"],
  [["submit", "python3", "main.py"], "put -- before a command"],
  [["submit", "--max-running", "2", "job.yaml"], "--max-running goes with a command"],
])("%j is refused and submits nothing", async (args, message) => {
  const before = await cluster.heddle.listApps({ limit: 1 });
  const { code, stdout, stderr } = await cluster.cli(args);
  expect([code, stdout]).toEqual([1, ""]);
  expect(stderr).toContain(message);
  expect(stderr).not.toMatch(/^\s+at /m);
  expect(await cluster.heddle.listApps({ limit: 1 })).toEqual(before);
});

import { spawn } from "node:child_process";
import { appendFileSync, existsSync, mkdirSync, readdirSync, readFileSync, rmdirSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { describe, expect, onTestFinished, test } from "vitest";
import { layoutOf } from "../../src/agent/data-directory.ts";
import { PsTable } from "../../src/agent/keeper/ps-table.ts";
import { openProcessDriver } from "../../src/agent/process-driver.ts";
import { describeDriver, rigFor } from "./driver-suite.ts";
import { IS_LINUX, IS_ROOT, isAlive, keeperOf, numberIn, scratchDir, sh } from "./scratch.ts";

describeDriver(openProcessDriver);

function startStranger(env = {}) {
  const stranger = spawn("/bin/sleep", ["600"], { detached: true, stdio: "ignore", env });
  onTestFinished(() => stranger.kill("SIGKILL"));
  return stranger.pid;
}

describe("the keeper", () => {
  test("exits once it has neither an agent nor a container, however long its directory's path", async () => {
    const dir = scratchDir();
    const rig = await rigFor(openProcessDriver, dir, join(dir, "long".repeat(50)));
    expect((await rig.run("a", ["true"])).exitCode).toBe(0);
    const keeper = keeperOf(rig.layout.root);
    expect(isAlive(keeper)).toBe(true);
    await rig.reopen(() => expect.poll(() => isAlive(keeper)).toBe(false));
  });

  test("when it is killed, its containers are killed and reported lost, and new ones run", async () => {
    const rig = await rigFor(openProcessDriver);
    rig.start("a", sh(`sleep 600 & echo $! > ${rig.dir}/pid; exec env -i sleep 600`));
    const pid = await numberIn(`${rig.dir}/pid`);
    await expect.poll(() => rig.driver.containers.get("a").state).toBe("running");
    const leader = rig.driver.containers.get("a").leader.pid;
    process.kill(keeperOf(rig.layout.root), "SIGKILL");
    expect((await rig.outcome("a")).reason).toBe("node-lost");
    expect([pid, leader].map(isAlive)).toEqual([false, false]);
    expect((await rig.run("b", ["true"])).exitCode).toBe(0);
    await expect.poll(() => readdirSync(rig.layout.work)).toEqual([]);
  });

  test("spares a stranger that has the process id of a lost container, and ignores a torn line", async () => {
    const rig = await rigFor(openProcessDriver);
    const pid = startStranger();
    const record = { id: "a", state: "running", dir: join(rig.layout.work, "a"), leader: { pid, birth: "earlier" } };
    const line = JSON.stringify({ generation: 3, put: [record] });
    await rig.reopen(() =>
      appendFileSync(
        join(rig.layout.keeper, "journal"),
        `${JSON.stringify({ format: 1, generation: 0, put: [] })}\n${line}\n{"generation":4,"pu`,
      ),
    );
    expect([(await rig.outcome("a")).reason, rig.driver.generation, isAlive(pid)]).toEqual(["node-lost", 3, true]);
  });

  test("refuses a journal of a newer format, and leaves it as it is", async () => {
    const layout = layoutOf(scratchDir());
    const journal = join(layout.keeper, "journal");
    mkdirSync(layout.keeper);
    writeFileSync(journal, '{"format":2}\n');
    await expect(openProcessDriver(layout)).rejects.toThrow(/has format 2.*Upgrade/);
    expect(readFileSync(journal, "utf8")).toBe('{"format":2}\n');
  });

  test("starts nothing that it could not write down", async () => {
    const rig = await rigFor(openProcessDriver);
    mkdirSync(join(rig.layout.keeper, "journal.new"));
    const outcome = await rig.run("a", ["touch", `${rig.dir}/ran`]);
    expect(outcome).toEqual({ reason: "launch-failed", message: "the agent cannot write to its disk (EISDIR)" });
    expect(existsSync(`${rig.dir}/ran`)).toBe(false);
    rmdirSync(join(rig.layout.keeper, "journal.new"));
  });
});

test("the table that is read from ps finds a process, its parent and its marker", () => {
  const pid = startStranger({ HEDDLE_DIR: "/some where/c-1", OTHER: "x" });
  const table = new PsTable(IS_LINUX ? "e" : "-E");
  expect(table.list()).toContain(pid);
  expect(table.info(pid)).toMatchObject({
    parent: process.pid,
    session: pid,
    birth: expect.stringMatching(/:\d\d \d{4}$/),
  });
  expect([table.uid(pid), table.marker(pid)]).toEqual([process.getuid(), { dir: "/some where/c-1" }]);
});

describe.runIf(IS_ROOT)("under root", () => {
  const as = (uid, groups = []) => ({ user: { uid, gid: uid, groups } });

  test("work runs as its user, with no group of root's, although the data directory is closed to it", async () => {
    const rig = await rigFor(openProcessDriver);
    const script = 'id -u; id -G; echo more >> a/b && cat "$HEDDLE_DIR/a/b" > /dev/stdout; printf %s "$HOME" >&2';
    await rig.run("a", sh(script), { ...as(61001), files: { "a/b": "some " } });
    expect(rig.output("a")).toBe("61001\n61001\nsome more\n");
    const outside = dirname(rig.output("a", "stderr"));
    expect(existsSync(outside)).toBe(true);
    await rig.reopen(() => expect(existsSync(outside)).toBe(false));
  });

  test("an account keeps its groups, its environment and the usual signals", async () => {
    const rig = await rigFor(openProcessDriver);
    const outcome = await rig.run("a", sh("id -u; id -G; echo $WORD; kill -PIPE $$"), {
      ...as(61001, [61005]),
      env: { WORD: "hi" },
    });
    expect([rig.output("a"), rig.output("a", "stderr"), outcome.signal]).toEqual([
      "61001\n61001 61005\nhi\n",
      "",
      "SIGPIPE",
    ]);
    expect((await rig.run("b", ["pythn"], as(61001, [61005]))).message).toBe("command not found: pythn");
  });

  test("a tenant can neither read nor start in another's directory, nor change its own status", async () => {
    const rig = await rigFor(openProcessDriver, scratchDir(0o755));
    rig.start("a", sh('echo "$HEDDLE_DIR"; sleep 600'), { ...as(61001), files: { "open/secret": "x" } });
    await rig.printed("a", "\n");
    const theirs = rig.output("a").trim();
    const closed = [
      `${theirs}/open/secret`,
      `${theirs}.json`,
      `${rig.layout.logs}/a.stdout`,
      `${rig.layout.keeper}/journal`,
    ];
    expect(closed.filter(existsSync)).toEqual(closed);
    const script =
      'for f in "$@" "$HEDDLE_STATUS_FILE"; do [ -r "$f" ] && echo read || echo no; done; [ -w "$HEDDLE_STATUS_FILE" ]';
    expect((await rig.run("b", sh(script, "sh", ...closed), as(61002))).exitCode).toBe(1);
    expect(rig.output("b")).toBe("no\nno\nno\nno\nread\n");
    expect((await rig.run("c", ["cat", "secret"], { ...as(61002), cwd: `${theirs}/open` })).message).toMatch(
      /^working directory is closed/,
    );
  });

  test("clean-up does not follow a tenant's links", async () => {
    const rig = await rigFor(openProcessDriver, scratchDir(0o755));
    mkdirSync(`${rig.dir}/precious`);
    writeFileSync(`${rig.dir}/precious/file`, "");
    expect((await rig.run("a", ["ln", "-s", `${rig.dir}/precious`, "link"], as(61001))).exitCode).toBe(0);
    await expect.poll(() => readdirSync(rig.layout.work)).toEqual([]);
    expect(readdirSync(`${rig.dir}/precious`)).toEqual(["file"]);
  });

  test.runIf(IS_LINUX)("a tenant's daemon is killed with its container", async () => {
    const rig = await rigFor(openProcessDriver);
    await rig.run("a", sh("setsid sleep 600 > /dev/null 2>&1 & echo $!"), as(61001));
    expect(isAlive(Number(rig.output("a")))).toBe(false);
    expect(rig.output("a")).toMatch(/^\d+\n$/);
  });
});

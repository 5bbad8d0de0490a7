import { spawn, spawnSync } from "node:child_process";
import { subscribe, unsubscribe } from "node:diagnostics_channel";
import {
  appendFileSync,
  closeSync,
  existsSync,
  mkdirSync,
  openSync,
  readdirSync,
  readFileSync,
  rmdirSync,
  writeFileSync,
} from "node:fs";
import { getPriority } from "node:os";
import { join } from "node:path";
import { describe, expect, onTestFinished, test } from "vitest";
import { layoutOf } from "../../src/agent/data-directory.ts";
import { PsTable } from "../../src/agent/keeper/ps-table.ts";
import { openDriver } from "../../src/agent/keeper-driver.ts";
import { ROOT } from "../support/command.ts";
import { describeDriver } from "./driver-suite.ts";
import { rigFor } from "./rig.ts";
import { eater, IS_LINUX, isAlive, keeperOf, numberIn, scratchDir, sh, untilExists } from "./scratch.ts";

describeDriver(openDriver);

function startStranger(env = {}) {
  const stranger = spawn("/bin/sleep", ["600"], { detached: true, stdio: "ignore", env });
  onTestFinished(() => stranger.kill("SIGKILL"));
  return stranger.pid;
}

/** Starts the keeper by way of another command, before the driver would. */
async function rigWithKeeper([command, ...args], stdio = "ignore") {
  const dir = scratchDir();
  const layout = layoutOf(join(dir, "data"));
  spawn(command, [...args, process.execPath, `${ROOT}dist/keeper.js`, layout.root], { stdio });
  await expect.poll(() => existsSync(join(layout.keeper, "socket"))).toBe(true);
  return rigFor(openDriver, dir);
}

describe("the keeper", () => {
  test("exits once it has neither an agent nor a container, however long its directory's path", async () => {
    const dir = scratchDir();
    const rig = await rigFor(openDriver, dir, join(dir, "long".repeat(50)));
    expect((await rig.run("a", ["true"])).exitCode).toBe(0);
    const keeper = keeperOf(rig.layout.root);
    expect(isAlive(keeper)).toBe(true);
    await rig.reopen(() => expect.poll(() => isAlive(keeper)).toBe(false));
  });

  test("when it is killed, its containers are killed and reported lost, and new ones run", async () => {
    const rig = await rigFor(openDriver);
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

  test("when its successor is killed too, before it has answered, a third takes over", async () => {
    const rig = await rigFor(openDriver);
    const failures = [];
    rig.driver.on("failure", (error) => failures.push(error));
    const killAtBirth = ({ process: child }) =>
      child.once("spawn", () => {
        unsubscribe("child_process", killAtBirth);
        child.kill("SIGKILL");
      });
    rig.start("a", sh("echo $$; sleep 600"));
    await rig.pid("a");
    subscribe("child_process", killAtBirth);
    process.kill(keeperOf(rig.layout.root), "SIGKILL");
    await expect.poll(() => failures[0] ?? rig.driver.containers.get("a").outcome?.reason).toBe("node-lost");
  });

  test("spares a stranger that has the process id of a lost container, and ignores a torn line", async () => {
    const rig = await rigFor(openDriver);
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
    await expect(openDriver(layout)).rejects.toThrow(/has format 2.*Upgrade/);
    expect(readFileSync(journal, "utf8")).toBe('{"format":2}\n');
  });

  test.runIf(IS_LINUX)("passes on no file that the agent's parent left open", async () => {
    const secret = openSync(join(scratchDir(), "secret"), "w");
    onTestFinished(() => closeSync(secret));
    const rig = await rigWithKeeper(["env"], [...Array(100).fill("ignore"), secret]);
    await rig.run("a", sh("ls /proc/$$/fd; true"));
    expect(rig.output("a")).toBe("0\n1\n2\n");
  });

  test.runIf(IS_LINUX)("turns work away before it runs out of open files, and loses none that runs", async () => {
    const rig = await rigWithKeeper(["prlimit", "--nofile=100"]);
    const ids = Array.from({ length: 40 }, (_, index) => `c-${index}`);
    for (const id of ids) rig.start(id, sh(`${untilExists(`${rig.dir}/go`)}; echo out; echo err >&2; sleep 0.5`));
    expect(await rig.outcome("c-39")).toMatchObject({ reason: "pressure", message: expect.stringMatching("EMFILE") });
    writeFileSync(`${rig.dir}/go`, "");
    const reasons = await Promise.all(ids.map(async (id) => (await rig.outcome(id)).reason));
    expect(reasons).toEqual(ids.map((_, index) => (index < 9 ? "exited" : "pressure")));
    await expect.poll(() => rig.driver.fault).toBeUndefined();
  });

  test("starts nothing that it could not write down", async () => {
    const rig = await rigFor(openDriver);
    mkdirSync(join(rig.layout.keeper, "journal.new"));
    const outcome = await rig.run("a", ["touch", `${rig.dir}/ran`]);
    expect(outcome).toEqual({
      reason: "pressure",
      message: "not started: the machine cannot write to its disk (EISDIR)",
    });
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

test("every thread of opportunistic work has the lowest priority, but only if a promotion can undo that", async () => {
  const rig = await rigFor(openDriver);
  const usual = getPriority();
  const mayRaise = spawnSync("nice", ["-n", "-1", "true"]).stderr.length === 0;
  rig.start("a", eater(1));
  const pid = await rig.pid("a");
  const threads = () => (IS_LINUX ? readdirSync(`/proc/${pid}/task`).map(Number) : [pid]);
  const priorities = () => [...new Set(threads().map((thread) => getPriority(thread)))];
  await rig.update("a", 1, { execution: "opportunistic" });
  await expect.poll(priorities).toEqual([mayRaise ? 19 : usual]);
  await rig.update("a", 2, { execution: "guaranteed" });
  await expect.poll(priorities).toEqual([usual]);
});

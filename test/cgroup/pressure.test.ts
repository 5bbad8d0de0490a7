/** Guaranteed work beside more opportunistic work than the node has memory for. */
import { execFileSync } from "node:child_process";
import { existsSync, mkdirSync, rmdirSync, rmSync } from "node:fs";
import { describe, expect, onTestFinished, test } from "vitest";
import { read, readCounters, readProcesses, write } from "../../src/agent/cgroup/files.ts";
import { ifPresent } from "../../src/agent/data-directory.ts";
import { ProcTable } from "../../src/agent/keeper/proc-table.ts";
import { openDriver } from "../../src/agent/keeper-driver.ts";
import { wholeMachine } from "../../src/agent/machine.ts";
import { MockServer } from "../agent/mock-server.ts";
import { release, rigFor } from "../agent/rig.ts";
import { eviction, isAlive, keeperOf, sh, update } from "../agent/scratch.ts";
import { killIfAlive } from "../support/processes.ts";
import { cpuSharesOf, groupsIn, openCgroupDriver, SPIN, SUBTREE } from "./guest.ts";

const MiB = 2 ** 20;
const NODE = "/sys/fs/cgroup/small-node";
const AGENT_GROUP = `${SUBTREE}/../heddle-agent`;
const LENDING = { warmupMs: 0, windowMs: 1000, evictAt: 0.95, capacityMiB: 256 };
const RUNS = 20;
const processes = new ProcTable();

/** Fills so much memory at once, and keeps it while `then` runs. */
const holding = (sizeMiB, then) => `dd if=/dev/zero bs=${sizeMiB}M count=1 | { head -c 1 > /dev/null; ${then}; }`;

const brake = () => read(`${NODE}/containers`, "memory.high");
/** How often the kernel has looked for something to kill in the node. */
const timesOutOfMemory = () => readCounters(NODE, "memory.events").oom;
const isGuard = (pid) => ifPresent(() => read(`/proc/${pid}`, "cmdline"))?.includes("heddle-guard");

/** A node whose memory really ends at its capacity. The tests themselves are outside it, or they would be paged out. */
async function smallNode() {
  for (const group of [NODE, `${NODE}/containers`]) {
    mkdirSync(group);
    onTestFinished(() => rmdirSync(group));
    write(group, "cgroup.subtree_control", "+cpu +memory +pids");
  }
  write(NODE, "memory.max", LENDING.capacityMiB * MiB);
  const rig = await rigFor((layout) => openDriver(layout, `${NODE}/containers`));
  rig.apply({ lending: LENDING });
  return rig;
}

test("a guaranteed process that grows at once to its limit on a crowded node is never killed, with no server or agent", async () => {
  const rig = await smallNode();
  // It keeps the keeper from leaving between runs.
  rig.start("anchor", ["sleep", "600"]);
  const keeper = keeperOf(rig.layout.root);
  const killers = { keeper: 0, guard: 0 };

  for (let run = 0; run < RUNS; run++) {
    const [owner, ...borrowers] = ["owner", 1, 2, 3, 4].map((name) => `${name}-${run}`);
    rig.start(owner, sh(`echo $$; kill -STOP $$; ${holding(220, "true")}`), { memoryMiB: 224 });
    // Busy ones are the slowest to die, as the idle class has left them owing CPU time.
    const borrowing = sh(holding(48, "echo $$; while :; do :; done"));
    for (const id of borrowers) rig.start(id, borrowing, { memoryMiB: 64, execution: "opportunistic" });
    const [pid] = await Promise.all([owner, ...borrowers].map(rig.pid));
    await expect.poll(() => read(`/proc/${pid}`, "stat")).toContain(") T");
    await expect.poll(() => rig.usage(borrowers[3])?.memoryMiB).toBeGreaterThanOrEqual(48);

    await rig.reopen(async () => {
      // In every other run the growth falls wholly between two samples.
      await (run % 2 === 1 ? whileStopped(keeper, () => runToEnd(pid)) : runToEnd(pid));
    });

    expect(await rig.outcome(owner)).toMatchObject({ reason: "exited", exitCode: 0 });
    rig.apply({ stop: borrowers.map(release) });
    const evicted = (await Promise.all(borrowers.map(rig.outcome))).filter(({ reason }) => reason === "pressure");
    expect(evicted.length).toBeGreaterThanOrEqual(3);
    await expect.poll(brake).toBe("max");
    for (const { message } of evicted) killers[message.includes("all other") ? "guard" : "keeper"] += 1;
  }
  console.log(`Evictions in ${RUNS} runs: ${killers.keeper} by the keeper, ${killers.guard} by the guard`);
  expect([killers.keeper > 0, killers.guard > 0, timesOutOfMemory()]).toEqual([true, true, 0]);
}, 600_000);

/**
 * An open file is freed late in an exit, and the kernel's reaper cannot take it. So once this is killed, the kernel
 * no longer sees it as a choice, and it still holds all its memory until it gets the CPU.
 */
const slowToFree = (sizeMiB) =>
  sh(`exec 3> /dev/shm/$$; rm /dev/shm/$$; dd if=/dev/zero bs=1M count=${sizeMiB} >&3; ${SPIN}`);

/** An owner that waits for SIGCONT to take so much memory, beside a borrower that has so much. */
async function crowd(rig, ownerMiB, borrowerMiB) {
  rig.start("owner", sh(`echo $$; kill -STOP $$; ${holding(ownerMiB, "echo grown")}`), { memoryMiB: ownerMiB + 8 });
  rig.start("borrower", slowToFree(borrowerMiB), { memoryMiB: borrowerMiB + 8, execution: "opportunistic" });
  const [pid] = await Promise.all(["owner", "borrower"].map(rig.pid));
  await expect.poll(() => read(`/proc/${pid}`, "stat")).toContain(") T");
  return () => runToEnd(pid);
}

async function runToEnd(stoppedPid) {
  process.kill(stoppedPid, "SIGCONT");
  await expect.poll(() => processes.info(stoppedPid)).toBeUndefined();
}

async function whileStopped(pid, meanwhile) {
  process.kill(pid, "SIGSTOP");
  await meanwhile().finally(() => process.kill(pid, "SIGCONT"));
}

async function expectOnlyBorrowerKilled(rig) {
  expect(await rig.outcome("owner")).toMatchObject({ reason: "exited", exitCode: 0 });
  expect(rig.output("owner")).toContain("grown");
  expect(await rig.outcome("borrower")).toMatchObject({ reason: "pressure", signal: "SIGKILL" });
}

describe("a guaranteed process waits for a borrower that is slow to free its memory", () => {
  test.for(["running", "stalled"])("with a keeper that is %s", async (state) => {
    const rig = await smallNode();
    const grow = await crowd(rig, 220, 192);
    await (state === "running" ? grow() : whileStopped(keeperOf(rig.layout.root), grow));
    await expectOnlyBorrowerKilled(rig);
    expect(timesOutOfMemory()).toBe(0);
  });

  test("with a keeper that is dead, and then the brake is lifted", async () => {
    const rig = await smallNode();
    const grow = await crowd(rig, 220, 192);
    await rig.reopen(async () => {
      process.kill(keeperOf(rig.layout.root), "SIGKILL");
      await grow();
      await expect.poll(brake).toBe("max");
    });
    expect(timesOutOfMemory()).toBe(0);
  });

  test("when it is the whole machine that is short", async () => {
    const wholeMiB = wholeMachine().memoryMiB;
    const rig = await rigFor(openCgroupDriver);
    rig.apply({ lending: { ...LENDING, capacityMiB: wholeMiB } });
    const grow = await crowd(rig, Math.round(0.6 * wholeMiB), Math.round(0.4 * wholeMiB));
    const kills = () => readCounters("/proc", "vmstat").oom_kill;
    const before = kills();
    await grow();
    await expectOnlyBorrowerKilled(rig);
    expect(kills()).toBe(before);
  });

  test("when part of the node is taken by a file that finished work left, and by the agent's own group", async () => {
    const rig = await smallNode();
    const [left, own] = [`/dev/shm/${crypto.randomUUID()}`, `/dev/shm/${crypto.randomUUID()}`];
    onTestFinished(() => void execFileSync("rm", ["-f", left, own]));
    await rig.run("earlier", sh(`head -c 24M /dev/zero > ${left}`));
    mkdirSync(`${NODE}/agent`);
    execFileSync("sh", ["-c", `echo $$ > ${NODE}/agent/cgroup.procs; head -c 24M /dev/zero > ${own}`]);
    rmdirSync(`${NODE}/agent`);
    await (await crowd(rig, 170, 150))();
    await expectOnlyBorrowerKilled(rig);
    expect(timesOutOfMemory()).toBe(0);
  });
});

describe("a killed borrower that is stuck in the kernel", () => {
  /** A write to a frozen file system waits, and no signal ends that. */
  async function stick(rig) {
    const disk = `${rig.dir}/frozen`;
    const script = 'mkdir "$0" && mkfs.ext4 -qF /dev/ubdc && mount /dev/ubdc "$0" && fsfreeze --freeze "$0"';
    execFileSync("sh", ["-c", script, disk]);
    onTestFinished(() => void execFileSync("sh", ["-c", 'fsfreeze --unfreeze "$0" && umount --lazy "$0"', disk]));
    rig.start("stuck", sh(`echo $$; : > ${disk}/file`), { execution: "opportunistic" });
    const pid = await rig.pid("stuck");
    await expect.poll(() => read(`/proc/${pid}`, "stat")).toContain(") D");
    await expect.poll(brake).not.toBe("max");
    return pid;
  }

  test.for(["running", "stalled"])(
    "does not hold guaranteed work back for ever, with a keeper that is %s",
    async (state) => {
      const rig = await smallNode();
      const stuck = await stick(rig);
      rig.start("owner", sh(`echo $$; kill -STOP $$; ${holding(251, "echo grown; sleep 600")}`), { memoryMiB: 256 });
      const pid = await rig.pid("owner");
      await expect.poll(() => read(`/proc/${pid}`, "stat")).toContain(") T");
      const grow = async () => {
        process.kill(pid, "SIGCONT");
        await expect.poll(brake).toBe("max");
      };
      await (state === "running" ? grow() : whileStopped(keeperOf(rig.layout.root), grow));
      await rig.printed("owner", "grown");
      expect([stuck, pid].map(isAlive)).toEqual([true, true]);
    },
  );

  test("does not bring the brake down when other processes take the memory", async () => {
    const rig = await smallNode();
    await stick(rig);
    const taken = `/dev/shm/${crypto.randomUUID()}`;
    onTestFinished(() => rmSync(taken, { force: true }));
    rig.apply({ terms: [{ id: "stuck", eviction: eviction(Date.now(), 0, 0) }] });
    await expect.poll(() => existsSync(`${rig.driver.containers.get("stuck").group}.exit`)).toBe(true);
    mkdirSync(`${NODE}/other`);
    execFileSync("sh", [
      "-c",
      `echo $$ > ${NODE}/other/cgroup.procs; dd if=/dev/zero bs=1M count=100 of=${taken} 2>&1`,
    ]);
    rmdirSync(`${NODE}/other`);
    const levels = new Set();
    await expect.poll(() => levels.add(brake()).has("max")).toBe(true);
    expect([...levels].filter((level) => Number(level) < 240 * MiB)).toEqual([]);
  });
});

test("the guard kills by the type in force, and a guard that is killed is replaced", async () => {
  const rig = await smallNode();
  const guards = () => readProcesses(AGENT_GROUP).filter(isGuard);
  rig.start("promoted", sh("echo $$; sleep 600"), { execution: "opportunistic" });
  rig.start("demoted", sh("echo $$; sleep 600"));
  const [promoted] = await Promise.all(["promoted", "demoted"].map(rig.pid));
  await rig.update("demoted", 1, { execution: "opportunistic" });
  await rig.update("promoted", 1);
  const grow = await crowd(rig, 220, 192);
  const killed = guards();
  expect(killed).not.toEqual([]);
  for (const pid of killed) killIfAlive(pid);
  await expect.poll(() => guards().some((pid) => !killed.includes(pid))).toBe(true);
  await whileStopped(keeperOf(rig.layout.root), grow);
  await expectOnlyBorrowerKilled(rig);
  expect([(await rig.outcome("demoted")).reason, isAlive(promoted)]).toEqual(["pressure", true]);
});

test("files that finished work left do not count against a node whose machine has room for them", async () => {
  const rig = await rigFor(openCgroupDriver);
  rig.apply({ lending: { ...LENDING, capacityMiB: 64 } });
  const left = `/dev/shm/${crypto.randomUUID()}`;
  onTestFinished(() => rmSync(left, { force: true }));
  await rig.run("earlier", sh(`head -c 70M /dev/zero > ${left}`));
  const borrowing = sh(holding(32, "sleep 1"));
  expect((await rig.run("borrower", borrowing, { execution: "opportunistic" })).reason).toBe("exited");
});

test("file cache that fills the node evicts nobody, and guaranteed work alone may use all of it", async () => {
  const rig = await smallNode();
  rig.start("borrower", sh("echo $$; sleep 600"), { execution: "opportunistic" });
  await rig.pid("borrower");
  expect((await rig.run("writer", sh("head -c 400M /dev/zero > big && cat big > /dev/null"))).exitCode).toBe(0);
  rig.apply({ stop: [release("borrower")] });
  expect((await rig.outcome("borrower")).reason).toBe("released");
  await expect.poll(brake).toBe("max");
  expect((await rig.run("owner", sh(holding(250, "true")), { memoryMiB: 256 })).reason).toBe("exited");
});

/** The container `idle` runs the script, and has long been outdone for the CPU by guaranteed work. */
async function starving(script) {
  const server = await MockServer.start();
  await server.readyAgent({ personal: false, driver: "cgroup" });
  const start = async (id, command, fields) => {
    server.launch(id, sh(command), { resources: update(0).resources, ...fields });
    return Number((await server.read(id, { waitMs: 60_000 })).text);
  };
  const pids = [await start("idle", script, { execution: "opportunistic" }), await start("rival", SPIN)];
  expect((await cpuSharesOf(pids, "idle class against guaranteed"))[0]).toBeLessThan(0.05);
  return server;
}

test("idle-class work on a busy CPU gets enough of it to act on its SIGTERM", async () => {
  const tidy = "i=0; while [ $i -lt 100000 ]; do i=$((i + 1)); done; exit 7";
  const server = await starving(`trap '${tidy}' TERM; ${SPIN}`);
  server.release("idle");
  expect((await server.finished("idle")).outcome).toMatchObject({ reason: "released", exitCode: 7 });
});

test("idle-class work on a busy CPU is killed, and leaves no group behind", async () => {
  const server = await starving(`trap '' TERM; ${SPIN}`);
  const given = eviction(server.now(), 0, 0);
  server.setTerms("idle", { eviction: given });
  const { outcome, finishedAt } = await server.finished("idle");
  console.log(`Idle-class work was gone ${finishedAt - given.killAt} ms after its time to be killed`);
  expect([outcome.signal, groupsIn(SUBTREE).length]).toEqual(["SIGKILL", 1]);
});

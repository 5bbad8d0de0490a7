import { execFileSync } from "node:child_process";
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { dirname } from "node:path";
import { describe, expect, onTestFinished, test } from "vitest";
import { read, readCounters, write } from "../../src/agent/cgroup/files.ts";
import { lowerLimit } from "../../src/agent/cgroup/memory.ts";
import { openDriver } from "../../src/agent/keeper-driver.ts";
import { release, rigFor } from "../agent/rig.ts";
import { eater, isAlive, keeperOf, sh, untilExists, update } from "../agent/scratch.ts";
import { groupsIn, openCgroupDriver, SUBTREE } from "./guest.ts";

const MiB = 2 ** 20;
const fill = (path, sizeMiB) => `head -c ${sizeMiB}M /dev/zero > ${path}`;

/** Runs the container `a`, which must print a process id once it is ready. */
async function running(command, options?) {
  const rig = await rigFor(openCgroupDriver);
  rig.start("a", command, options);
  const pid = await rig.pid("a");
  await expect.poll(() => rig.driver.containers.get("a").group).toBeDefined();
  const { group } = rig.driver.containers.get("a");
  const files = ["cpu.max", "cpu.idle", "cpu.weight", "memory.max", "memory.high", "cgroup.freeze", "cgroup.max.depth"];
  return { rig, pid, group, settings: () => Object.fromEntries(files.map((file) => [file, read(group, file)])) };
}

function sharedMemoryFile() {
  const path = `/dev/shm/${crypto.randomUUID()}`;
  onTestFinished(() => execFileSync("rm", ["-f", path]));
  return path;
}

describe("a container's group", () => {
  test("has the process before the program runs, whichever way it is started", async () => {
    const rig = await rigFor(openCgroupDriver);
    const users = [undefined, { uid: 61001, gid: 61001, groups: [] }, { uid: 61001, gid: 61001, groups: [61005] }];
    for (const [index, user] of users.entries()) {
      await rig.run(`c-${index}`, ["cat", "/proc/self/cgroup", "/proc/self/oom_score_adj"], {
        user,
        execution: "opportunistic",
      });
      expect(rig.output(`c-${index}`)).toMatch(new RegExp(`^0::/tests/containers/c-${index}-\\w+\n1000\n$`));
    }
  });

  test("is needed for the program to run at all", async () => {
    const rig = await rigFor(openCgroupDriver);
    write(SUBTREE, "cgroup.max.descendants", 0);
    onTestFinished(() => write(SUBTREE, "cgroup.max.descendants", "max"));
    const outcome = await rig.run("a", ["touch", `${rig.dir}/ran`]);
    expect(outcome).toEqual({ reason: "launch-failed", message: "cannot set up the container's cgroup (EAGAIN)" });
    await rig.reopen();
    expect(existsSync(`${rig.dir}/ran`)).toBe(false);
  });

  test("follows each update, and is left as it was by one that is denied", async () => {
    const { rig, settings } = await running(eater(1), { cpuMillis: 500, memoryMiB: 256 });
    const first = settings();
    expect(first).toMatchObject({ "cpu.max": "50000 100000", "cpu.weight": "50", "memory.max": `${256 * MiB}` });
    expect(await rig.update("a", 1, { memoryMiB: 2, execution: "opportunistic" })).toBeDefined();
    expect(settings()).toEqual(first);
    await rig.update("a", 2, { cpuMillis: 2000, memoryMiB: 128, execution: "opportunistic" });
    expect(settings()).toMatchObject({ "cpu.max": "200000 100000", "cpu.idle": "1", "memory.max": `${128 * MiB}` });
    await rig.update("a", 3, { cpuMillis: 500, memoryMiB: 256 });
    expect(settings()).toEqual(first);
  });

  test("stops forks at the cap, between samples too", async () => {
    const { rig, group } = await running(sh("echo $$; sleep 600"), { maxProcesses: 5 });
    const keeper = keeperOf(rig.layout.root);
    const forks = 'echo $$ > "$0/cgroup.procs"; for i in $(seq 100); do sleep 600 & done';
    process.kill(keeper, "SIGSTOP");
    try {
      expect(() => execFileSync("sh", ["-c", forks, group], { stdio: "ignore" })).toThrow();
      expect(Number(read(group, "pids.current"))).toSatisfy((count) => count > 5 && count <= 20);
    } finally {
      process.kill(keeper, "SIGCONT");
    }
    expect((await rig.outcome("a")).message).toBe("killed for running more than 5 processes");
  });

  test("holds a process that leaves no other trace, and is emptied and removed after the keeper is killed", async () => {
    const { rig, pid, group } = await running(sh("env -i setsid sh -c 'sleep 600 & echo $!'; sleep 600"));
    write(group, "cgroup.freeze", 1);
    process.kill(keeperOf(rig.layout.root), "SIGKILL");
    expect([(await rig.outcome("a")).reason, isAlive(pid), existsSync(group)]).toEqual(["node-lost", false, false]);
  });

  test("stays in force when the agent comes back with the other driver", async () => {
    const { rig, settings } = await running(sh("echo $$; sleep 600"));
    await rig.driver.close();
    rig.driver = await openDriver(rig.layout);
    await rig.update("a", 1, { memoryMiB: 600 });
    await rig.run("b", ["cat", "/proc/self/cgroup"]);
    expect([settings()["memory.max"], rig.output("b")]).toEqual([`${600 * MiB}`, "0::/tests/heddle-agent\n"]);
    expect(groupsIn(SUBTREE)).toHaveLength(1);
  });
});

describe("memory", () => {
  test("tmpfs counts as use and holds up a shrink, where file cache does neither", async () => {
    const script = `${fill(sharedMemoryFile(), 60)}; ${fill("cached", 200)}; echo $$; sleep 600`;
    const { rig, pid, group } = await running(sh(script));
    expect(Number(read(group, "memory.current"))).toBeGreaterThan(250 * MiB);
    await expect.poll(() => rig.usage("a")?.memoryMiB).toSatisfy((usedMiB) => usedMiB >= 60 && usedMiB < 75);
    expect(await rig.update("a", 1, { memoryMiB: 50 })).toMatchObject({ code: "memory-in-use" });
    execFileSync("sync");
    expect(await rig.update("a", 2, { memoryMiB: 100 })).toBeUndefined();
    expect([Number(read(group, "memory.current")) <= 100 * MiB, isAlive(pid)]).toEqual([true, true]);
  });

  test("a container that keeps filling the cache can shrink", async () => {
    const { rig, pid } = await running(sh(`${fill("big", 150)}; sync; echo $$; while :; do cat big > /dev/null; done`));
    expect([await rig.update("a", 1, { memoryMiB: 64 }), isAlive(pid)]).toEqual([undefined, true]);
  });

  test("a shrink is denied, and kills nothing, when use rises after the first check", async () => {
    const shared = sharedMemoryFile();
    const go = sharedMemoryFile();
    const { pid, group, settings } = await running(
      sh(`echo $$; ${untilExists(go)}; ${fill(shared, 80)}; rm ${go}; sleep 600`),
    );
    const before = settings();
    const riseAtTheLastMoment = () => {
      write(group, "cgroup.freeze", 0);
      writeFileSync(go, "");
      execFileSync("sh", ["-c", `while [ -e ${go} ]; do sleep 0.02; done`]);
      write(group, "cgroup.freeze", 1);
    };
    expect(await lowerLimit(group, 64, riseAtTheLastMoment)).toMatchObject({ code: "memory-in-use" });
    expect([settings(), isAlive(pid), readCounters(group, "memory.events").oom]).toEqual([before, true, 0]);
  });

  test("cache that cannot be written out denies a shrink, and holds up no other container's update", async () => {
    const disk = readFileSync("/sys/block/ubda/dev", "utf8").trim();
    const go = sharedMemoryFile();
    const { rig, pid, group, settings } = await running(
      sh(`echo $$; ${untilExists(go)}; ${fill("dirty", 40)}; echo full; sleep 600`),
    );
    for (const above of ["/sys/fs/cgroup", dirname(SUBTREE), SUBTREE]) write(above, "cgroup.subtree_control", "+io");
    write(group, "io.max", `${disk} wbps=${2 * MiB}`);
    rig.start("b", sh("echo $$; sleep 600"));
    writeFileSync(go, "");
    await Promise.all([rig.printed("a", "full"), rig.pid("b")]);
    const before = settings();
    const shrink = rig.update("a", 1, { memoryMiB: 8 });
    await rig.update("b", 1, { memoryMiB: 600 });
    expect(rig.driver.containers.get("a").update).toBeUndefined();
    expect([(await shrink)?.code, settings(), isAlive(pid)]).toEqual(["memory-in-use", before, true]);
    write(group, "io.max", `${disk} wbps=max`);
  });

  test("a container that ends while it shrinks just finishes", async () => {
    const { rig } = await running(sh(`${fill("cached", 200)}; echo $$; sleep 600`));
    rig.apply({ stop: [release("a")], terms: [{ id: "a", update: update(1, { memoryMiB: 32 }) }] });
    expect((await rig.outcome("a")).reason).toBe("released");
    expect((await rig.run("b", ["true"])).exitCode).toBe(0);
  });

  test("swap is no way round the limit, and one process over it ends them all", async () => {
    expect(read("/proc", "swaps")).toContain("ubdb");
    const { rig, pid } = await running(sh('"$0" "$@"; sleep 600', ...eater(110)), { memoryMiB: 100 });
    process.kill(pid, "SIGUSR2");
    expect(await rig.outcome("a")).toEqual({
      reason: "out-of-memory",
      message: "needed more than its 100 MiB of memory",
      peakMemoryMiB: 100,
      signal: "SIGKILL",
    });
  });

  test("when the machine runs out, the kernel kills opportunistic work first, and that is not the work's fault", async () => {
    const { rig, pid } = await running(eater(100));
    process.kill(pid, "SIGUSR2");
    await rig.printed("a", "has 100");
    rig.start("small", sh("echo $$; sleep 600"), { execution: "opportunistic" });
    await rig.pid("small");
    writeFileSync("/proc/sysrq-trigger", "f");
    expect([(await rig.outcome("small")).reason, isAlive(pid)]).toEqual(["pressure", true]);
  });
});

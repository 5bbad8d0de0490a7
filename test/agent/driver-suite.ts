/** What every driver must do. */
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, onTestFinished, test } from "vitest";
import { layoutOf } from "../../src/agent/data-directory.ts";
import { SYSTEM_PATH } from "../../src/agent/launches.ts";
import { logPath, readRing } from "../../src/agent/logs/ring.ts";
import { eviction, IS_LINUX, isAlive, node, numberIn, scratchDir, sh, untilExists } from "./scratch.ts";

const release = (id) => ({ id, reason: "released", message: "released by its master" });

/** A driver on a fresh data directory, with short ways to use it. */
export async function rigFor(open, dir = scratchDir(), dataDir = join(dir, "data")) {
  const layout = layoutOf(dataDir);
  const rig = {
    dir,
    layout,
    driver: await open(layout),
    apply: (changes) =>
      rig.driver.apply({ generation: 1, start: [], stop: [], terms: [], clockLeadMs: 0, forget: [], ...changes }),
    start(id, command, options = {}) {
      const { cpuMillis = 1000, memoryMiB = 512, execution = "guaranteed", maxProcesses = 100, ...rest } = options;
      const { user, env, terms, ...launch } = rest;
      const shared = { launch: { command, env: { PATH: SYSTEM_PATH, ...env }, ...launch }, maxProcesses, user };
      const resources = { cpuMillis, memoryMiB, gpus: 0 };
      rig.apply({
        start: [{ ...shared, resources, execution, containers: [{ id, env: {} }] }],
        terms: terms ? [{ id, ...terms }] : [],
      });
    },
    async outcome(id) {
      await expect.poll(() => rig.driver.containers.get(id)?.state).toBe("finished");
      return rig.driver.containers.get(id).outcome;
    },
    run(id, command, options?) {
      rig.start(id, command, options);
      return rig.outcome(id);
    },
    output: (id, stream = "stdout") => readRing(logPath(layout.logs, id, stream), 0, 1 << 24).data.toString(),
    printed: (id, text) => expect.poll(() => rig.output(id)).toContain(text),
    status: (id) => JSON.parse(readFileSync(`${rig.driver.containers.get(id).dir}.json`, "utf8")),
    usage: (id) => rig.driver.sample.containers.find((usage) => usage.id === id),
    async reopen(meanwhile?) {
      await rig.driver.close();
      await meanwhile?.();
      rig.driver = await open(layout);
    },
  };
  onTestFinished(async () => {
    const ids = [...rig.driver.containers.keys()];
    rig.apply({ stop: ids.map(release) });
    for (const id of ids) await rig.outcome(id);
    await rig.driver.close();
  });
  return rig;
}

/** Starts a process that leaves the session and loses its parent, and prints its id. */
const daemonize = (script) => `
  const child = require("child_process").spawn(process.execPath, ["-e", ${JSON.stringify(script)}], { detached: true, stdio: "ignore" });
  console.log(child.pid);
  child.unref();`;
const IDLE = "setInterval(() => {}, 1000)";
const hold = (mebibytes) => `globalThis.kept = Buffer.alloc(${mebibytes} << 20, 1); ${IDLE}`;

export function describeDriver(open) {
  describe("exits and output", () => {
    test("an exit code, a signal and both streams are kept", async () => {
      const rig = await rigFor(open);
      const outcome = await rig.run("a", sh("echo out > /dev/stdout; echo err > /dev/stderr; exit 3"));
      expect(outcome).toEqual({ reason: "exited", exitCode: 3, message: "exited with code 3" });
      expect([rig.output("a"), rig.output("a", "stderr")]).toEqual(["out\n", "err\n"]);
      expect(await rig.run("b", sh("kill -USR1 $$"))).toEqual({
        reason: "exited",
        signal: "SIGUSR1",
        message: "killed by SIGUSR1",
      });
    });

    test("all output is in the log by the time the container has finished", async () => {
      const rig = await rigFor(open);
      await rig.run("a", sh("head -c 5000000 /dev/zero"));
      expect(rig.output("a").length).toBe(5_000_000);
    });

    test("each of many containers runs once and has only its own output", async () => {
      const rig = await rigFor(open);
      const ids = Array.from({ length: 200 }, (_, index) => `c-${index}`);
      for (const id of [...ids, ...ids]) rig.start(id, sh(`echo ${id}; echo ${id} >> ${rig.dir}/ran`));
      for (const id of ids) expect([(await rig.outcome(id)).exitCode, rig.output(id)]).toEqual([0, `${id}\n`]);
      expect(readFileSync(`${rig.dir}/ran`, "utf8").trim().split("\n").sort()).toEqual(ids.sort());
    });

    test("arguments reach the program as they are", async () => {
      const rig = await rigFor(open);
      const text = "$(id) ; * 'é'\n\u2028";
      await rig.run("a", ["printf", "%s", text]);
      expect(rig.output("a")).toBe(text);
    });

    test("files and the status are there at the start, and gone after the end", async () => {
      const rig = await rigFor(open);
      const script =
        '#!/bin/sh\ncat note "$HEDDLE_STATUS_FILE"; mkdir -p a/b; chmod 500 a; printf %s "$HEDDLE_DIR" >&2';
      const files = { note: "hello ", "bin/tool": { base64: btoa(script), executable: true } };
      await rig.run("a", ["tool"], { files, env: { PATH: `bin:${SYSTEM_PATH}` } });
      const status = {
        container: "a",
        resources: { cpuMillis: 1000, memoryMiB: 512, gpus: 0 },
        execution: "guaranteed",
      };
      expect(rig.output("a")).toBe(`hello ${JSON.stringify(status)}`);
      expect(rig.output("a", "stderr")).toContain(rig.layout.work);
      await expect.poll(() => existsSync(rig.output("a", "stderr"))).toBe(false);
    });

    const script = (text) => ({ files: { run: { base64: btoa(text), executable: true } } });
    test.for([
      [["pythn"], {}, "command not found: pythn"],
      [["sh"], { env: { PATH: "/secret-value" } }, "command not found: sh"],
      [["a\u001b[2J"], {}, "command not found: a\\x1b[2J"],
      [["true"], { cwd: "/no/such/folder" }, "working directory not found: /no/such/folder"],
      [["./run"], { files: { run: "true" } }, "not executable: ./run"],
      [
        ["./run"],
        script("#!/bin/sh\r\n"),
        "interpreter not found for ./run; check its #! line, and that it has Unix line ends",
      ],
      [["true"], { files: { a: "", "a/b": "" } }, "cannot set up the container's directory and files (EEXIST)"],
      [["true", "x".repeat(3_000_000)], {}, "the arguments and environment are too long for this machine: true"],
    ])("a launch that cannot work says why (%#)", async ([command, options, message]) => {
      const rig = await rigFor(open);
      expect(await rig.run("a", command, options)).toEqual({ reason: "launch-failed", message });
      expect(rig.driver.containers.get("a").startedAt).toBeUndefined();
    });
  });

  describe("stopping", () => {
    test("a stop's reason holds whatever the exit code", async () => {
      const rig = await rigFor(open);
      rig.start("a", sh("trap 'exit 0' TERM; echo up; while :; do sleep 0.02; done"));
      await rig.printed("a", "up");
      rig.apply({ stop: [release("a")] });
      expect(await rig.outcome("a")).toEqual({ reason: "released", message: "released by its master", exitCode: 0 });
    });

    test("a process that ignores SIGTERM is killed after its grace, with no driver attached too", async () => {
      const rig = await rigFor(open);
      rig.start("a", sh(`trap '' TERM; echo $$ > ${rig.dir}/pid; sleep 600`), { stopGraceMs: 200 });
      const pid = await numberIn(`${rig.dir}/pid`);
      rig.apply({ stop: [release("a")] });
      await rig.reopen(() => expect.poll(() => isAlive(pid)).toBe(false));
      expect(await rig.outcome("a")).toMatchObject({ reason: "released", signal: "SIGKILL" });
    });

    test("a stop that comes after the exit changes nothing", async () => {
      const rig = await rigFor(open);
      const outcome = await rig.run("a", ["true"]);
      rig.apply({ stop: [release("a")] });
      await rig.reopen();
      expect(await rig.outcome("a")).toEqual(outcome);
    });

    test("a container that is stopped before its start never runs", async () => {
      const rig = await rigFor(open);
      rig.apply({ stop: [release("a")] });
      expect(await rig.run("a", ["true"])).toEqual({ reason: "released", message: "released by its master" });
      expect(rig.driver.containers.get("a").startedAt).toBeUndefined();
    });

    test("no process outlives its container, even one that left the session or cleared its environment", async () => {
      const rig = await rigFor(open);
      await rig.run("a", sh('env -i sleep 600 & echo $!; "$0" "$@"', ...node(daemonize(IDLE))));
      const pids = rig.output("a").trim().split("\n");
      expect(pids.map(isAlive)).toEqual([false, false]);
    });

    test.runIf(IS_LINUX)("a daemon started in a container's last instant is killed", async () => {
      const rig = await rigFor(open);
      for (let round = 0; round < 40; round++) {
        await rig.run(`c-${round}`, sh("setsid sleep 600 > /dev/null 2>&1 & echo $!"));
        expect(isAlive(Number(rig.output(`c-${round}`)))).toBe(false);
      }
    });
  });

  describe("evictions", () => {
    const HOUR_MS = 3_600_000;
    const stubborn = (rig) => sh(`trap 'echo term' TERM; echo $$ > ${rig.dir}/pid; while :; do sleep 0.02; done`);
    const evict = (rig, id, ...inMs) => rig.apply({ terms: [{ id, eviction: eviction(Date.now(), ...inMs) }] });

    test("SIGTERM and SIGKILL come at their times with no driver attached, whatever the grace", async () => {
      const rig = await rigFor(open);
      rig.start("a", stubborn(rig), { stopGraceMs: HOUR_MS });
      const pid = await numberIn(`${rig.dir}/pid`);
      const given = eviction(Date.now(), 200, 1500);
      rig.apply({ terms: [{ id: "a", eviction: given }] });
      await rig.reopen(async () => {
        await rig.printed("a", "term");
        expect(Date.now()).toBeGreaterThanOrEqual(given.stopAt);
        await expect.poll(() => isAlive(pid)).toBe(false);
      });
      expect(await rig.outcome("a")).toEqual({ reason: "preempted", message: given.message, signal: "SIGKILL" });
      expect(rig.driver.containers.get("a").finishedAt).toBeGreaterThanOrEqual(given.killAt);
    });

    test("one cuts the grace of a stop that is under way, whose reason stands", async () => {
      const rig = await rigFor(open);
      rig.start("a", stubborn(rig), { stopGraceMs: HOUR_MS });
      await numberIn(`${rig.dir}/pid`);
      rig.apply({ stop: [release("a")] });
      await rig.printed("a", "term");
      evict(rig, "a", 0, 50);
      expect(await rig.outcome("a")).toMatchObject({ reason: "released", signal: "SIGKILL" });
      expect(rig.output("a")).toBe("term\n");
    });

    test("one that is called off spares the container, unless it has been signalled", async () => {
      const rig = await rigFor(open);
      rig.start("spared", sh("echo up; sleep 600"));
      rig.start("late", stubborn(rig), { stopGraceMs: HOUR_MS });
      await Promise.all([numberIn(`${rig.dir}/pid`), rig.printed("spared", "up")]);
      evict(rig, "spared", 1000, 1000);
      rig.apply({ terms: [{ id: "spared" }] });
      evict(rig, "late", 0, 1500);
      rig.apply({ terms: [{ id: "late" }] });
      evict(rig, "late", HOUR_MS, HOUR_MS);
      expect(await rig.outcome("late")).toMatchObject({ reason: "preempted", signal: "SIGKILL" });
      expect(rig.driver.containers.get("spared").stop).toBeUndefined();
    });

    test("the status file shows one from the start and while it holds, however far off it is", async () => {
      const rig = await rigFor(open);
      const given = eviction(Date.now(), 1000 * HOUR_MS, 1001 * HOUR_MS);
      rig.start("a", sh('cat "$HEDDLE_STATUS_FILE"; sleep 600'), { terms: { eviction: given } });
      await rig.printed("a", `"deadlineAt":${given.deadlineAt},"evictionReason":"preempted"}`);
      await rig.reopen();
      rig.apply({ terms: [{ id: "a" }] });
      await expect.poll(() => Object.keys(rig.status("a"))).toEqual(["container", "resources", "execution"]);
    });

    test("a container whose eviction is due when its launch arrives never runs", async () => {
      const rig = await rigFor(open);
      const outcome = await rig.run("a", ["true"], { terms: { eviction: eviction(Date.now(), 0, HOUR_MS) } });
      expect([outcome.reason, rig.driver.containers.get("a").startedAt]).toEqual(["preempted", undefined]);
    });
  });

  describe("restarts", () => {
    test("the true exit code and output of a container that ended meanwhile are kept", async () => {
      const rig = await rigFor(open);
      rig.start("a", sh(`echo $$ > ${rig.dir}/pid; ${untilExists(`${rig.dir}/go`)}; echo bye; exit 7`));
      const pid = await numberIn(`${rig.dir}/pid`);
      await rig.reopen(async () => {
        writeFileSync(`${rig.dir}/go`, "");
        await expect.poll(() => isAlive(pid)).toBe(false);
      });
      expect([(await rig.outcome("a")).exitCode, rig.output("a")]).toEqual([7, "bye\n"]);
    });

    test("an adopted container is reported stopped only once its processes are gone", async () => {
      const rig = await rigFor(open);
      rig.start("a", sh(`(trap '' TERM; sh -c 'echo $$ > ${rig.dir}/pid; exec sleep 600') & wait`));
      const pid = await numberIn(`${rig.dir}/pid`);
      await rig.reopen();
      expect(rig.driver.containers.get("a").state).toBe("running");
      rig.apply({ stop: [release("a")] });
      expect([(await rig.outcome("a")).reason, isAlive(pid)]).toEqual(["released", false]);
    });

    test("the generation is kept together with what it made the driver forget", async () => {
      const rig = await rigFor(open);
      await Promise.all([rig.run("a", ["true"]), rig.run("b", ["true"])]);
      rig.apply({ generation: 9, forget: ["a"] });
      await rig.reopen();
      expect([rig.driver.generation, ...rig.driver.containers.keys()]).toEqual([9, "b"]);
    });
  });

  describe("measuring and limits", () => {
    test("the use of a process that left the session counts, in the same sample as the machine's", async () => {
      const rig = await rigFor(open);
      const busy = daemonize("globalThis.kept = Buffer.alloc(100 << 20, 1); for (;;);");
      rig.start("a", sh('"$0" "$@"; sleep 600', ...node(busy)));
      await expect.poll(() => rig.usage("a")).toSatisfy((usage) => usage?.memoryMiB > 100 && usage.cpuMillis > 50);
      expect(rig.driver.sample.memoryMiB).toBeGreaterThan(rig.usage("a").memoryMiB);
      expect(rig.driver.sample.cpuMillis).toBeGreaterThan(0);
    });

    test("a tree that is over its memory in total is killed", async () => {
      const rig = await rigFor(open);
      const outcome = await rig.run("a", sh('"$0" "$@" & "$0" "$@" & wait', ...node(hold(80))), { memoryMiB: 150 });
      expect(outcome).toMatchObject({ reason: "out-of-memory", signal: "SIGKILL" });
      expect(outcome.peakMemoryMiB).toBeGreaterThan(150);
    });

    test.runIf(IS_LINUX)("neither pages shared after a fork nor file cache count against the limit", async () => {
      const rig = await rigFor(open);
      const forks = "for i in 1 2 3 4 5 6; do (sleep 600; :) & done";
      const script = `head -c 200000000 /dev/zero > cached; big=$(head -c 20000000 /dev/zero | tr '\\0' x); ${forks}; echo up; wait`;
      rig.start("a", sh(script), { memoryMiB: 100 });
      await rig.printed("a", "up");
      const samples = [];
      rig.driver.on("sample", () => samples.push(rig.usage("a")?.memoryMiB));
      await expect.poll(() => samples.length).toBeGreaterThan(3);
      expect(samples[3]).toSatisfy((memoryMiB) => memoryMiB > 15 && memoryMiB < 100);
    });

    test("a container with too many processes is killed", async () => {
      const rig = await rigFor(open);
      const outcome = await rig.run("a", sh("for i in 1 2 3 4 5 6; do sleep 600 & done; wait"), { maxProcesses: 5 });
      expect(outcome).toEqual({
        reason: "exited",
        signal: "SIGKILL",
        message: "killed for running more than 5 processes",
      });
    });
  });
}

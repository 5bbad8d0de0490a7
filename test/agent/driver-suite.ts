/** What every driver must do. */
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { describe, expect, test } from "vitest";
import { SYSTEM_PATH } from "../../src/agent/launches.ts";
import { KEPT_BYTES, logPath, readRing } from "../../src/agent/logs/ring.ts";
import { describeLending } from "./lending-suite.ts";
import { describeLimits } from "./limits-suite.ts";
import { release, rigFor } from "./rig.ts";
import { IS_LINUX, isAlive, node, numberIn, sh, untilExists } from "./scratch.ts";
import { describeTerms } from "./terms-suite.ts";
import { describeUsers } from "./users-suite.ts";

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

    const flood = (rig) => {
      rig.start("a", sh(`head -c ${KEPT_BYTES + 4_000_000} /dev/zero`));
      return (from) => readRing(logPath(rig.layout.logs, "a", "stdout"), from, 1_000_000);
    };

    test("a follower that comes late and reads slowly loses nothing", async () => {
      const rig = await rigFor(open);
      const read = flood(rig);
      await expect.poll(() => read(0).size).toBeGreaterThan(0);
      for (let from = 0; from < KEPT_BYTES + 4_000_000; ) {
        await expect
          .poll(() => read(from).size)
          .toBeGreaterThanOrEqual(Math.min(from + 14_000_000, KEPT_BYTES + 4_000_000));
        const { offset, data } = read(from);
        expect(offset).toBe(from);
        rig.driver.follow({ id: "a", stream: "stdout", from, to: from + data.length });
        from += data.length;
      }
    });

    test("a follower that stalls does not keep the work from finishing", async () => {
      const rig = await rigFor(open);
      const read = flood(rig);
      await expect.poll(() => read(0).size).toBeGreaterThan(0);
      rig.driver.follow({ id: "a", stream: "stdout", from: 0, to: 1 });
      expect([(await rig.outcome("a")).exitCode, read(0).offset]).toEqual([0, 4_000_000]);
    });

    test("a preferred directory is used if it can be entered, and no other is named", async () => {
      const rig = await rigFor(open);
      const where = sh('[ "$(pwd -P)" = "$HEDDLE_DIR" ] && echo own || pwd -P');
      const launches = [{ preferCwd: rig.dir }, { preferCwd: "/no/such/folder" }, { preferCwd: rig.dir, cwd: "/" }];
      await Promise.all(launches.map((launch, index) => rig.run(`c-${index}`, where, launch)));
      expect(launches.map((_, index) => rig.output(`c-${index}`))).toEqual([`${rig.dir}\n`, "own\n", "/\n"]);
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

    test("so does the environment, even names that mean something to a shell", async () => {
      const rig = await rigFor(open);
      const env = { E0: "a 'b' \"c\" \\c # $HOME\n", IFS: "x", UID: "7", PWD: "/nowhere", EMPTY: "" };
      const files = { "a=b": { base64: btoa("#!/bin/sh\necho ran"), executable: true } };
      await Promise.all([rig.run("a", ["env", "-0"], { env }), rig.run("b", ["./a=b"], { files })]);
      const isOwn = (variable) => /^(HEDDLE_|HOME=|TMPDIR=|PATH=|$)/.test(variable);
      const seen = rig
        .output("a")
        .split("\0")
        .filter((variable) => !isOwn(variable));
      expect([seen, rig.output("b")]).toEqual([Object.entries(env).map((pair) => pair.join("=")), "ran\n"]);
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

    test("a stray cannot keep its node closed for the whole of a long grace", async () => {
      const rig = await rigFor(open);
      rig.start("a", sh(`trap '' TERM; echo $$ > ${rig.dir}/pid; sleep 600`), { stopGraceMs: 600_000 });
      await numberIn(`${rig.dir}/pid`);
      rig.apply({ stop: [{ id: "a", reason: "node-lost", message: "given up" }] });
      expect(await rig.outcome("a")).toMatchObject({ reason: "node-lost", signal: "SIGKILL" });
    });

    test.for(["", "setsid"].slice(0, IS_LINUX ? 2 : 1))(
      "the rest of a tree has its grace after the first process has died %s",
      async (how) => {
        const rig = await rigFor(open);
        const saver = `trap "sleep 0.6; echo saved; exit" TERM; echo up; while :; do sleep 0.02; done`;
        rig.start("a", sh(`${how} sh -c '${saver}'; echo done`), { stopGraceMs: 600_000 });
        await rig.printed("a", "up");
        rig.apply({ stop: [release("a")] });
        expect(await rig.outcome("a")).toMatchObject({ reason: "released", signal: "SIGTERM" });
        expect(rig.output("a")).toBe("up\nsaved\n");
      },
    );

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

  describeTerms(open);
  describeLending(open);
  describeLimits(open);
  describeUsers(open);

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
      rig.start("a", sh(`(trap '' TERM; sh -c 'echo $$ > ${rig.dir}/pid; exec sleep 600') & wait`), {
        stopGraceMs: 200,
      });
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
      expect(outcome.peakMemoryMiB).toBeGreaterThanOrEqual(150);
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
  });
}

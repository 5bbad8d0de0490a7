/** What every driver must do to keep tenants apart. */
import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, mkdirSync, readdirSync, writeFileSync } from "node:fs";
import { dirname } from "node:path";
import { describe, expect, onTestFinished, test } from "vitest";
import { rigFor } from "./rig.ts";
import { IS_LINUX, IS_ROOT, isAlive, keeperOf, scratchDir, sh } from "./scratch.ts";

export function describeUsers(open) {
  describe.runIf(IS_ROOT)("under root", () => {
    const as = (uid, groups = []) => ({ user: { uid, gid: uid, groups } });

    test("work runs as its user, with no group of root's, although the data directory is closed to it", async () => {
      const rig = await rigFor(open);
      const script = 'id -u; id -G; echo more >> a/b && cat "$HEDDLE_DIR/a/b" > /dev/stdout; printf %s "$HOME" >&2';
      await rig.run("a", sh(script), { ...as(61001), files: { "a/b": "some " } });
      expect(rig.output("a")).toBe("61001\n61001\nsome more\n");
      const outside = dirname(rig.output("a", "stderr"));
      expect(existsSync(outside)).toBe(true);
      await rig.reopen(() => expect(existsSync(outside)).toBe(false));
    });

    test("a preferred directory that is closed to the user gives way to the container's own", async () => {
      const rig = await rigFor(open);
      const outcome = await rig.run("a", sh('[ "$(pwd -P)" = "$HEDDLE_DIR" ]'), { ...as(61001), preferCwd: rig.dir });
      expect(outcome.exitCode).toBe(0);
    });

    test("a command in a folder that is closed to the user is said to be so, whether or not it is there", async () => {
      const rig = await rigFor(open);
      const folder = scratchDir(0o700);
      writeFileSync(`${folder}/tool`, "#!/bin/sh\n", { mode: 0o755 });
      const closed = `command is in a folder that is closed to the user that runs this tenant's work: ${folder}`;
      expect((await rig.run("a", [`${folder}/tool`], as(61001))).message).toBe(`${closed}/tool`);
      expect((await rig.run("b", [`${folder}/none`], as(61001, [61005]))).message).toBe(`${closed}/none`);
      const onPath = { ...as(61001), env: { PATH: folder } };
      expect((await rig.run("c", ["tool"], onPath)).message).toBe("command not found: tool");
    });

    test("an account keeps its groups, its environment and the usual signals", async () => {
      const rig = await rigFor(open);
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
      const rig = await rigFor(open, scratchDir(0o755));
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

    test.runIf(IS_LINUX)(
      "a tenant can neither look into nor signal another's process, nor reach the keeper",
      async () => {
        const rig = await rigFor(open, scratchDir(0o755));
        rig.start("a", sh("echo $$; exec sleep 600"), { ...as(61001), env: { SECRET: "x" } });
        const [pid, keeper] = [await rig.pid("a"), keeperOf(rig.layout.root)];
        const ofProcess = [
          `grep -q SECRET /proc/${pid}/environ`,
          `ls /proc/${pid}/cwd/`,
          `ls /proc/${pid}/fd`,
          `true > /proc/${pid}/fd/1`,
          `kill -0 ${pid}`,
        ];
        const ofKeeper = [
          `cat /proc/${keeper}/environ`,
          `kill -0 ${keeper}`,
          `test -S ${rig.layout.keeper}/socket`,
          `ls ${rig.layout.work}`,
          `ls ${rig.layout.logs}`,
          `touch ${rig.layout.work}/planted`,
        ];
        const succeeding = async (id, options) => {
          const script = 'for try; do sh -c "$try" > /dev/null 2>&1 && echo "$try"; done';
          await rig.run(id, sh(script, "sh", ...ofProcess, ...ofKeeper), options);
          return rig.output(id).split("\n").slice(0, -1);
        };
        expect(await succeeding("other", as(61002))).toEqual([]);
        // The same tries do work for those who have the right.
        expect(await succeeding("same", as(61001))).toEqual(ofProcess);
        expect(await succeeding("root", {})).toEqual(expect.arrayContaining(ofKeeper.slice(1)));
      },
    );

    test.runIf(IS_LINUX)("work inherits no open file but its own three, however it is started", async () => {
      const rig = await rigFor(open);
      for (const [id, user] of Object.entries({ a: as(61001), b: as(61001, [61005]) })) {
        await rig.run(id, sh("ls /proc/$$/fd; true"), user);
        expect(rig.output(id)).toBe("0\n1\n2\n");
      }
    });

    test.runIf(IS_LINUX)("a tenant cannot load its processes onto another's container by naming it", async () => {
      const rig = await rigFor(open);
      rig.start("a", sh('echo "$HEDDLE_DIR"; exec sleep 600'), { ...as(61001), maxProcesses: 2 });
      await rig.printed("a", "\n");
      const env = { HEDDLE_DIR: rig.output("a").trim() };
      for (let count = 0; count < 3; count++) {
        const stranger = spawn("/bin/sleep", ["600"], { env, uid: 61002, gid: 61002, detached: true, stdio: "ignore" });
        onTestFinished(() => stranger.kill("SIGKILL"));
      }
      for (let samples = 0; samples < 3; samples++) await once(rig.driver, "sample");
      expect(rig.driver.containers.get("a").state).toBe("running");
    });

    test("clean-up does not follow a tenant's links", async () => {
      const rig = await rigFor(open, scratchDir(0o755));
      mkdirSync(`${rig.dir}/precious`);
      writeFileSync(`${rig.dir}/precious/file`, "");
      expect((await rig.run("a", ["ln", "-s", `${rig.dir}/precious`, "link"], as(61001))).exitCode).toBe(0);
      await expect.poll(() => readdirSync(rig.layout.work)).toEqual([]);
      expect(readdirSync(`${rig.dir}/precious`)).toEqual(["file"]);
    });

    test.runIf(IS_LINUX)("a tenant's daemon is killed with its container", async () => {
      const rig = await rigFor(open);
      await rig.run("a", sh("setsid sleep 600 > /dev/null 2>&1 & echo $!"), as(61001));
      expect(isAlive(Number(rig.output("a")))).toBe(false);
      expect(rig.output("a")).toMatch(/^\d+\n$/);
    });
  });
}

/** What every driver must do so that one container's excess, or a full disk, harms no other. */
import { statSync, writeFileSync } from "node:fs";
import { describe, expect, test } from "vitest";
import { KEPT_BYTES, logPath, readRing } from "../../src/agent/logs/ring.ts";
import { release, rigFor } from "./rig.ts";
import { IS_LINUX, isAlive, limitFileSize, sh, untilExists } from "./scratch.ts";

export function describeLimits(open) {
  describe("excess", () => {
    test("a flood of output fills only its own log, at a bounded rate, while other work runs", async () => {
      const rig = await rigFor(open);
      const path = logPath(rig.layout.logs, "flood", "stdout");
      const written = () => readRing(path, 0, 0).size;
      const beganMs = performance.now();
      rig.start("flood", ["yes"]);
      await expect.poll(written).toBeGreaterThan(4 * KEPT_BYTES);
      expect([(await rig.run("a", sh("echo heard; exit 3"))).exitCode, rig.output("a")]).toEqual([3, "heard\n"]);
      // 64 KiB each 2 ms, after a second's worth at once. A slow machine only stays further under this.
      if (IS_LINUX) expect(written()).toBeLessThan((performance.now() - beganMs + 1010) * 32 * 1024);
      rig.apply({ stop: [release("flood")] });
      expect((await rig.outcome("flood")).reason).toBe("released");
      expect(statSync(path).size).toBeLessThan(1.01 * KEPT_BYTES);
    });

    test("a container that keeps forking is killed whole, and its neighbour is not", async () => {
      const rig = await rigFor(open);
      rig.start("a", sh(`${untilExists(`${rig.dir}/go`)}; exit 3`));
      // It stops by itself at 300, so that it is harmless should the cap fail.
      const leave = IS_LINUX ? "setsid" : "";
      const forker = `for i in $(seq 150); do sleep 600 & echo $!; ${leave} sleep 600 & echo $!; sleep 0.01; done; wait`;
      expect(await rig.run("forker", sh(forker), { maxProcesses: 20 })).toEqual({
        reason: "exited",
        signal: "SIGKILL",
        message: "killed for running more than 20 processes",
      });
      expect(isAlive(rig.output("forker").trim().split("\n").join(","))).toBe(false);
      writeFileSync(`${rig.dir}/go`, "");
      expect((await rig.outcome("a")).exitCode).toBe(3);
    });

    test.runIf(IS_LINUX)("a disk that takes no writes loses no outcome, and lost output is marked", async () => {
      const rig = await rigFor(open);
      const [full, freed] = [`${rig.dir}/full`, `${rig.dir}/freed`];
      rig.start("ends", sh(`echo up; ${untilExists(full)}; exit 7`));
      rig.start("stopped", sh("echo up; sleep 600"));
      const talk = `echo before; ${untilExists(full)}; echo 12345; touch ${full}.said; ${untilExists(freed)}; echo after`;
      rig.start("talks", sh(talk));
      await Promise.all(["ends", "stopped", "talks"].map((id) => rig.printed(id, "\n")));

      const free = limitFileSize(rig.layout.root);
      writeFileSync(full, "");
      await expect.poll(() => statSync(`${full}.said`)).toBeDefined();
      rig.apply({ stop: [release("stopped")] });
      const fault = "the machine cannot write to its disk (EFBIG)";
      expect(await rig.run("new", ["true"])).toEqual({ reason: "pressure", message: `not started: ${fault}` });
      await Promise.all([rig.outcome("ends"), rig.outcome("stopped")]);
      await rig.reopen();
      expect(rig.driver.fault).toBe(fault);

      free();
      await expect.poll(() => rig.driver.fault).toBeUndefined();
      writeFileSync(freed, "");
      await rig.outcome("talks");
      // With nothing left to run the keeper exits, and the next has only the disk to go by.
      await rig.reopen();
      expect([(await rig.outcome("ends")).exitCode, (await rig.outcome("stopped")).reason]).toEqual([7, "released"]);
      expect(rig.output("talks")).toBe("before\n\n[heddle: 6 bytes lost to a full disk]\nafter\n");
      expect((await rig.run("next", ["true"])).exitCode).toBe(0);
    });
  });
}

/** Excesses that only a guest can be put through. */
import { execFileSync } from "node:child_process";
import { mkdirSync, rmSync, writeFileSync } from "node:fs";
import { expect, onTestFinished, test } from "vitest";
import { rigFor } from "../agent/rig.ts";
import { scratchDir, sh, untilExists } from "../agent/scratch.ts";
import { openCgroupDriver } from "./guest.ts";

test("a container that forks without end is killed whole, while others start and run", async () => {
  const rig = await rigFor(openCgroupDriver);
  rig.start("old", sh(`${untilExists(`${rig.dir}/go`)}; exit 3`));
  const bomb = ["perl", "-MPOSIX", "-e", '$| = 1; print "up\\n"; fork or setsid while 1'];
  rig.start("bomb", bomb, { maxProcesses: 25, user: { uid: 61001, gid: 61001, groups: [] } });
  await rig.printed("bomb", "up");
  expect((await rig.run("new", ["true"])).exitCode).toBe(0);
  expect((await rig.outcome("bomb")).message).toBe("killed for running more than 25 processes");
  writeFileSync(`${rig.dir}/go`, "");
  expect((await rig.outcome("old")).exitCode).toBe(3);
});

test("a disk that is really full loses no outcome, and starts nothing until it has room", async () => {
  const dir = scratchDir();
  const disk = `${dir}/disk`;
  mkdirSync(disk);
  execFileSync("mount", ["-t", "tmpfs", "-o", "size=24m", "tmpfs", disk]);
  onTestFinished(() => void execFileSync("umount", ["--lazy", disk]));
  const rig = await rigFor(openCgroupDriver, dir, `${disk}/data`);
  rig.start("old", sh(`${untilExists(`${dir}/go`)}; echo unheard; exit 7`));
  await expect.poll(() => rig.driver.containers.get("old").state).toBe("running");

  expect(() => writeFileSync(`${disk}/filler`, Buffer.alloc(25 << 20))).toThrow("ENOSPC");
  await expect.poll(() => rig.driver.fault).toBe("the machine's disk is full");
  expect(await rig.run("new", ["true"])).toMatchObject({
    reason: "pressure",
    message: expect.stringMatching("ENOSPC"),
  });
  await rig.reopen(() => writeFileSync(`${dir}/go`, ""));
  expect((await rig.outcome("old")).exitCode).toBe(7);

  rmSync(`${disk}/filler`);
  await expect.poll(() => rig.driver.fault).toBeUndefined();
  await rig.reopen();
  expect([(await rig.outcome("old")).exitCode, (await rig.run("next", ["true"])).exitCode]).toEqual([7, 0]);
});

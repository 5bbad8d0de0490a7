/** What every driver must do for a node that lends. */
import { statSync } from "node:fs";
import { describe, expect, test } from "vitest";
import { release, rigFor } from "./rig.ts";
import { eater, isAlive, keeperOf, sh, update } from "./scratch.ts";

const LENDING = { warmupMs: 0, windowMs: 1000, evictAt: 0.9, capacityMiB: 300 };

async function samplesPass(rig, count) {
  let seen = 0;
  rig.driver.on("sample", () => seen++);
  await expect.poll(() => seen).toBeGreaterThanOrEqual(count);
}

export function describeLending(open) {
  describe("pausing", () => {
    async function ticking(options?) {
      const rig = await rigFor(open);
      const path = `${rig.dir}/ticks`;
      const script = `trap 'exit 7' TERM; : > ${path}; (while :; do echo >> ${path}; sleep 0.01; done) & echo $$; wait`;
      rig.start("a", sh(script), options);
      const ticks = () => statSync(path, { throwIfNoEntry: false })?.size ?? 0;
      const staysStill = async () => {
        await samplesPass(rig, 2);
        const before = ticks();
        await samplesPass(rig, 2);
        expect(ticks()).toBe(before);
      };
      const goesOn = () => expect.poll(ticks).toBeGreaterThan(ticks() + 2);
      return { rig, staysStill, goesOn };
    }

    test("the whole tree holds still, also across a restart, until an update without a pause", async () => {
      const { rig, staysStill, goesOn } = await ticking();
      await goesOn();
      expect(await rig.update("a", 1, { paused: true })).toBeUndefined();
      await rig.reopen();
      await staysStill();
      expect(rig.status("a").paused).toBe(true);
      await rig.update("a", 2);
      await goesOn();
      expect(rig.status("a").paused).toBeUndefined();
    });

    test("one that comes with the launch holds from the start", async () => {
      const { rig, staysStill, goesOn } = await ticking({ terms: { update: update(1, { paused: true }) } });
      await staysStill();
      await rig.update("a", 2);
      await goesOn();
    });

    test("a paused container that is stopped gets its SIGTERM", async () => {
      const { rig, goesOn } = await ticking();
      await goesOn();
      await rig.update("a", 1, { paused: true });
      rig.apply({ stop: [release("a")] });
      expect(await rig.outcome("a")).toMatchObject({ reason: "released", exitCode: 7 });
    });

    test("a container that is being stopped is not paused", async () => {
      const rig = await rigFor(open);
      rig.start("a", sh("trap '' TERM; echo $$; sleep 600"), { stopGraceMs: 600_000 });
      const pid = await rig.pid("a");
      rig.apply({ stop: [release("a")] });
      expect(await rig.update("a", 1, { paused: true })).toMatchObject({ code: "not-applied" });
      process.kill(-pid, "SIGKILL");
    });
  });

  describe("lending", () => {
    test("past evictAt opportunistic work is killed, with no agent, by a policy that an earlier keeper was given", async () => {
      const rig = await rigFor(open);
      rig.apply({ lending: LENDING });
      const keeper = keeperOf(rig.layout.root);
      await rig.reopen(() => expect.poll(() => isAlive(keeper)).toBe(false));
      rig.start("owner", eater(160));
      rig.start("borrower", eater(120), { execution: "opportunistic" });
      rig.start("small", sh("echo $$; sleep 600"), { execution: "opportunistic" });
      const [owner, borrower, small] = await Promise.all(["owner", "borrower", "small"].map(rig.pid));
      process.kill(borrower, "SIGUSR2");
      await expect.poll(() => rig.usage("borrower")?.memoryMiB).toBeGreaterThan(120);
      await rig.reopen(async () => {
        process.kill(owner, "SIGUSR2");
        await expect.poll(() => isAlive(borrower)).toBe(false);
      });
      expect(await rig.outcome("borrower")).toMatchObject({ reason: "pressure", signal: "SIGKILL" });
      expect([owner, small].map(isAlive)).toEqual([true, true]);
    });

    test("opportunistic work that wants CPU is told from work that sleeps", async () => {
      const rig = await rigFor(open);
      rig.start("busy", sh("echo $$; while :; do :; done"), { execution: "opportunistic" });
      rig.start("asleep", sh("echo $$; exec sleep 600"), { execution: "opportunistic" });
      let runnable = [];
      rig.driver.on("sample", (_sample, interval) => {
        runnable = interval?.runnable ?? runnable;
      });
      await expect.poll(() => runnable).toEqual(["busy"]);
    });
  });
}

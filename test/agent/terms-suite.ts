/** What every driver must do with a container's terms. */
import { describe, expect, test } from "vitest";
import { release, rigFor } from "./rig.ts";
import { eater, eviction, IS_LINUX, isAlive, killScoreOf, numberIn, sh, update } from "./scratch.ts";

export function describeTerms(open) {
  describe("leases", () => {
    const leaseFor = (ms, renewal) => ({ endsAt: Date.now() + ms, stops: true, renewal });

    test("one ends with no driver attached, by a clock that may differ from the server's", async () => {
      const rig = await rigFor(open);
      rig.start("a", sh(`echo $$ > ${rig.dir}/pid; sleep 600`));
      const pid = await numberIn(`${rig.dir}/pid`);
      const lease = leaseFor(500 + 3_600_000);
      rig.apply({ terms: [{ id: "a", lease }], clockLeadMs: -3_600_000 });
      await rig.reopen(() => expect.poll(() => isAlive(pid)).toBe(false));
      expect(await rig.outcome("a")).toMatchObject({ reason: "lease-expired", signal: "SIGTERM" });
      expect(rig.driver.containers.get("a").finishedAt).toBeGreaterThanOrEqual(lease.endsAt - 3_600_000);
    });

    test("a renewal puts the end off and shows in the status file, unless it comes too late", async () => {
      const rig = await rigFor(open);
      rig.start("renewed", sh("echo up; sleep 600"));
      rig.start("late", sh("trap 'echo term' TERM; echo up; while :; do sleep 0.02; done"), { stopGraceMs: 600_000 });
      await Promise.all([rig.printed("renewed", "up"), rig.printed("late", "up")]);
      rig.apply({ terms: ["renewed", "late"].map((id) => ({ id, lease: leaseFor(1000) })) });
      const lease = leaseFor(600_000, 7);
      rig.apply({ terms: [{ id: "renewed", lease }] });
      await rig.printed("late", "term");
      rig.apply({ terms: [{ id: "late", lease }] });
      await expect.poll(() => rig.driver.containers.get("late").renewal).toEqual({ id: 7, late: true });
      expect(rig.driver.containers.get("renewed")).toMatchObject({ renewal: { id: 7 } });
      expect(rig.driver.containers.get("renewed").stop).toBeUndefined();
      expect(rig.status("renewed").leaseEndsAt).toBe(lease.endsAt);
      rig.apply({ terms: [{ id: "late", eviction: eviction(Date.now(), 0, 0) }] });
      expect(await rig.outcome("late")).toMatchObject({ reason: "lease-expired" });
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

  describe("updates", () => {
    test("a process that has grown may use more, and one that has shrunk may not", async () => {
      const rig = await rigFor(open);
      rig.start("a", eater(120), { memoryMiB: 100 });
      const pid = await rig.pid("a");
      expect(await rig.update("a", 1, { memoryMiB: 400 })).toBeUndefined();
      process.kill(pid, "SIGUSR2");
      await expect.poll(() => rig.usage("a")?.memoryMiB).toBeGreaterThan(120);
      const smaller = { memoryMiB: 200, cpuMillis: 2000 };
      expect(await rig.update("a", 2, smaller)).toBeUndefined();
      expect(rig.status("a").resources).toEqual({ ...smaller, gpus: 0 });
      process.kill(pid, "SIGUSR2");
      expect(await rig.outcome("a")).toMatchObject({
        reason: "out-of-memory",
        message: expect.stringContaining("200"),
      });
    });

    test("a shrink below what is in use changes nothing at all, and the process lives", async () => {
      const rig = await rigFor(open);
      rig.start("a", eater(100));
      const pid = await rig.pid("a");
      const before = rig.status("a");
      process.kill(pid, "SIGUSR2");
      await rig.printed("a", "has 100");
      expect(await rig.update("a", 1, { memoryMiB: 90, cpuMillis: 3000, execution: "opportunistic" })).toEqual({
        code: "memory-in-use",
        message: expect.stringMatching(/needs 1\d\d MiB .* 90 MiB$/),
      });
      process.kill(pid, "SIGUSR2");
      await expect.poll(() => rig.usage("a")?.memoryMiB).toBeGreaterThan(200);
      expect([rig.status("a"), isAlive(pid)]).toEqual([before, true]);
    });

    test("each is applied once and none after a newer one, also across a restart", async () => {
      const rig = await rigFor(open);
      rig.start("a", sh("echo $$; sleep 600"));
      await rig.pid("a");
      await rig.update("a", 2, { cpuMillis: 2000 });
      await rig.reopen();
      rig.apply({ terms: [2, 1].map((id) => ({ id: "a", update: update(id, { cpuMillis: 500 }) })) });
      await rig.reopen();
      expect([rig.status("a").resources.cpuMillis, rig.driver.containers.get("a").update]).toEqual([2000, { id: 2 }]);
    });

    test("one that comes with the launch gives the size and type to start with", async () => {
      const rig = await rigFor(open);
      const given = update(1, { memoryMiB: 64, execution: "opportunistic" });
      await rig.run("a", sh('echo $HEDDLE_MEMORY_MIB; cat "$HEDDLE_STATUS_FILE"'), {
        memoryMiB: 0,
        terms: { update: given },
      });
      const status = { container: "a", resources: given.resources, execution: "opportunistic" };
      expect([rig.output("a"), rig.driver.containers.get("a").update]).toEqual([
        `64\n${JSON.stringify(status)}`,
        { id: 1 },
      ]);
    });

    test("GPUs cannot change", async () => {
      const rig = await rigFor(open);
      rig.start("a", sh("echo $$; sleep 600"));
      await rig.pid("a");
      expect(await rig.update("a", 1, { gpus: 1, memoryMiB: 1024 })).toMatchObject({ code: "not-applied" });
      expect(rig.status("a").resources.memoryMiB).toBe(512);
    });

    test("the status file is whole whenever it is read", async () => {
      const rig = await rigFor(open);
      rig.start("a", sh('echo $$; while read -r line < "$HEDDLE_STATUS_FILE"; [ "$line" ]; do :; done'));
      const pid = await rig.pid("a");
      for (let id = 1; id <= 30; id++) await rig.update("a", id, { memoryMiB: 512 + id });
      expect(isAlive(pid)).toBe(true);
    });

    test.runIf(IS_LINUX)("opportunistic work is the kernel's first to kill, until it is promoted", async () => {
      const rig = await rigFor(open);
      rig.start("a", sh("sleep 600 & echo $!; wait"), { execution: "opportunistic" });
      const child = await rig.pid("a");
      await expect.poll(() => killScoreOf(child)).toBe(1000);
      await rig.update("a", 1, { execution: "guaranteed" });
      expect([killScoreOf(child), rig.status("a").execution]).toEqual([Math.max(0, killScoreOf("self")), "guaranteed"]);
      await rig.update("a", 2, { execution: "opportunistic" });
      expect([killScoreOf(child), rig.status("a").execution]).toEqual([1000, "opportunistic"]);
    });
  });
}

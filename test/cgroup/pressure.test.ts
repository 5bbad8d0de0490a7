/** Guaranteed work beside more opportunistic work than the node has memory for. */
import { mkdirSync, rmdirSync } from "node:fs";
import { expect, onTestFinished, test } from "vitest";
import { read, write } from "../../src/agent/cgroup/files.ts";
import { ProcTable } from "../../src/agent/keeper/proc-table.ts";
import { openDriver } from "../../src/agent/keeper-driver.ts";
import { MockServer } from "../agent/mock-server.ts";
import { release, rigFor } from "../agent/rig.ts";
import { eviction, keeperOf, sh, update } from "../agent/scratch.ts";
import { cpuSharesOf, groupsIn, SPIN, SUBTREE } from "./guest.ts";

const MiB = 2 ** 20;
const CAPACITY_MIB = 256;
const RUNS = 20;
const processes = new ProcTable();

/** Fills so much memory at once, and keeps it while `then` runs. */
const holding = (sizeMiB, then) => `dd if=/dev/zero bs=${sizeMiB}M count=1 | { head -c 1 > /dev/null; ${then}; }`;

/** A node whose memory really ends at its capacity. The tests themselves are outside it, or they would be paged out. */
async function smallNode() {
  const subtree = "/sys/fs/cgroup/small-node";
  mkdirSync(subtree);
  onTestFinished(() => rmdirSync(subtree));
  write(subtree, "cgroup.subtree_control", "+cpu +memory +pids");
  write(subtree, "memory.max", CAPACITY_MIB * MiB);
  const rig = await rigFor((layout) => openDriver(layout, subtree));
  rig.apply({ lending: { warmupMs: 0, windowMs: 1000, evictAt: 0.95, capacityMiB: CAPACITY_MIB } });
  return rig;
}

test("a guaranteed process that grows at once to its limit on a crowded node is never killed, with no server or agent", async () => {
  const rig = await smallNode();
  // It keeps the keeper from leaving between runs.
  rig.start("anchor", ["sleep", "600"]);
  const keeper = keeperOf(rig.layout.root);
  const killers = { keeper: 0, kernel: 0 };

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
      if (run % 2 === 1) process.kill(keeper, "SIGSTOP");
      try {
        process.kill(pid, "SIGCONT");
        await expect.poll(() => processes.info(pid)).toBeUndefined();
      } finally {
        process.kill(keeper, "SIGCONT");
      }
    });

    expect(await rig.outcome(owner)).toMatchObject({ reason: "exited", exitCode: 0 });
    rig.apply({ stop: borrowers.map(release) });
    const evicted = (await Promise.all(borrowers.map(rig.outcome))).filter(({ reason }) => reason === "pressure");
    expect(evicted.length).toBeGreaterThanOrEqual(3);
    await expect.poll(() => read(rig.driver.containers.get("anchor").group, "memory.high")).toBe("max");
    for (const { message } of evicted) killers[message.includes("kernel") ? "kernel" : "keeper"] += 1;
  }
  console.log(`Evictions in ${RUNS} runs: ${killers.keeper} by the keeper, ${killers.kernel} by the kernel`);
  expect([killers.keeper > 0, killers.kernel > 0]).toEqual([true, true]);
}, 600_000);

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
  expect([outcome.signal, groupsIn(SUBTREE).length]).toEqual(["SIGKILL", 2]);
});

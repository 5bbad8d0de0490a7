import { expect, onTestFinished, test } from "vitest";
import { startWitness, submitWitnesses, witnessOf } from "../../scripts/demo/witness.ts";
import { TestCluster } from "../support/cluster.ts";

const NODE = ["--driver", "process", "--cpu", "4", "--memory", "1Gi"];
/** Long enough for a busy machine to start the work and take the server down first. */
const LEASE_MS = 6000;

async function start(flags = []) {
  const cluster = await TestCluster.start({ agent: false });
  onTestFinished(() => cluster.stop());
  const agent = await cluster.addAgent("a", [...NODE, ...flags]);
  return { cluster, heddle: cluster.heddle, agent };
}

test.for(["the server is", "the server and the agent are"])(
  "a lease ends while %s down, and a renewed one does not",
  async (down) => {
    const { cluster, heddle, agent } = await start();
    const app = await submitWitnesses(cluster, "leased", { count: 2, lease: { durationMs: LEASE_MS } });
    const [lapsing, renewed] = await Promise.all([0, 1].map((nth) => witnessOf(cluster, app, nth)));
    const { allocatedAt, leaseEndsAt } = await heddle.getContainer(lapsing.id);
    expect(leaseEndsAt).toBe(allocatedAt + LEASE_MS);
    const renewal = await heddle.update(renewed.id, { lease: { durationMs: 3_600_000 } });
    const daemons = down.includes("agent") ? [cluster.server, agent] : [cluster.server];
    for (const daemon of daemons) await daemon.kill();
    expect(lapsing.signalledAt).toBeUndefined();

    await expect.poll(() => lapsing.signalledAt).toBeGreaterThanOrEqual(leaseEndsAt);
    expect(lapsing.notes[0].status.leaseEndsAt).toBeGreaterThanOrEqual(leaseEndsAt);
    expect((await renewed.next(10)).status.leaseEndsAt).toBeGreaterThanOrEqual(renewal.leaseEndsAt);

    const backAt = Date.now();
    for (const daemon of daemons) await daemon.start();
    await expect.poll(async () => (await heddle.getContainer(lapsing.id)).state).toBe("finished");
    const { outcome, finishedAt } = await heddle.getContainer(lapsing.id);
    expect(outcome).toMatchObject({ reason: "lease-expired", exitCode: 0 });
    expect(finishedAt).toBeLessThan(backAt);

    renewed.exit();
    await heddle.wait(app);
    expect((await heddle.getContainer(renewed.id)).outcome).toMatchObject({ reason: "exited", exitCode: 0 });
    expect([renewed.signalledAt, renewed.pids.length]).toEqual([undefined, 1]);
  },
);

test("a process that ignores the end of its lease is killed, and its job fails", async () => {
  const { cluster, heddle } = await start();
  const lease = { durationMs: LEASE_MS };
  const stubborn = await startWitness(cluster, "stubborn", { lease, onSigterm: "ignore", stopGraceMs: 500 });
  expect((await heddle.wait(stubborn.app)).state).toBe("failed");
  const { outcome, leaseEndsAt } = await heddle.getContainer(stubborn.id);
  expect(outcome).toMatchObject({ reason: "lease-expired", signal: "SIGKILL" });
  expect(stubborn.signalledAt).toBeGreaterThanOrEqual(leaseEndsAt);
  const types = (await Array.fromAsync(heddle.events(stubborn.app))).map(({ type }) => type);
  expect(types.slice(-3)).toEqual(["container.expiring", "container.finished", "app.finished"]);
});

test("a lease that demotes leaves the same process running as opportunistic", async () => {
  const { cluster } = await start();
  const witness = await startWitness(cluster, "brief", { lease: { durationMs: 3000, onExpiry: "demote" } });
  await expect.poll(() => witness.notes.at(-1).status.execution).toBe("opportunistic");
  expect((await witness.next(10)).status.leaseEndsAt).toBeUndefined();
  expect([witness.signalledAt, witness.pids.length]).toEqual([undefined, 1]);
});

test("a gang's members see their peers in index order, and are retried as one when one fails", async () => {
  const { cluster, heddle } = await start(["--address", "host-a"]);
  const app = await submitWitnesses(cluster, "gang", {
    count: 3,
    gang: true,
    retries: 1,
    resources: { cpuMillis: 2000 },
  });
  expect((await heddle.listContainers({ app })).items).toEqual([]);
  await cluster.addAgent("b", [...NODE, "--address", "host-b"]);

  async function assemble(first) {
    const members = await Promise.all([0, 1, 2].map((nth) => witnessOf(cluster, app, first + nth)));
    const containers = await Promise.all(members.map(({ id }) => heddle.getContainer(id)));
    const addresses = containers.toSorted((a, b) => a.index - b.index).map(({ address }) => address);
    expect(new Set(addresses)).toEqual(new Set(["host-a", "host-b"]));
    expect(members.map(({ notes }) => notes[0].peers)).toEqual(Array(3).fill(addresses.join(",")));
    return members;
  }

  const failed = await assemble(0);
  failed[1].exit(3);
  const retried = await assemble(3);
  expect(failed.map(({ signalledAt }) => signalledAt !== undefined)).toEqual([true, false, true]);
  for (const member of retried) member.exit();
  expect((await heddle.wait(app)).state).toBe("succeeded");

  const containers = await Array.fromAsync(heddle.containers({ app }));
  expect(containers.map(({ outcome }) => `${outcome.reason} ${outcome.exitCode}`)).toEqual([
    ...["cancelled 0", "exited 3", "cancelled 0"],
    ...Array(3).fill("exited 0"),
  ]);
  const lastEndAt = Math.max(...containers.slice(0, 3).map(({ finishedAt }) => finishedAt));
  for (const { startedAt } of containers.slice(3)) expect(startedAt).toBeGreaterThanOrEqual(lastEndAt);
});

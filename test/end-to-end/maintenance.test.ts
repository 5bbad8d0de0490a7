import { expect, onTestFinished, test } from "vitest";
import { startWitness, witnessOf } from "../../scripts/demo/witness.ts";
import { TestCluster } from "../support/cluster.ts";
import { processesUsing } from "../support/processes.ts";

const NODE = ["--driver", "process", "--cpu", "4", "--memory", "1Gi"];
/** Its own grace outlasts any test, so only a deadline can end it. */
const STUBBORN = { onSigterm: "ignore", stopGraceMs: 3_600_000, placement: { preferNodes: ["a"] } } as const;

async function start() {
  const cluster = await TestCluster.start({ agent: false });
  onTestFinished(() => cluster.stop());
  const { heddle } = cluster;
  const addNode = (name, flags = []) => cluster.addAgent(name, [...NODE, ...flags]);
  const reaches = ({ id }, state) => expect.poll(async () => (await heddle.getContainer(id)).state).toBe(state);

  /** Node `a` is emptied of a stubborn process, which was warned, and whose job succeeds on `b` with no retry to spend. */
  async function expectMoved(stubborn) {
    const successor = await witnessOf(cluster, stubborn.app, 1);
    await expect.poll(async () => (await heddle.getNode("a")).state).toBe("drained");
    expect(stubborn.signalledAt).toBeDefined();
    expect(stubborn.notes.at(-1).status).toMatchObject({ evictionReason: "drained", deadlineAt: expect.any(Number) });
    successor.exit();
    expect((await heddle.wait(stubborn.app)).state).toBe("succeeded");
    const containers = await Array.fromAsync(heddle.containers({ app: stubborn.app }));
    expect(containers).toMatchObject([
      { node: "a", outcome: { reason: "drained", signal: "SIGKILL" } },
      { node: "b", outcome: { reason: "exited", exitCode: 0 } },
    ]);
    expect(containers[1].startedAt).toBeGreaterThanOrEqual(containers[0].finishedAt);
    const events = await Array.fromAsync(heddle.events(stubborn.app));
    return events.find(({ type }) => type === "container.preempting");
  }
  return { cluster, heddle, addNode, reaches, expectMoved };
}

test("a drain's deadline ends a process that ignores SIGTERM, and its job succeeds elsewhere", async () => {
  const { cluster, heddle, addNode, expectMoved } = await start();
  await Promise.all([addNode("a"), addNode("b")]);
  const stubborn = await startWitness(cluster, "stubborn", STUBBORN);
  const { actions, deadlineAt } = await heddle.drainNode("a", { deadlineMs: 4000 });
  expect(actions).toMatchObject([{ container: stubborn.id, action: "stop" }]);
  expect(await expectMoved(stubborn)).toMatchObject({ deadlineAt });
});

test("the agent keeps a drain's deadline while the server is down", async () => {
  const { cluster, heddle, addNode, expectMoved } = await start();
  await Promise.all([addNode("a"), addNode("b")]);
  const stubborn = await startWitness(cluster, "stubborn", STUBBORN);
  await heddle.drainNode("a", { deadlineMs: 5000 });
  await expect.poll(() => stubborn.notes.at(-1).status.evictionReason).toBe("drained");
  await cluster.server.kill();
  expect(processesUsing(cluster.dir)).toContain(stubborn.pids[0]);
  await expect.poll(() => processesUsing(cluster.dir)).not.toContain(stubborn.pids[0]);
  await cluster.server.start();
  await expectMoved(stubborn);
});

test("`agent leave --in` drains its machine by then", async () => {
  const { cluster, addNode, expectMoved } = await start();
  const [agent] = await Promise.all([addNode("a"), addNode("b")]);
  const stubborn = await startWitness(cluster, "stubborn", STUBBORN);
  const result = await cluster.cli(["agent", "leave", "--in", "4s", "--data", agent.dataDir]);
  expect(result).toMatchObject({ code: 0 });
  const { at, deadlineAt } = await expectMoved(stubborn);
  expect(deadlineAt - at).toBeLessThanOrEqual(4000);
});

test("a node with `--ends-in` drains itself by its end, and takes no lease that would outlast it", async () => {
  const { cluster, heddle, addNode, expectMoved } = await start();
  await addNode("b");
  await addNode("a", ["--ends-in", "10s"]);
  const { endsAt } = await heddle.getNode("a");
  const stubborn = await startWitness(cluster, "stubborn", STUBBORN);
  for (const lease of [{ durationMs: 60_000 }, "forever"]) {
    const { id } = await startWitness(cluster, "long", { lease, placement: STUBBORN.placement });
    expect((await heddle.getContainer(id)).node).toBe("b");
  }
  expect((await expectMoved(stubborn)).deadlineAt).toBeLessThanOrEqual(endsAt);
});

test("a CPU shrink pauses work, and the same process resumes when the node grows back", async () => {
  const { cluster, heddle, addNode, reaches } = await start();
  await addNode("a");
  const resources = { cpuMillis: 2000 };
  const pausable = await startWitness(cluster, "pausable", { resources, onPreempt: "pause" });
  const bystander = await startWitness(cluster, "bystander", { resources });
  const plan = await heddle.resizeNode("a", { resources, deadlineMs: 1000 });
  expect(plan).toMatchObject({ actions: [{ container: pausable.id, action: "pause" }], lostCpuSeconds: 0 });
  await reaches(pausable, "paused");
  const written = pausable.notes.length;
  await bystander.next(10);
  expect(pausable.notes).toHaveLength(written);

  await heddle.resizeNode("a", { resources: { cpuMillis: 4000 } });
  await reaches(pausable, "running");
  expect((await pausable.next()).status.deadlineAt).toBeUndefined();
  for (const witness of [pausable, bystander]) {
    witness.exit();
    expect([(await heddle.wait(witness.app)).state, witness.pids.length]).toEqual(["succeeded", 1]);
  }
});

test("calling off a drain spares a process that was warned, also on its machine", async () => {
  const { cluster, heddle, addNode } = await start();
  await addNode("a");
  const witness = await startWitness(cluster, "spared", { stopGraceMs: 0 });
  const { deadlineAt } = await heddle.drainNode("a", { deadlineMs: 5000 });
  await expect.poll(() => witness.notes.at(-1).status.evictionReason).toBe("drained");
  await heddle.undrainNode("a");
  await expect.poll(Date.now).toBeGreaterThan(deadlineAt);
  expect((await witness.next()).status.evictionReason).toBeUndefined();
  expect(witness.signalledAt).toBeUndefined();
});

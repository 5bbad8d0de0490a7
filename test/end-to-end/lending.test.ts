import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { TestCluster } from "../support/cluster.ts";

/** So many more CPUs than the machine has that whatever else runs on it leaves room to lend. */
const NODE = ["--cpu", "1000", "--memory", "1Gi", "--driver", "process"];
const WARMUP_MS = 2000;

async function start(tenants = {}) {
  const cluster = await TestCluster.start({ agent: false });
  onTestFinished(() => cluster.stop());
  const { heddle } = cluster;
  await heddle.putConfig({
    tenants,
    policy: { oversubscription: { warmup: `${WARMUP_MS}ms` }, preemptionGrace: "8s" },
  });
  await cluster.addAgent("a", NODE);
  const path = (name) => join(cluster.workDir, name);
  const lines = (name) => (existsSync(path(name)) ? readFileSync(path(name), "utf8").split("\n").slice(0, -1) : []);
  /** Each container runs `prelude`, notes its process id in `NAME.INDEX`, and ticks until `end` is called for it. */
  async function job(name, count, cpus, { ask, prelude = ":", ...fields } = {}) {
    const script = `f="$0.$HEDDLE_INDEX"; ${prelude}; echo $$ >> "$f"; until [ -e "$f.end" ]; do echo >> "$f.ticks"; sleep 0.05; done`;
    const launch = { command: ["sh", "-c", script, path(name)] };
    const resources = { cpuMillis: 1000 * cpus, memoryMiB: 32 };
    const { id } = await heddle.submitApp({
      name,
      asks: [{ name: "main", count, resources, launch, ...ask }],
      ...fields,
    });
    const containers = () => Array.fromAsync(heddle.containers({ app: id }));
    const states = async () =>
      (await containers()).map(({ node, execution, state }) => `${node} ${execution} ${state}`);
    return {
      id,
      containers,
      reaches: (...expected) => expect.poll(states).toEqual(expected),
      pids: (index) => lines(`${name}.${index}`),
      ticks: (index) => lines(`${name}.${index}.ticks`).length,
      end: (index) => writeFileSync(path(`${name}.${index}.end`), ""),
    };
  }
  return { cluster, heddle, job, lines };
}

test("opportunistic work starts beside idle guaranteed work after the warm-up, and is promoted in place", async () => {
  const { heddle, job } = await start();
  const owner = await job("owner", 2, 500);
  const spare = await job("spare", 2, 300, { ask: { execution: "any" } });
  await spare.reaches("a opportunistic running", "a opportunistic running");
  const [[firstOwner], [firstSpare]] = await Promise.all([owner.containers(), spare.containers()]);
  // A sample is timed a little after the instant that it stands for.
  expect(firstSpare.allocatedAt - firstOwner.allocatedAt).toBeGreaterThan(WARMUP_MS - 250);
  expect((await heddle.getContainer(firstOwner.id)).history.length).toBeGreaterThan(0);

  owner.end(0);
  await spare.reaches("a guaranteed running", "a opportunistic running");
  owner.end(1);
  await spare.reaches("a guaranteed running", "a guaranteed running");
  for (const index of [0, 1]) spare.end(index);
  expect((await heddle.wait(spare.id)).state).toBe("succeeded");
  expect([0, 1].map((index) => spare.pids(index).length)).toEqual([1, 1]);
});

test("relocate moves a container to a second agent, and the two never run at once", async () => {
  const { cluster, job, lines } = await start();
  await job("owner", 1, 1000);
  const prelude = `echo start >> "$0.log"; trap 'sleep 1; echo end >> "$0.log"; exit 1' TERM`;
  const spare = await job("spare", 1, 300, { prelude, ask: { execution: "any", promote: "relocate" } });
  await expect.poll(() => spare.pids(0)).toHaveLength(1);
  await cluster.addAgent("b", NODE);
  await spare.reaches("a opportunistic finished", "b guaranteed running");
  await expect.poll(() => spare.pids(0)).toHaveLength(2);
  expect([(await spare.containers())[0].outcome.reason, lines("spare.log")]).toEqual([
    "relocated",
    ["start", "end", "start"],
  ]);
});

test("a preempted container is paused, and the same process resumes when the room is free again", async () => {
  const { heddle, job } = await start({ late: { min: { cpu: 1000 } } });
  const owner = await job("owner", 1, 1000, { ask: { onPreempt: "pause" } });
  // Work that is not yet known to have started is simply stopped.
  await owner.reaches("a guaranteed running");
  await expect.poll(() => owner.ticks(0)).toBeGreaterThan(0);
  const late = await job("late", 1, 1000, { tenant: "late" });
  await late.reaches("a guaranteed running");
  await owner.reaches("a guaranteed paused");
  const ticks = owner.ticks(0);
  await expect.poll(() => late.ticks(0)).toBeGreaterThan(late.ticks(0) + 10);
  expect(owner.ticks(0)).toBe(ticks);

  late.end(0);
  await owner.reaches("a guaranteed running");
  owner.end(0);
  expect([(await heddle.wait(owner.id)).state, owner.pids(0).length]).toEqual(["succeeded", 1]);
});

test("a follower gets all of an output that is longer than the log keeps", async () => {
  const { cluster } = await start();
  const { code, stdout } = await cluster.cli(["run", "--", "seq", "1", "5000000"]);
  expect([code, stdout.length, stdout.slice(-8)]).toEqual([0, 38_888_896, "5000000\n"]);
});

test("a node that was resized to more memory lets borrowers use it", async () => {
  const { cluster, heddle } = await start();
  await cluster.addAgent("small", ["--cpu", "1", "--memory", "32Mi", "--driver", "process"]);
  await heddle.resizeNode("small", { resources: { memoryMiB: 512 } });
  const launch = { command: ["python3", "-c", "import time; held = b'x' * 2**26; time.sleep(1)"] };
  const ask = { name: "main", execution: "opportunistic", requeue: false, placement: { nodes: ["small"] }, launch };
  const { id } = await heddle.submitApp({ name: "spare", asks: [{ ...ask, resources: { memoryMiB: 256 } }] });
  expect((await heddle.wait(id)).state).toBe("succeeded");
});

test("settings for a node that does not exist are applied with a warning", async () => {
  const { cluster } = await start();
  const stdin = "nodes: { A: { oversubscription: { cpu: { maxRatio: 1 } } } }";
  const { code, stderr } = await cluster.cli(["config", "apply", "-"], { stdin });
  expect([code, stderr.trim()]).toEqual([0, "No node is named A, so its settings do nothing yet. Did you mean a?"]);
});

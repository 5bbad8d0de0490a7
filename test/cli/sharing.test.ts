import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import type { App, Explanation } from "../../src/client/index.ts";
import { type Daemon, TestCluster } from "../support/cluster.ts";

const CONFIG = `tenants:
  default:
    queues:
      default:
      etl:
        weight: 3
        min: { cpu: 1 }
        max: { cpu: 1, memory: 4Gi, gpus: 0 }
  ml.research:
    queues:
      train:
      tune:
`;
let cluster: TestCluster;
let agent: Daemon;

beforeAll(async () => {
  cluster = await TestCluster.start({ agent: false });
  agent = await cluster.addAgent("a", ["--cpu", "2", "--memory", "4Gi", "--label", "zone=1"]);
  expect((await apply(CONFIG)).code).toBe(0);
});
afterAll(() => cluster.stop());

const apply = (stdin: string, ...flags: string[]) => cluster.cli(["config", "apply", ...flags, "-"], { stdin });
const stdout = async (...args: string[]) => (await cluster.cli(args)).stdout;

function cancelAfterwards(): void {
  onTestFinished(async () => {
    for await (const { id } of cluster.heddle.apps({ state: "live" })) {
      await cluster.heddle.cancelApp(id);
      await cluster.heddle.wait(id);
    }
  });
}

function submit(flags: string): Promise<App> {
  cancelAfterwards();
  return cluster.json<App>(["submit", ...flags.split(" "), "--", "sleep", "600"]);
}

test("flags set the queue, the priority and the placement", async () => {
  const rules = "--label zone=1 --node a,b --node c --prefer-node b --avoid-node c --spread zone:2 --same Node";
  const app = await submit(`--queue etl --priority -5 ${rules}`);
  expect(app).toMatchObject({ queue: "etl", priority: -5 });
  expect(app.asks[0]?.placement).toEqual({
    labels: { zone: "1" },
    nodes: ["a", "b", "c"],
    preferNodes: ["b"],
    avoidNodes: ["c"],
    spread: { by: "zone", max: 2 },
    same: "node",
  });
  expect(await stdout("status", app.id)).toMatch(/Queue +etl\nPriority +-5\n/);
  expect(await stdout("ls")).toMatch(new RegExp(`${app.id} +default +etl +job`));
});

test("a flag overrides a file, and a fault in the flag is not laid on the file", async () => {
  cancelAfterwards();
  const stdin = "name: x\nqueue: default\n";
  expect(await cluster.json(["submit", "--queue", "etl", "-"], { stdin })).toMatchObject({ queue: "etl" });
  expect(await stdout("explain")).toContain("Its master has not registered yet");
  expect((await cluster.cli(["submit", "--queue", "no", "-"], { stdin })).stderr).toMatch(/^heddle: queue: /);
});

test("`queue ls` shows the tree, and `explain` and `status` the limit that work waits for", async () => {
  const { id } = await submit("--queue etl --count 3");
  const rows = (await stdout("queue", "ls")).split("\n");
  expect(rows.map((row) => /^ *\S*/.exec(row)?.[0]).join()).toBe(
    "QUEUE,default,  default,  etl,ml.research,  train,  tune,",
  );
  expect(rows[3]?.trim().split(/ {2,}/)).toEqual([
    "etl",
    "3",
    "1 CPU",
    "1 CPU, 4Gi, 0 GPU",
    "1 CPU, 1Gi",
    "-",
    "2 CPU, 2Gi",
    "50%",
    "100%",
    "1",
  ]);
  const why = "Ask main is waiting for 2 containers of 1 CPU, 1Gi: queue default/etl has 1 CPU, and its max is 1 CPU.";
  expect(await stdout("explain", id)).toContain(`${why}\n  It is number 1 in its queue's line.\n  1 of 1 node could`);
  expect(await stdout("status", id)).toContain(why);
  expect((await cluster.json<Explanation>(["explain"])).asks).toMatchObject([{ reason: "queue-max" }]);
});

test("`explain` counts nodes by filter, and has an answer when nothing waits", async () => {
  await submit("--label zone=2");
  expect(await stdout("explain")).toMatch(
    /0 of 1 node could take one container now\.\n.*\n +labels +1 +it lacks a label/,
  );
  const { id } = await submit("--cpu 1");
  expect(await stdout("explain")).toContain("it was granted all that it asked for, and has 1 live container.");
  await cluster.heddle.cancelApp(id);
  await cluster.heddle.wait(id);
  expect(await stdout("explain")).toBe(`${id} cancelled. Nothing of it waits.\n`);
});

test("`run` says why part of an array waits, and again when the reason changes", async () => {
  cancelAfterwards();
  onTestFinished(async () => void (await apply(CONFIG)));
  const run = cluster.spawn(["run", "--count", "3", "--", "sleep", "600"]);
  await expect.poll(() => run.stderr).toContain("waiting for 1 container of 1 CPU, 1Gi: no node has room");
  await apply(CONFIG.replace("    queues:", "    max: { cpu: 2 }\n    queues:"));
  await expect.poll(() => run.stderr).toContain("its max is 2 CPU");
  expect(run.stderr.match(/is waiting/g)).toHaveLength(2);
});

test("a dry run shows what would change, not what is only spelt otherwise, and changes nothing", async () => {
  const before = await cluster.heddle.getConfig();
  const edited = CONFIG.replace("4Gi", "4096M")
    .replace("weight: 3", "order: fifo")
    .replace("min: { cpu: 1", "min: { cpu: 500m")
    .replace("tune:", "constructor: { weight: 2 }");
  const { code, stdout } = await apply(`${edited}policy: { lostAfter: 5m, retention: 2d }`, "--dry-run");
  expect([code, ...stdout.split("\n")]).toEqual([
    0,
    "- tenants.default.queues.etl.weight: 3",
    "~ tenants.default.queues.etl.min.cpu: 1 -> 500m",
    "+ tenants.default.queues.etl.order: fifo",
    "- tenants.ml.research.queues.tune",
    "+ tenants.ml.research.queues.constructor",
    "+ tenants.ml.research.queues.constructor.weight: 2",
    "+ policy.retention: 2d",
    expect.stringContaining("with 7 changes"),
    "",
  ]);
  expect(await cluster.heddle.getConfig()).toEqual(before);
});

test.each([
  ["weight: 3", "wieght: 3", "6: tenants.default.queues.etl.wieght: unknown field"],
  ["min: { cpu: 1", "min: { cpu: 2", "7: tenants.default.queues.etl.min.cpu: min is 2 CPU, which is above the max"],
  ["  default:\n", "  default:\n    min: { cpu: 0.5 }\n", "3: tenants.default.min.cpu: its queues are promised 1 CPU"],
  ["      tune:\n", "", '10: tenants.ml.research.queues.tune: queue "tune" of tenant "ml.research" has live work'],
])("a configuration with %j as %j is refused with its path and line", async (from, to, message) => {
  await submit("--tenant ml.research --queue tune --label zone=none");
  for (const flags of [[], ["--dry-run"]]) {
    const stderr = expect.stringContaining(`standard input:${message}`);
    expect(await apply(CONFIG.replace(from, to), ...flags)).toEqual({ code: 1, stdout: "", stderr });
  }
});

test("while a machine is silent, `logs` gives the kept end and fails, and a follower waits for the whole", async () => {
  const { stdout: whole } = await cluster.cli(["run", "--", "sh", "-c", "seq 20000; exit 3"]);
  expect(whole).toHaveLength(108_894);
  await agent.kill();
  const tail = await cluster.cli(["logs", "last"]);
  expect([tail.code, tail.stdout]).toEqual([1, whole.slice(-16_384)]);
  expect(tail.stderr).toMatch(/^92510 bytes of the stdout .* cannot be read now: a does not answer/);

  const follower = cluster.spawn(["logs", "-f", "last"]);
  await expect.poll(() => follower.stderr).toContain("Waiting for a to answer");
  await agent.start();
  expect(await follower.result).toMatchObject({ code: 0, stdout: whole });
});

import { afterAll, afterEach, beforeAll, expect, test } from "vitest";
import type { App, ShrinkPlan } from "../../src/client/index.ts";
import { TestCluster } from "../support/cluster.ts";

let cluster: TestCluster;

beforeAll(async () => {
  cluster = await TestCluster.start({ agent: false });
  await cluster.addAgent("a", ["--cpu", "2", "--memory", "4Gi"]);
});
afterEach(async () => {
  for await (const { id } of cluster.heddle.apps({ state: "live" })) {
    await cluster.heddle.cancelApp(id);
    await cluster.heddle.wait(id);
  }
  await cluster.heddle.undrainNode("a");
  await cluster.heddle.resizeNode("a", { resources: { cpuMillis: 2000 } });
});
afterAll(() => cluster.stop());

const cli = (line: string) => cluster.cli(line.split(" "));
const running = async () => (await cluster.heddle.listContainers({ state: "running" })).items;
const standing = async () => [
  (await cluster.heddle.listNodes()).items.map(({ state, capacity }) => ({ state, capacity })),
  await running(),
];

async function fill(): Promise<App> {
  const app = await cluster.json<App>("submit --count 2 -- sleep 600".split(" "));
  await expect.poll(running).toHaveLength(2);
  return app;
}

/** Resolves once the command has made its change and is waiting. */
async function waiting(line: string) {
  const { child, result } = cluster.spawn([...line.split(" "), "--wait"]);
  await new Promise((resolve) => child.stderr?.once("data", resolve));
  return { result };
}

test("a dry run shows the plan and its cost; it and bad input change nothing", async () => {
  await fill();
  const before = await standing();
  const { stdout } = await cli("node resize a --cpu 1 --deadline 10m --dry-run");
  expect(stdout).toMatch(
    /would be ready.* 1 CPU.*\nCONTAINER .*CPU TIME LOST\nc-\d+ +app-\d+ +stop +1 CPU, 1Gi +10m.*\n.*\nNothing was/,
  );
  const plan = await cluster.json<ShrinkPlan>("node drain a --deadline 0s --dry-run".split(" "));
  expect(plan).toMatchObject({ dryRun: true, actions: [{ action: "stop" }, { action: "stop" }] });
  for (const [line, message] of [
    ["resize a", "Say what"],
    ["resize a --cpu -1", "is not an amount of CPU"],
    ["resize a --cpu 99999999999", "too large"],
    ["resize a --memory 4", "needs a unit"],
    ["resize a --cpu 1 --gpus 1", "the machine has 0"],
    ["drain a --deadline 30", "needs a unit"],
    ["drain a --deadline -1s", "is not a duration"],
    ["drain a --deadline 9999d", "ten years"],
    ["drain a --dry-run --wait", "cannot be used with"],
    ["drain b", '"b"'],
    ["undrain b", '"b"'],
  ])
    expect(await cli(`node ${line}`)).toMatchObject({ code: 1, stderr: expect.stringContaining(`${message}`) });
  expect(await standing()).toEqual(before);
});

test("`resize --wait` returns once the node fits", async () => {
  await fill();
  const { node } = await cluster.json<ShrinkPlan>("node resize a --cpu 1 --deadline 1s --wait".split(" "));
  expect(node).toMatchObject({ capacity: { cpuMillis: 1000 }, guaranteed: { cpuMillis: 1000 }, containers: 1 });
});

test("`drain --wait` returns once the node is empty, and `undrain` brings the work back", async () => {
  await fill();
  const { code, stdout, stderr } = await cli("node drain a --deadline 1s --wait");
  expect([code, await running()]).toEqual([0, []]);
  expect(stderr).toContain("a is draining, and has 2 containers");
  expect(stdout).toContain("Done: a is drained.");
  expect((await cli("node ls --state drained")).stdout).toMatch(/\na +drained/);
  expect((await cli("node undrain a")).stdout).toContain("a is ready");
  await expect.poll(running).toHaveLength(2);
});

test.each([
  ["node drain a --deadline 2s --wait", 0],
  ["node resize a --cpu 1 --deadline 2s --wait", 1],
])("`%s` waits to the end though nobody reads its output", async (line, left) => {
  await fill();
  const { child, result } = cluster.spawn(line.split(" "));
  child.stdout?.destroy();
  expect([(await result).code, (await cluster.heddle.getNode("a")).containers]).toEqual([0, left]);
});

test("following work that has not finished is no success once nobody reads it", async () => {
  const { id } = await cluster.json<App>(["submit", "--", "sh", "-c", "echo hello; sleep 600"]);
  for (const command of ["logs", "events"]) {
    const { child, result } = cluster.spawn([command, "-f", id]);
    child.stdout?.destroy();
    expect(await result).toMatchObject({ code: 141 });
  }
});

test("a node that is drained ahead of its deadline shows none", async () => {
  await cli("node drain a --deadline 1h --wait");
  expect((await cli("node ls")).stdout + (await cli("node status a")).stdout).toMatch(/^(?!.*deadline).*drained/is);
});

test("a wait fails if someone calls the change off", async () => {
  await fill();
  const drain = await waiting("node drain a --deadline 1h");
  expect((await cli("node ls")).stdout).toMatch(/DEADLINE.*\na +draining +in 59m/);
  expect((await cli("node status a")).stdout).toMatch(/Deadline +in 59m/);
  await cluster.heddle.undrainNode("a");
  expect(await drain.result).toMatchObject({ code: 1, stderr: expect.stringContaining("undrained meanwhile") });
  const resize = await waiting("node resize a --cpu 1");
  await cluster.heddle.resizeNode("a", { resources: { cpuMillis: 2000 } });
  expect(await resize.result).toMatchObject({ code: 1, stderr: expect.stringContaining("resized again meanwhile") });
});

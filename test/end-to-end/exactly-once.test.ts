import { chmodSync, mkdirSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { TestCluster } from "../support/cluster.ts";

const COUNT = 1000;

/** Each process leaves a file that no other run could have written: it is named for its index and its process id. */
async function thousandProcesses(disturb) {
  const cluster = await TestCluster.start({ agent: false });
  onTestFinished(() => cluster.stop());
  const agents = await Promise.all(["a", "b"].map((name) => cluster.addAgent(name, ["--cpu", "8", "--memory", "8Gi"])));
  const dir = join(cluster.workDir, "runs");
  mkdirSync(dir);
  chmodSync(dir, 0o777);
  const command = ["sh", "-c", 'echo "$HEDDLE_CONTAINER" >> "$0/$HEDDLE_INDEX.$$"; sleep 0.05', dir];
  const { id } = await cluster.heddle.submitApp({
    name: "many",
    asks: [{ name: "main", count: COUNT, launch: { command } }],
  });

  /** Does something once this many have run, and proves that work was still outstanding then. */
  const after = async (runs, action) => {
    await expect.poll(() => readdirSync(dir).length, { interval: 5 }).toBeGreaterThanOrEqual(runs);
    expect(readdirSync(dir).length).toBeLessThan(COUNT);
    await action();
  };
  await disturb({ after, server: cluster.server, agents });

  expect(await cluster.heddle.wait(id)).toMatchObject({ state: "succeeded", asks: [{ succeeded: COUNT, failed: 0 }] });
  const ran = readdirSync(dir).map(
    (file) => `${Number.parseInt(file, 10)} ${readFileSync(join(dir, file), "utf8").trim()}`,
  );
  const containers = await Array.fromAsync(cluster.heddle.containers({ app: id }));
  expect(containers.map(({ index }) => index)).toEqual(Array.from({ length: COUNT }, (_, index) => index));
  expect(ran.sort()).toEqual(containers.map(({ index, id }) => `${index} ${id}`).sort());
  expect(new Set(containers.map(({ node }) => node))).toEqual(new Set(["a", "b"]));
  const events = await Array.fromAsync(cluster.heddle.events(id));
  expect(events.filter(({ type }) => type === "container.finished")).toHaveLength(COUNT);
}

test("1,000 real processes over two agents each run exactly once", () => thousandProcesses(() => undefined));

test("they do so when the server is killed and restarted midway", () =>
  thousandProcesses(async ({ after, server }) => {
    for (const runs of [200, 500]) await after(runs, () => server.restart());
  }));

test("they do so when an agent is killed and restarted midway", () =>
  thousandProcesses(async ({ after, agents }) => {
    await after(200, () => agents[0].restart());
    await after(500, () => agents[1].restart());
  }));

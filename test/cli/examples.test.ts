import { execFile } from "node:child_process";
import { globSync, readFileSync } from "node:fs";
import { dirname } from "node:path";
import { promisify } from "node:util";
import { afterAll, beforeAll, expect, test } from "vitest";
import { type App, MASTER_ASK } from "../../src/client/index.ts";
import { TestCluster } from "../support/cluster.ts";
import { ROOT } from "../support/command.ts";

let cluster: TestCluster;

beforeAll(async () => {
  cluster = await TestCluster.start();
});
afterAll(() => cluster.stop());

/** Takes all the CPU but a master's share, so that the master's workers wait until this is cancelled. */
async function block(): Promise<string> {
  const { heddle } = cluster;
  const resources = { cpuMillis: (await heddle.getCluster()).capacity.cpuMillis - 100, memoryMiB: 1 };
  return (await heddle.submitApp({ name: "blocker", asks: [{ name: "all", resources }] })).id;
}

async function newestOnceItAsks(name: string): Promise<App> {
  const newest = async () => (await cluster.heddle.listApps({ limit: 1 })).items[0] as App;
  await expect
    .poll(newest)
    .toMatchObject({ asks: expect.arrayContaining([expect.objectContaining({ name, waiting: 4 })]) });
  return newest();
}

test("the word count equals a direct count, though its master is killed", async () => {
  const { heddle } = cluster;
  const blocker = await block();
  const env = { ...process.env, HEDDLE_URL: cluster.url, HEDDLE_TOKEN: cluster.token, HEDDLE_CLUSTER: undefined };
  const run = promisify(execFile)(process.execPath, [`${ROOT}examples/word-count/submit.ts`], {
    env,
    cwd: cluster.workDir,
  });
  const { id, masterContainer = "" } = await newestOnceItAsks("count");

  const pid = Number(/process (\d+)/.exec(await heddle.logText(masterContainer, { stream: "stderr" }))?.[1]);
  process.kill(pid, "SIGSTOP");
  await heddle.cancelApp(blocker);
  await expect.poll(async () => (await heddle.listContainers({ app: id, state: "finished" })).items).not.toEqual([]);
  process.kill(pid, "SIGKILL");

  const { stdout } = await run;
  const files = globSync(["README.md", "docs/*.md", "src/**/*.ts"], { cwd: ROOT });
  const words = files
    .flatMap((file) =>
      readFileSync(ROOT + file, "utf8")
        .toLowerCase()
        .split(/\P{L}+/u),
    )
    .filter(Boolean);
  const direct = [...Map.groupBy(words, (word) => word)].map(([word, uses]) => `${uses.length} ${word}`);
  expect(stdout.trim().split("\n").sort()).toEqual(direct.sort());
  expect(await heddle.getApp(id)).toMatchObject({ state: "succeeded", attempt: 2 });
  const asks = (await heddle.listContainers({ app: id })).items.map(({ ask }) => ask);
  expect(asks.filter((ask) => ask !== MASTER_ASK)).toHaveLength(4);
});

test("the Python master counts the primes, though the server restarts under it", async () => {
  const blocker = await block();
  await cluster.json(["submit", "examples/python-master/app.yaml"], { cwd: ROOT });
  const { id } = await newestOnceItAsks("primes");
  await cluster.server.restart();
  await cluster.heddle.cancelApp(blocker);
  expect(await cluster.heddle.wait(id)).toMatchObject({
    state: "succeeded",
    message: "78498 primes below 1000000",
    attempt: 1,
  });
});

test("the growing worker ends with four times the memory that it began with, in one container", async () => {
  const env = { PATH: `${dirname(process.execPath)}:${process.env.PATH}` };
  const { id } = await cluster.json<App>(["submit", "examples/growing-worker/app.yaml"], { cwd: ROOT, env });
  expect(await cluster.heddle.wait(id)).toMatchObject({ state: "succeeded", message: "the worker grew to 512 MiB" });
  expect((await cluster.heddle.listContainers({ app: id, ask: "worker" })).items).toMatchObject([{ version: 2 }]);
});

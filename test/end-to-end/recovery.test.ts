import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test, vi } from "vitest";
import { TestCluster } from "../support/cluster.ts";
import { ROOT } from "../support/command.ts";

async function start(options) {
  const cluster = await TestCluster.start(options);
  onTestFinished(() => cluster.stop());
  const path = (name) => join(cluster.workDir, name);
  const lines = (name) => (existsSync(path(name)) ? readFileSync(path(name), "utf8").split("\n").slice(0, -1) : []);
  const firstLine = (name) => vi.waitUntil(() => lines(name)[0], { timeout: 30_000 });
  /** A job that notes its process id in `NAME.pid`, and exits with `code` once `NAME.go` exists. */
  const gated = async (name, code = 0) => {
    const command = [
      "sh",
      "-c",
      `echo $$ >> "$0.pid"; until [ -e "$0.go" ]; do sleep 0.02; done; exit ${code}`,
      path(name),
    ];
    const { id } = await cluster.heddle.submitApp({ name, asks: [{ name: "main", launch: { command } }] });
    return { id, pid: () => firstLine(`${name}.pid`).then(Number), open: () => writeFileSync(path(`${name}.go`), "") };
  };
  const outcomes = async (app) =>
    (await Array.fromAsync(cluster.heddle.containers({ app }))).map(({ outcome }) => outcome);
  return { cluster, heddle: cluster.heddle, path, lines, firstLine, gated, outcomes };
}

function isAlive(pid) {
  try {
    return process.kill(pid, 0);
  } catch {
    return false;
  }
}

const ONE_SLOT = ["--cpu", "1", "--memory", "1Gi"];

test("a master killed midway resumes with its containers, misses no exit, and its old token gets 409", async () => {
  const { cluster, heddle, path, lines, firstLine } = await start();
  const resources = { cpuMillis: 10, memoryMiB: 32 };
  const worker = ["sh", "-c", 'until [ -e "$0.$HEDDLE_INDEX" ]; do sleep 0.02; done; exit $HEDDLE_INDEX', path("go")];
  const program = `
    import { appendFileSync } from "node:fs";
    import { Master } from ${JSON.stringify(`${ROOT}dist/client.js`)};
    const master = await Master.fromEnvironment();
    const note = (file, value) => appendFileSync(file, JSON.stringify(value) + "\\n");
    note("attempt-" + master.attempt, { pid: process.pid, token: master.token, live: [...master.live.keys()] });
    master.ask({ name: "work", count: 6, resources: ${JSON.stringify(resources)}, launch: { command: ${JSON.stringify(worker)} } });
    for await (const { type, container } of master.events()) {
      if (type !== "container.finished") continue;
      note("exits", container.outcome.exitCode);
      if (container.index === 5) await master.finish("succeeded");
    }`;
  const launch = { command: [process.execPath, "--input-type=module", "-e", program], cwd: cluster.workDir };
  const { id } = await heddle.submitApp({
    name: "resumes",
    master: { launch, resources: { cpuMillis: 100, memoryMiB: 512 } },
  });
  const open = (...indexes) => indexes.map((index) => writeFileSync(path(`go.${index}`), ""));
  const liveWorkers = async () =>
    (await heddle.listContainers({ app: id, ask: "work", state: "live" })).items.map((item) => item.id);

  const first = JSON.parse(await firstLine("attempt-1"));
  open(0);
  await firstLine("exits");
  // Frozen first, so that these two exits certainly happen while no master is there to handle them.
  process.kill(first.pid, "SIGSTOP");
  open(1, 2);
  await expect.poll(liveWorkers).toHaveLength(3);
  const survivors = await liveWorkers();
  process.kill(first.pid, "SIGKILL");

  expect(JSON.parse(await firstLine("attempt-2")).live).toEqual(survivors);
  await expect(cluster.client({ token: first.token }).allocate(id, {})).rejects.toMatchObject({
    problem: { status: 409 },
  });
  open(3, 4);
  await expect.poll(liveWorkers).toHaveLength(1);
  open(5);
  expect(await heddle.wait(id)).toMatchObject({ state: "succeeded", attempt: 2, asks: [{ granted: 6 }] });
  expect([...new Set(lines("exits"))].sort()).toEqual(["0", "1", "2", "3", "4", "5"]);
});

test("a restarted agent reports the true exit code of what ended while it and the server were down", async () => {
  const { cluster, heddle, gated, outcomes } = await start({ agent: false });
  const agent = await cluster.addAgent("a", ONE_SLOT);
  const job = await gated("job", 42);
  const pid = await job.pid();
  await Promise.all([agent.kill(), cluster.server.kill()]);
  job.open();
  await expect.poll(() => isAlive(pid)).toBe(false);
  await cluster.server.start();
  await agent.start();
  await heddle.wait(job.id);
  expect(await outcomes(job.id)).toMatchObject([{ reason: "exited", exitCode: 42 }]);
});

test("a restarted agent adopts its process, and reports a stop only once it is gone", async () => {
  const { cluster, heddle, gated } = await start({ agent: false });
  const agent = await cluster.addAgent("a", ONE_SLOT);
  const job = await gated("job");
  const pid = await job.pid();
  await agent.restart();
  expect(isAlive(pid)).toBe(true);
  await heddle.cancelApp(job.id);
  await heddle.wait(job.id);
  expect(isAlive(pid)).toBe(false);
});

test("a stop sent while the agent is away is carried out on its return, and the node then takes new work", async () => {
  const { cluster, heddle, gated, outcomes } = await start({ agent: false });
  const agent = await cluster.addAgent("a", ONE_SLOT);
  const first = await gated("first");
  const pid = await first.pid();
  await agent.kill();
  await heddle.cancelApp(first.id);
  const second = await gated("second");
  await agent.start();
  await second.pid();
  expect(isAlive(pid)).toBe(false);
  expect(await outcomes(first.id)).toMatchObject([{ reason: "cancelled", signal: "SIGTERM" }]);
});

test("a node that was declared lost ends its old process before the index runs there again", async () => {
  const { cluster, heddle, gated, lines, outcomes } = await start({ agent: false });
  await heddle.putConfig({ policy: { lostAfter: "200ms", outageGrace: "200ms" } });
  const agent = await cluster.addAgent("a", ONE_SLOT);
  const job = await gated("job");
  const pid = await job.pid();
  await agent.kill();
  await expect.poll(async () => (await heddle.getNode("a")).state).toBe("lost");
  expect(isAlive(pid)).toBe(true);
  await agent.start();
  await expect.poll(() => lines("job.pid")).toHaveLength(2);
  expect(isAlive(pid)).toBe(false);
  job.open();
  expect((await heddle.wait(job.id)).state).toBe("succeeded");
  expect((await outcomes(job.id)).map(({ reason }) => reason)).toEqual(["node-lost", "exited"]);
});

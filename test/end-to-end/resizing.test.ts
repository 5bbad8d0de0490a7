import { spawn } from "node:child_process";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { afterAll, afterEach, beforeAll, expect, test } from "vitest";
import type { App, Container } from "../../src/client/index.ts";
import { TestCluster } from "../support/cluster.ts";
import { ROOT } from "../support/command.ts";

/** Holds 100 MiB, says who it is, and says so again at each SIGUSR1, which proves that it still runs. */
const HOLDER = `
import os, signal, time
held = b"x" * (100 << 20)
say = lambda *_: print(os.getpid(), os.environ["HEDDLE_STATUS_FILE"])
signal.signal(signal.SIGUSR1, say)
say()
time.sleep(600)`;
let cluster: TestCluster;

beforeAll(async () => {
  cluster = await TestCluster.start({ agent: false });
  // Use is reported with heartbeats, which this brings to every 3 s.
  await cluster.heddle.putConfig({ policy: { unreachableAfter: "9s" } });
  await cluster.addAgent("a", ["--driver", "process", "--cpu", "4", "--memory", "4Gi"]);
});
afterAll(() => cluster.stop());
afterEach(async () => {
  for await (const { id } of cluster.heddle.apps({ state: "live" })) {
    await cluster.heddle.cancelApp(id);
    await cluster.heddle.wait(id);
  }
});

const cli = (line: string) => cluster.cli(line.split(" "));
const stdout = async (line: string) => (await cli(line)).stdout;
const submit = (flags: string) => cluster.json<App>(["submit", ...flags.split(" "), "--", "python3", "-c", HOLDER]);
const run = (flags: string) => cluster.spawn(["run", ...flags.split(" "), "--", "python3", "-c", HOLDER]);

async function holderOf(app: string) {
  const { heddle } = cluster;
  const running = async () => (await heddle.listContainers({ app, state: "running" })).items[0]?.id ?? "";
  await expect.poll(running).not.toBe("");
  const id = await running();
  await expect.poll(() => heddle.logText(id)).toContain("\n");
  const line = await heddle.logText(id);
  const [pid, statusFile = ""] = line.trim().split(" ");
  return {
    id,
    status: () => JSON.parse(readFileSync(statusFile, "utf8")),
    async expectSameProcess() {
      process.kill(Number(pid), "SIGUSR1");
      await expect.poll(() => heddle.logText(id)).toBe(line + line);
    },
  };
}

test("a process is grown, shrunk, demoted and promoted without a restart, and its status file follows", async () => {
  const holder = await holderOf((await submit("--memory 256Mi")).id);
  const { id } = holder;
  for (const [command, execution, cpuMillis, memoryMiB] of [
    [`resize ${id} --cpu 2 --memory 1G`, "guaranteed", 2000, 1024],
    ["resize last --memory 200Mi --timeout 0s", "guaranteed", 2000, 200],
    ["demote last --index 0", "opportunistic", 2000, 200],
    [`promote ${id.toUpperCase()} --cpu 500m`, "guaranteed", 500, 200],
  ] as const) {
    const terms = { execution, resources: { cpuMillis, memoryMiB } };
    expect(await cluster.json<Container>(command.split(" "))).toMatchObject({ id, ...terms });
    expect(holder.status()).toMatchObject(terms);
  }

  const denied = await cli(`resize ${id} --memory 50Mi --cpu 3`);
  expect(denied).toEqual({ code: 1, stdout: "", stderr: expect.stringContaining("was not changed (memory-in-use)") });
  expect(holder.status().resources).toMatchObject({ cpuMillis: 500, memoryMiB: 200 });
  expect(await stdout(`status ${id}`)).toMatch(/Type +guaranteed\nResources +0\.5 CPU, 200Mi\nVersion +4\n/);
  await expect.poll(() => stdout(`status ${id}`)).toMatch(/Memory history +[▁-█]+ {2}peak 1\d\dMi/);
  expect(await stdout("node status a")).toMatch(/CPU history +[▁-█]+ {2}peak /);
  await holder.expectSameProcess();
});

test("a waiting resize says why, shows in `status`, and is cancelled by Ctrl-C", async () => {
  const { id: app } = await submit("--cpu 2 --count 2");
  const { id } = await holderOf(app);
  const resize = cluster.spawn(["resize", id, "--cpu", "3"]);
  await expect.poll(() => resize.stderr).toContain(`is waiting to update ${id}: no node has room`);
  expect(await stdout(`status ${app}`)).toMatch(/guaranteed +2 CPU, 1Gi +waiting to become guaranteed, with 3 CPU/);
  expect(await resize.kill("SIGINT")).toMatchObject({ code: 130, stderr: expect.stringContaining("(cancelled)") });
  expect((await cluster.heddle.getContainer(id)).pendingUpdate).toBeUndefined();

  expect(await stdout(`resize ${id} --cpu 3 --no-wait`)).toContain("waiting to become guaranteed, with 3 CPU");
  for (const [command, message] of [
    [`resize ${id} --cpu 9 --no-wait`, "(never-fits): node a has 4 CPU"],
    [`resize ${id} --cpu 3 --timeout 100ms`, "(timeout)"],
    [`resize ${id}`, "Say what to change"],
    ["demote last", "has several live containers"],
    ["demote last --index 2", "has no live container with index 2"],
    [`demote ${id} --index 1`, "go with an application"],
    ["demote c-999", "c-999"],
  ] as const) {
    expect(await cli(command)).toEqual({ code: 1, stdout: "", stderr: expect.stringContaining(message) });
  }
});

test("a pending update outlives a kill of its master and of the server", async () => {
  const { heddle } = cluster;
  const blocker = await submit("--cpu 3");
  const { id: app } = await heddle.submitApp({ name: "grows" });
  await heddle.allocate(app, { asks: [{ name: "main", launch: { command: ["python3", "-c", HOLDER] } }] });
  const holder = await holderOf(app);
  const script = `
    import { Heddle } from "heddle/client";
    const [url, token, app, id] = process.argv.slice(1);
    await (await new Heddle({ url, token }).register(app)).resize(id, { cpuMillis: 3000 });`;
  const args = ["--input-type=module", "-e", script, "--", cluster.url, cluster.token, app, holder.id];
  // The folder in its environment lets the cluster end it if the test fails.
  const first = spawn(process.execPath, args, { cwd: ROOT, env: { TMPDIR: cluster.workDir }, stdio: "inherit" });
  const pending = async () => (await heddle.getContainer(holder.id)).pendingUpdate;
  await expect.poll(pending).toMatchObject({ state: "waiting", ref: expect.any(String) });
  const update = await pending();
  first.kill("SIGKILL");
  await once(first, "exit");
  await cluster.server.restart();

  const second = await heddle.register(app);
  expect([second.attempt, second.live.get(holder.id)?.pendingUpdate]).toEqual([2, update]);
  await heddle.cancelApp(blocker.id);
  for await (const event of second.events()) {
    if (event.type !== "container.updated") continue;
    expect(event).toMatchObject({ cause: "master", update: { ref: update?.ref } });
    break;
  }
  expect(holder.status().resources.cpuMillis).toBe(3000);
  await holder.expectSameProcess();
  await second.close();
});

test("a guaranteed container displaces an opportunistic one, and starts only when that has gone", async () => {
  const { heddle } = cluster;
  // Memory is what the process driver never lends twice.
  const borrower = run("--execution opportunistic --memory 3Gi");
  await expect.poll(() => borrower.stdout).toContain("\n");
  const borrowed = await holderOf((await heddle.listApps()).items[0]?.id ?? "");
  expect(await stdout("node ls")).toMatch(/a +ready +0\/4 +0Mi\/4Gi +0\/0 +1 CPU, 3Gi /);
  expect(await stdout("node status a")).toMatch(/Guaranteed +none\nOpportunistic +1 CPU, 3Gi\n.*Lendable +.*1Gi\n/s);
  expect(await stdout("queue ls")).toMatch(/\ndefault +1 +- +- +- +1 CPU, 3Gi /);

  const owner = await submit("--memory 2Gi");
  const { startedAt = 0 } = await heddle.getContainer((await holderOf(owner.id)).id);
  const { outcome, finishedAt } = await heddle.getContainer(borrowed.id);
  expect(outcome?.reason).toBe("preempted");
  expect(finishedAt).toBeLessThanOrEqual(startedAt);
  await heddle.cancelApp(owner.id);
  await expect.poll(() => borrower.stdout.trim().split("\n")).toHaveLength(2);
  expect(borrower.stderr).toMatch(/it will be stopped within 2s.*It is requeued/s);
});

test("`run` follows its process through a pause, a resumption and a promotion", async () => {
  const { heddle } = cluster;
  const { config } = await heddle.getConfig();
  await heddle.putConfig({ policy: { ...config.policy, oversubscription: { cpu: { maxRatio: 1 } } } });
  const borrower = run("--execution Opportunistic --promote never --on-preempt pause --cpu 4");
  await expect.poll(() => borrower.stdout).toContain("\n");
  const app = (await heddle.listApps()).items[0]?.id ?? "";
  const holder = await holderOf(app);

  const owner = await submit("--cpu 1");
  await expect.poll(() => borrower.stderr).toMatch(/it will be paused within 2s.*is paused, and resumes when a has/s);
  expect(await stdout(`status ${app}`)).toMatch(/paused +opportunistic +4 CPU/);
  expect((await cli(`promote ${app}`)).stderr).toContain("(paused)");
  await heddle.cancelApp(owner.id);
  await expect.poll(() => borrower.stderr).toContain("has resumed.");
  expect((await cli(`promote ${app}`)).code).toBe(0);
  await expect.poll(() => borrower.stderr).toContain("is now guaranteed, with 4 CPU");
  await holder.expectSameProcess();
  await heddle.putConfig(config);
});

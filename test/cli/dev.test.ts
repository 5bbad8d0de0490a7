import { execFileSync } from "node:child_process";
import { readFileSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, expect, test } from "vitest";
import { TestCluster } from "../support/cluster.ts";
import { processesUsing } from "../support/processes.ts";

let cluster: TestCluster;

beforeAll(async () => {
  cluster = await TestCluster.start();
});
afterAll(() => cluster.stop());

function runtimes(): number[] {
  const ours = processesUsing(cluster.dir);
  const all = execFileSync("ps", ["-Ao", "pid=,comm="], { encoding: "utf8" }).split("\n");
  return all
    .filter((line) => line.includes("workerd"))
    .map((line) => Number.parseInt(line, 10))
    .filter((pid) => ours.includes(pid));
}

test("the secret and the saved token are for their owner alone", () => {
  for (const path of [join(cluster.server.dataDir, "secret"), join(cluster.dir, "config/heddle/dev.json")]) {
    expect(readFileSync(path, "utf8")).toContain(cluster.token);
    expect(statSync(path).mode & 0o777).toBe(0o600);
  }
});

test("a port or a folder that is in use is refused", async () => {
  const port = await cluster.cli(["dev", "--port", new URL(cluster.url).port]);
  expect(port).toMatchObject({ code: 1, stderr: expect.stringMatching(/Port \d+ is in use.*--port/) });
  const folder = await cluster.cli(["dev", "--port", "0", "--data", cluster.server.dataDir]);
  expect(folder).toMatchObject({ code: 1, stderr: expect.stringContaining(cluster.server.dataDir) });
});

test("a runtime that is killed comes back on the same port", async () => {
  const [pid, ...others] = runtimes();
  expect([typeof pid, others]).toEqual(["number", []]);
  process.kill(pid as number, "SIGKILL");
  await expect.poll(() => runtimes().filter((other) => other !== pid)).toHaveLength(1);
  expect((await cluster.heddle.getCluster()).local).toBe(true);
});

test("the runtime dies with dev, and commands then fail with the next step", async () => {
  await cluster.server.kill();
  await expect.poll(runtimes).toEqual([]);
  const { code, stderr } = await cluster.cli(["run", "--", "true"]);
  expect(code).toBe(1);
  expect(stderr).toMatch(/^heddle: Cannot reach .*\n.*heddle dev/);
  expect(await cluster.server.start()).toEqual({ url: cluster.url, token: cluster.token });
});

test("Ctrl-C leaves containers running, says so, and the next dev takes them over", async () => {
  const run = cluster.spawn(["run", "--", "sh", "-c", "echo up; until [ -e go ]; do sleep 0.05; done"]);
  await expect.poll(() => run.stdout).toBe("up\n");
  expect(await cluster.server.kill("SIGINT")).toMatchObject({
    code: 0,
    stderr: expect.stringContaining("1 container still running"),
  });
  expect(runtimes()).toEqual([]);
  await cluster.server.start();
  writeFileSync(join(cluster.workDir, "go"), "");
  expect((await run.result).code).toBe(0);
  expect((await cluster.heddle.listNodes()).items).toHaveLength(1);
});

test("dev leaves a login alone and says that it wins", async () => {
  await cluster.json(["login", cluster.url]);
  const login = () => readFileSync(join(cluster.dir, "config/heddle/login.json"), "utf8");
  const before = login();
  const dev = cluster.spawn(["dev", "--port", "0", "--no-agent"], { env: { HEDDLE_URL: undefined } });
  await expect.poll(() => dev.stderr).toContain(`Commands go to ${cluster.url}, as your login wins`);
  expect(await dev.kill("SIGTERM")).toMatchObject({ code: 0, stdout: expect.stringContaining("run -- echo hello") });
  expect(login()).toBe(before);
});

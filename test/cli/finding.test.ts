/** Finding things, and being told what to do when they are not found. */
import { join } from "node:path";
import { afterAll, beforeAll, expect, test } from "vitest";
import type { App, Node } from "../../src/client/index.ts";
import { TestCluster } from "../support/cluster.ts";

const SAVED = { HEDDLE_URL: undefined, HEDDLE_TOKEN: undefined };
const SMALL = ["--cpu", "10m", "--memory", "32Mi"];
let cluster: TestCluster;

beforeAll(async () => {
  cluster = await TestCluster.start();
  const { heddle } = cluster;
  await heddle.putConfig({ tenants: { analytics: { queues: { etl: { queues: { daily: {} } }, adhoc: {} } } } });
  await heddle.submitApp({ name: "Nightly load", tenant: "analytics", queue: "etl/daily" });
  await heddle.submitApp({ name: "50% & more", tenant: "analytics", queue: "adhoc" });
  await heddle.cancelApp((await heddle.submitApp({ name: "nightly backup" })).id);
  const capacity = { cpuMillis: 1, memoryMiB: 1 };
  await heddle.enrolNode({ name: "GPU-1", capacity, labels: { zone: "a", disk: "ssd" }, tenants: ["analytics"] });
  await heddle.enrolNode({ name: "gpu-2", capacity, labels: { zone: "a" } });
});
afterAll(() => cluster.stop());

test.each([
  [
    ["--tenant", "analytics"],
    ["app-2", "app-1"],
  ],
  [["--queue", "etl"], ["app-1"]],
  [["--queue", "etl.daily"], ["app-1"]],
  [
    ["--search", "NIGHTLY"],
    ["app-3", "app-1"],
  ],
  [["--search", "% &"], ["app-2"]],
  [["--search", "nightly", "--state", "Live"], ["app-1"]],
  [["--search", "nightly", "--limit", "1"], ["app-3"]],
  [["--queue", "default", "--state", "failed"], []],
  [["--queue", "analytics.etl.daily", "--state", "failed"], []],
  [["--queue", "etl/", "--state", "failed"], []],
])("`ls` with %j lists %j", async (flags, ids) => {
  expect((await cluster.json<App[]>(["ls", ...flags])).map(({ id }) => id)).toEqual(ids);
});

test.each([
  ["--search gpu", ["GPU-1", "gpu-2"]],
  ["--label zone=a --label disk=ssd", ["GPU-1"]],
  ["--tenant default --label zone=a", ["gpu-2"]],
  ["--state ready --search LOC", ["local"]],
])("`node ls %s` lists %j", async (flags, names) => {
  expect((await cluster.json<Node[]>(["node", "ls", ...flags.split(" ")])).map(({ name }) => name)).toEqual(names);
});

test("an empty list prints no data, and says that it is empty", async () => {
  expect(await cluster.cli(["ls", "--search", "zzz"])).toEqual({
    code: 0,
    stdout: "",
    stderr: "No application matches.\n",
  });
});

test.each([
  ["status app-99", "`heddle ls` lists"],
  ["logs c-99", "`heddle status APP` lists"],
  ["cancel 2", "Did you mean app-2?"],
  ["cancel load", 'Did you mean app-1, which is named "Nightly load"?'],
  ["node drain locl", "Did you mean local?"],
  ["node status nowhere", "`heddle node ls` lists"],
  ["token revoke x", "`heddle token ls` lists"],
  ["run --tenant analytcs -- true", "Did you mean analytics?"],
  ["run --tenant analytics --queue x -- true", "`heddle queue ls`"],
  ["ls --tenant Analytics", "Did you mean analytics?"],
  ["ls --queue elt/daily", "Did you mean etl/daily?"],
  ["run echo hello --count 2", "then -- and the command"],
  ["submit echo -- hello", "then -- and the whole command"],
  ["submit hostname", "heddle submit -- hostname"],
])("`heddle %s` fails with its cause and the next step", async (line, step) => {
  const { code, stdout, stderr } = await cluster.cli(line.split(" "));
  expect([code, stdout, ...stderr.split("\n")]).toEqual([
    1,
    "",
    expect.stringMatching(/^heddle: /),
    expect.stringContaining(step),
    "",
  ]);
});

test("the program's own flags need no `--`, and with it may be named like Heddle's", async () => {
  expect((await cluster.cli(["run", ...SMALL, "echo", "a", "--other"])).stdout).toBe("a --other\n");
  expect((await cluster.cli(["run", ...SMALL, "--", "echo", "--count", "--"])).stdout).toBe("--count --\n");
  expect((await cluster.cli(["run", ...SMALL, "echo a | wc"])).stderr).toContain("write -- sh -c");
});

test("`status` names the indexes that failed for good, and its `logs` line shows why", async () => {
  const script = `case $HEDDLE_INDEX in
    0) mkdir once 2>/dev/null && exit 9;;
    1|2|3|6) echo broken $HEDDLE_INDEX; exit 1;;
    5) exit 2;;
  esac; exit 0`;
  const run = await cluster.cli(["run", ...SMALL, "--count", "8", "--retries", "4", "--", "sh", "-c", script]);
  expect(run.stderr.match(/exited with code/g)).toHaveLength(20);
  expect(run.stderr).toMatch(/More are failing.*\napp-\d+ failed: 5 of 8 failed\nSee what failed with `heddle status/);
  const { stdout } = await cluster.cli(["status", "last"]);
  expect(stdout).toContain("INDEXES\n     4  exited with code 1  1-3,6\n     1  exited with code 2  5\nSee why");
  const [, line = ""] = /`heddle (logs .*)`/.exec(stdout) ?? [];
  expect((await cluster.cli(line.split(" "))).stdout).toBe("broken 1\n".repeat(5));
  expect(await cluster.json(["status", "last"])).toMatchObject({
    failedIndexes: [{ indexes: [1, 2, 3, 6] }, { indexes: [5] }],
  });
});

test("`dashboard` prints a signed-in link, which names any cluster but the default one", async () => {
  const link = `${cluster.url}/#token=${cluster.token}`;
  expect((await cluster.cli(["dashboard"])).stdout).toBe(`${link}\n`);
  await cluster.client({ cluster: "staging" }).putConfig({});
  const env = { HEDDLE_CLUSTER: "staging" };
  expect(await cluster.json(["dashboard"], { env })).toEqual({ link: `${link}&cluster=staging` });
  expect(await cluster.cli(["dashboard"], { env: { HEDDLE_TOKEN: "wrong" } })).toMatchObject({ code: 1, stdout: "" });
});

test("work that names a node which is not there is taken, with a suggestion for those who may list nodes", async () => {
  const run = (node: string, env = {}) => cluster.cli(["run", "--avoid-node", node, "--", "true"], { env });
  expect(await run("Local")).toMatchObject({ code: 0, stderr: expect.stringContaining("Did you mean local?") });
  expect((await cluster.cli(["run", "--node", "local", "--", "true"])).stderr).not.toContain("no node");
  const { token } = await cluster.heddle.createToken({ role: "tenant", tenant: "default" });
  expect(await run("Local", { HEDDLE_TOKEN: token })).toMatchObject({ code: 0 });
});

test("`login` takes a dashboard link's token and cluster, and never repeats a misplaced token", async () => {
  const env = { ...SAVED, XDG_CONFIG_HOME: join(cluster.dir, "linked") };
  const linked = cluster.client({ cluster: "linked" });
  await linked.putConfig({});
  const { id, token } = await linked.createToken({ role: "viewer" });
  const link = `${cluster.url}/#token=${token}&cluster=linked`;
  expect(await cluster.json(["login", link], { env })).toEqual({
    id,
    url: cluster.url,
    cluster: "linked",
    role: "viewer",
  });
  const { code, stderr } = await cluster.cli(["login", cluster.url, token], { env });
  expect([code, stderr.includes("--token"), stderr.includes(token)]).toEqual([1, true, false]);
});

test.each([
  ["node ls --tenant analytcs", "Did you mean analytics?"],
  ["logs app-3 --index 99", "no such container"],
  ["submit hello.py", "heddle submit -- python3 hello.py"],
  ["login ftp://127.0.0.1", "is not an http:// or https:// URL"],
])("`%s` fails, and says what to do", async (line, step) => {
  expect(await cluster.cli(line.split(" "))).toMatchObject({ code: 1, stderr: expect.stringContaining(step) });
});

test("the step after a bad token or a silent server depends on where they came from", async () => {
  const stderrOf = async (env) => (await cluster.cli(["queue", "ls"], { env })).stderr;
  const loggedIn = { ...SAVED, XDG_CONFIG_HOME: join(cluster.dir, "other") };
  expect(await stderrOf(loggedIn)).toMatch(/No cluster is known.*`heddle dev`.*`heddle login URL`/);
  expect(await stderrOf({ HEDDLE_TOKEN: "wrong" })).toContain("Set HEDDLE_TOKEN");
  expect(await stderrOf({ HEDDLE_CLUSTER: "nowhere" })).toContain("Check HEDDLE_CLUSTER");
  const { id, token } = await cluster.heddle.createToken({ role: "tenant", tenant: "analytics" });
  await cluster.json(["login", cluster.url], { env: loggedIn, stdin: token });
  expect((await cluster.cli(["node", "ls"], { env: loggedIn })).stderr).toMatch(
    /admin or viewer.*\n.*heddle token create/,
  );
  await cluster.heddle.revokeToken(id);
  expect(await stderrOf(loggedIn)).toMatch(/revoked.*\nSign in with another token/);

  await cluster.server.kill("SIGTERM");
  expect(await stderrOf(loggedIn)).toMatch(/Cannot reach.*\nThat is your saved login/);
  expect(await stderrOf(SAVED)).toMatch(/Cannot reach.*\nThat is where `heddle dev` last ran/);
  expect(await stderrOf({})).toMatch(/Cannot reach.*\nThat is what HEDDLE_URL names/);
});

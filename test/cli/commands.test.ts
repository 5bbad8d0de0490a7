import { statSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, expect, test } from "vitest";
import type { App, Container, Node } from "../../src/client/index.ts";
import { TestCluster } from "../support/cluster.ts";

const NO_VARIABLES = { HEDDLE_URL: undefined, HEDDLE_TOKEN: undefined };
let cluster: TestCluster;

beforeAll(async () => {
  cluster = await TestCluster.start();
});
afterAll(() => cluster.stop());

const stdout = async (...args: string[]) => (await cluster.cli(args)).stdout;

test("a detached array can be followed, waited for and read back by index or container", async () => {
  const script = "echo out $HEDDLE_INDEX; echo err $HEDDLE_INDEX >&2; exit $HEDDLE_INDEX";
  const id = (await stdout("submit", "--count", "2", "--cpu", "0.1", "--", "sh", "-c", script)).trim();
  expect((await stdout("logs", "-f", id)).split("\n").sort()).toEqual(["", "out 0", "out 1"]);
  expect(await cluster.cli(["wait", "last"])).toMatchObject({ code: 1, stdout: `${id} failed: 1 of 2 failed\n` });
  expect(await stdout("logs", id)).toBe("out 0\nout 1\n");
  expect(await cluster.cli(["logs", id, "--index", "1"])).toEqual({ code: 0, stdout: "out 1\n", stderr: "err 1\n" });

  const { containers } = await cluster.json<{ containers: Container[] }>(["status", "--all", ` ${id.toUpperCase()}`]);
  const first = containers[0]?.id ?? "";
  expect(await cluster.cli(["logs", first, "--stream", "stderr"])).toEqual({ code: 0, stdout: "", stderr: "err 0\n" });
  expect(await stdout("status", first)).toMatch(/State +finished/);
  expect(await stdout("status", id)).toMatch(new RegExp(`${first} +main +0 +local +finished`));
  expect((await stdout("events", id)).trim().split("\n")).toHaveLength(7);
  expect((await cluster.cli(["cancel", first])).stderr).toContain(`try ${id}`);
});

test("a name cannot forge a line or drive the terminal", async () => {
  const name = "a\nb\x1b[2J\u009b\u202e";
  await cluster.heddle.submitApp({ name });
  expect(await stdout("ls", "--limit", "1")).toMatch(/^ID.*\n.* a\\nb\\u001b\[2J\\u009b\\u202e\n$/);
  expect(await stdout("status", "last", "--json")).toMatch(/^[ -~]+\n$/);
  expect((await cluster.json<App[]>(["ls"]))[0]?.name).toBe(name);
});

test("the configuration goes round, and a stale version is refused", async () => {
  const stdin = "tenants:\n  analytics:\npolicy:\n  retention: 2d\n";
  const version = /version (\S+)\./.exec((await cluster.cli(["config", "get"])).stderr)?.[1] ?? "";
  const apply = () => cluster.cli(["config", "apply", "--if-match", version, "-"], { stdin });
  expect((await apply()).code).toBe(0);
  const written = await stdout("config", "get");
  expect(written).toContain("retention: 2d");
  expect((await cluster.cli(["config", "apply", "-"], { stdin: written })).code).toBe(0);
  expect((await cluster.cli(["config", "apply", "--if-match", version, "-"], { stdin: "{}" })).code).toBe(1);
  expect(await stdout("config", "get")).toBe(written);
});

test("a configuration moves to another cluster as it was written", async () => {
  const config = {
    tenants: {
      "007": {
        weight: "2",
        min: { cpu: "500m", memory: "4 GiB" },
        queues: { null: null, true: { maxLease: "01:30:00" } },
      },
      "1.10": { max: { cpu: 1.5, extra: { "1e3": 2 } } },
    },
    policy: { oversubscription: { cpu: { threshold: 0.5 } } },
    nodes: { gpu: { oversubscription: { warmup: "0" } } },
  };
  const [from, to] = ["from", "to"].map((name) => cluster.client({ cluster: name }));
  await from?.putConfig(config);
  const { stdout: stdin } = await cluster.cli(["config", "get"], { env: { HEDDLE_CLUSTER: "from" } });
  const apply = (...flags: string[]) =>
    cluster.cli(["config", "apply", ...flags, "-"], { stdin, env: { HEDDLE_CLUSTER: "to" } });
  expect(await apply("--dry-run")).toMatchObject({ code: 0, stdout: expect.stringContaining("+ tenants.007\n") });
  await expect(to?.getConfig()).rejects.toMatchObject({ code: "not-found" });
  expect(await apply()).toMatchObject({ code: 0, stderr: expect.stringContaining("No node is named gpu") });
  expect((await to?.getConfig())?.config).toEqual(config);
  expect(await to?.listQueues()).toEqual(await from?.listQueues());
});

test("the server's refusal of a file names the line", async () => {
  const { stderr } = await cluster.cli(["submit", "-"], { stdin: "name: x\n\ntenant: nobody\n" });
  expect(stderr).toMatch(/^heddle: standard input:3: .*nobody/);
});

test("a login is checked, kept private, wins over dev, and ends with its token", async () => {
  const env = NO_VARIABLES;
  const { id, token } = await cluster.json<{ id: string; token: string }>(["token", "create", "--role", "Viewer"]);
  expect(await stdout("token", "ls")).toMatch(new RegExp(`${id} +viewer`));
  expect((await cluster.cli(["login", cluster.url], { env, stdin: "wrong\n" })).code).toBe(1);
  expect((await cluster.cli(["ls"], { env })).code).toBe(0);

  const typed = `${cluster.url.replace("http://", "")}/`;
  expect(await cluster.json(["login", typed], { env, stdin: ` ${token}\r\n` })).toMatchObject({ role: "viewer" });
  expect(statSync(join(cluster.dir, "config/heddle/login.json")).mode & 0o777).toBe(0o600);
  expect((await cluster.cli(["ls"], { env })).stderr).toContain("another role");
  await cluster.json(["token", "revoke", id]);
  expect((await cluster.cli(["node", "ls"], { env })).stderr).toContain("heddle login");
  await cluster.json(["logout"]);
  expect((await cluster.cli(["ls"], { env })).code).toBe(0);
});

test("a saved token is not sent to another server", async () => {
  const env = { HEDDLE_URL: `${cluster.url}/other`, HEDDLE_TOKEN: undefined };
  expect((await cluster.cli(["ls"], { env })).stderr).toContain(`No token for ${cluster.url}/other`);
});

test("an agent joins with its flags, and can be removed", async () => {
  const token = (await stdout("token", "create", "--role", "join", "--tenant", "default")).trim();
  const flags = ["--cpu", "1.5", "--memory", "2g", "--extra", "licence=2", "--label", "zone=a"];
  const agent = await cluster.addAgent("joined", flags, { env: { HEDDLE_TOKEN: token } });
  expect(await cluster.json<Node>(["node", "status", "joined"])).toMatchObject({
    state: "ready",
    labels: { zone: "a" },
    capacity: { cpuMillis: 1500, memoryMiB: 2048, extra: { licence: 2 } },
  });
  expect(await stdout("node", "ls")).toMatch(/joined +ready +0\/1\.5 +0Mi\/2Gi/);
  expect((await agent.kill("SIGTERM")).code).toBe(0);
  expect(await stdout("node", "rm", "joined")).toBe("joined removed\n");
});

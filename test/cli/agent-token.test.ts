/** An agent that is not root shares its user with its work, so it must not keep what enrolled it. */
import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { TestCluster } from "../support/cluster.ts";
import { Command, ROOT } from "../support/command.ts";

const AS_ORDINARY_USER = [process.execPath, "--import", "data:text/javascript,process.getuid=()=>1000"];
let cluster: TestCluster;
beforeAll(async () => {
  cluster = await TestCluster.start({ agent: false });
});
afterAll(() => cluster.stop());

const environmentOf = ({ child }: Command) => readFileSync(`/proc/${child.pid}/environ`, "utf8");

describe.runIf(process.platform === "linux").each([
  ["command", [`${ROOT}dist/heddle.js`, "agent"]],
  ["single-file", [`${ROOT}dist/dashboard/heddle-agent.mjs`]],
])("the %s agent", (name, program) => {
  test("runs work without its join token, restarts without one, and enrols again with one", async () => {
    const { token } = await cluster.heddle.createToken({ role: "join", tenants: "*" });
    const joining = { HEDDLE_URL: cluster.url, HEDDLE_TOKEN: token, COPY: `of ${token}` };
    const start = (env: object) =>
      new Command(["--json", "--name", name, "--transient", "--data", join(cluster.dir, name)], {
        program: [...AS_ORDINARY_USER, ...program],
        env: { PATH: process.env.PATH, HOME: cluster.workDir, ...env },
      });
    const expectClean = async (agent: Command) => {
      expect(await agent.firstLine()).toEqual({ name, url: cluster.url, cluster: "default" });
      expect(environmentOf(agent)).not.toContain(token);
      const ran = await cluster.cli(["run", "--node", name, "--memory", "64Mi", "--", "echo", "hello"]);
      expect(ran).toMatchObject({ code: 0, stdout: "hello\n" });
      expect(await agent.kill("SIGTERM")).toMatchObject({ code: 0, stderr: "" });
    };
    await expectClean(start(joining));
    await expectClean(start({}));
    await cluster.heddle.removeNode(name);
    expect(await start({}).result).toMatchObject({ code: 1, stderr: expect.stringContaining("Set HEDDLE_TOKEN") });
    await expectClean(start(joining));
  });
});

test.runIf(process.platform === "linux")(
  "work that is running does not wait out an outage beside the token",
  async () => {
    const env = { NODE_OPTIONS: AS_ORDINARY_USER.slice(1).join(" ") };
    const agent = await cluster.addAgent("busy", [], { env });
    await cluster.json(["submit", "--node", "busy", "--memory", "64Mi", "--", "sleep", "600"]);
    await expect.poll(async () => (await cluster.heddle.listContainers({ state: "running" })).items).toHaveLength(1);
    await Promise.all([agent.kill(), cluster.server.kill()]);
    const joined = agent.start();
    await expect.poll(() => agent.command.stderr).toContain("connection.failed");
    expect(environmentOf(agent.command)).not.toContain(cluster.token);
    await cluster.server.start();
    await joined;
  },
);

test("an enrolled agent stays with its cluster, though its user has signed in to another or the login cannot be read", async () => {
  const other = await TestCluster.start({ agent: false });
  onTestFinished(() => other.stop());
  const { dataDir, command } = await cluster.addAgent("loyal");
  await command.kill();
  const saved = join(cluster.dir, "loyal-config/heddle");
  mkdirSync(saved, { recursive: true });
  for (const login of [JSON.stringify({ url: other.url, token: other.token }), "not JSON"]) {
    writeFileSync(join(saved, "login.json"), login);
    const env = { HEDDLE_URL: undefined, HEDDLE_TOKEN: undefined, XDG_CONFIG_HOME: join(saved, "..") };
    const agent = cluster.spawn(["agent", "--json", "--data", dataDir], { env });
    expect(await agent.firstLine()).toMatchObject({ name: "loyal", url: cluster.url });
    await agent.kill();
    expect((await agent.result).stderr.includes(`HEDDLE_URL=${other.url}`)).toBe(login !== "not JSON");
  }
});

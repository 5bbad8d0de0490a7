/** No test here starts a unit: files go under a temporary root. */
import { existsSync, mkdirSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { parseEnv } from "node:util";
import { Command as Parser } from "commander";
import { afterAll, beforeAll, expect, onTestFinished, test, vi } from "vitest";
import { addAgentFlags, argumentsOf } from "../../src/cli/agent-flags.ts";
import { startAndJoin } from "../../src/cli/service/install.ts";
import { checkHost } from "../../src/cli/service/systemd.ts";
import { EXIT_DISMISSED, PATHS } from "../../src/cli/service/unit.ts";
import { TestCluster } from "../support/cluster.ts";
import { Command, ROOT } from "../support/command.ts";

let cluster: TestCluster;
beforeAll(async () => {
  cluster = await TestCluster.start({ agent: false });
});
afterAll(() => cluster.stop());

const install = (root: string, flags: string[], env = {}) =>
  cluster.cli(["agent", "install", "--root", join(cluster.dir, root), ...flags], { env });
const read = (root: string, path: string) => readFileSync(join(cluster.dir, root, path), "utf8");

test("the unit delegates cgroups and spares containers, before systemd 254 by a scope for each start", async () => {
  const unit = async (version: string) =>
    (await cluster.cli(["agent", "install", "--print", "--systemd", version])).stdout.split("\n");
  const [old, recent] = await Promise.all([unit("253"), unit("254")]);
  expect(recent).toEqual(expect.arrayContaining(["Delegate=yes", "DelegateSubgroup=heddle-agent", "KillMode=process"]));
  expect(old).toContainEqual(expect.stringMatching(/^ExecStart=systemd-run --scope .*--property=Delegate=yes /));
  expect(old).toContain("KillMode=process");
  expect(old).not.toContain("Delegate=yes");
});

test("every flag reaches the service's agent with the value that was typed", () => {
  const parse = (args: string[]) => addAgentFlags(new Parser()).parse(args, { from: "user" }).opts();
  const typed =
    "--name n --address ::1 --cpu 1.5 --memory 4G --gpus 0 --extra seat=2 --label a=b=c --label d= --transient " +
    "--ends-in 1h30m --tenant a,b --run-as a=ann --driver CGROUP --data /srv";
  const flags = parse(typed.split(" "));
  expect(Object.keys(flags)).toHaveLength(addAgentFlags(new Parser()).options.length);
  expect(parse(argumentsOf(flags))).toEqual(flags);
});

test("what is installed joins with a private join token in place of the admin's, and stays away once removed", async () => {
  const flags = ["--systemd", "255", "--name", "served", "--tenant", "default", "--data", join(cluster.dir, "served")];
  expect(await install("whole", flags)).toMatchObject({ code: 0 });
  const env = parseEnv(read("whole", PATHS.environment));
  const unit = read("whole", PATHS.unit);
  expect(await cluster.client({ token: env.HEDDLE_TOKEN }).whoami()).toMatchObject({
    role: "join",
    tenants: ["default"],
  });
  expect(unit).not.toContain(env.HEDDLE_TOKEN);
  expect(statSync(join(cluster.dir, "whole", PATHS.environment)).mode & 0o777).toBe(0o600);
  expect(read("whole", PATHS.program)).toBe(readFileSync(`${ROOT}dist/dashboard/heddle-agent.mjs`, "utf8"));

  const args = unit.match(/(?<=^ExecStart=.*\.mjs ).*/m)?.[0].split(" ") ?? [];
  const program = [process.execPath, join(cluster.dir, "whole", PATHS.program)];
  const agent = new Command([...args, "--json"], { program, env, cwd: cluster.dir });
  expect(await agent.firstLine()).toMatchObject({ name: "served" });
  await cluster.json(["node", "rm", "served"]);
  expect(await agent.result).toMatchObject({ code: EXIT_DISMISSED });
  expect(unit).toContain(`RestartPreventExitStatus=${EXIT_DISMISSED}`);
});

test("nothing is written with a token that cannot join, or with flags before the word install", async () => {
  const { token } = await cluster.heddle.createToken({ role: "viewer" });
  const results = await Promise.all([
    install("refused", ["--systemd", "255"], { HEDDLE_TOKEN: token }),
    install("refused", ["--systemd", "255"], { HEDDLE_TOKEN: "wrong" }),
    cluster.cli(["agent", "--cpu", "2", "install", "--root", join(cluster.dir, "refused")]),
  ]);
  expect(results).toMatchObject(
    ["this one is a viewer token", "token", "after the word `install`"].map((text) => ({
      code: 1,
      stderr: expect.stringContaining(text),
    })),
  );
  expect(existsSync(join(cluster.dir, "refused"))).toBe(false);
});

test("nothing is written with flags that the cluster or the machine's enrolment would refuse", async () => {
  await cluster.heddle.putConfig({ tenants: { default: {}, other: {} } });
  const data = join(cluster.dir, "enrolled/var/lib/heddle");
  const agent = await cluster.addAgent("enrolled", ["--tenant", "default", "--data", data]);
  await agent.kill();
  const { token } = await cluster.heddle.createToken({ role: "join", tenants: ["default"] });
  const before = await cluster.heddle.listTokens();
  const again = (flags: string[], env = {}) => install("enrolled", ["--systemd", "255", ...flags], env);
  for (const [flags, message, env] of [
    [["--name", "Bad Name!"], "--name: a name has"],
    [["--address", "a b"], "--address: an address is"],
    [["--label", "a b=c"], "--label"],
    [["--name", "another"], "belongs to node enrolled"],
    [["--tenant", "other"], "for tenants default"],
    [["--transient"], "as not transient"],
    [["--tenant", "other", "--data", "/elsewhere"], "not for other", { HEDDLE_TOKEN: token }],
  ] as const)
    expect(await again([...flags], env)).toMatchObject({ code: 1, stderr: expect.stringContaining(message) });
  expect(existsSync(join(cluster.dir, "enrolled/etc"))).toBe(false);
  expect(await cluster.heddle.listTokens()).toEqual(before);

  await cluster.heddle.removeNode("enrolled");
  expect(await again(["--transient"])).toMatchObject({ code: 0 });
});

test("installing again keeps the machine's join token while it works, and names the Node that must stay", async () => {
  const tokenAfter = async (...flags: string[]) => {
    const { stdout } = await install("twice", ["--systemd", "255", ...flags]);
    expect(stdout).toContain(`It runs with ${process.execPath}`);
    return parseEnv(read("twice", PATHS.environment)).HEDDLE_TOKEN;
  };
  const first = await tokenAfter();
  expect(await tokenAfter("--label", "zone=b")).toBe(first);
  for await (const { id } of cluster.heddle.tokens()) await cluster.heddle.revokeToken(id);
  expect(await cluster.client({ token: await tokenAfter() }).whoami()).toMatchObject({ tenants: "*" });
  const narrow = await tokenAfter("--tenant", "default");
  expect(await cluster.client({ token: narrow }).whoami()).toMatchObject({ tenants: ["default"] });
});

test("installing again needs no variable, follows no login, and does not move a machine that runs work", async () => {
  const other = await TestCluster.start({ agent: false });
  onTestFinished(() => other.stop());
  const flags = ["--systemd", "255", "--data", "/data"];
  expect(await install("busy", flags)).toMatchObject({ code: 0 });
  const installed = read("busy", PATHS.environment);
  const home = { XDG_CONFIG_HOME: join(cluster.dir, "busy-config"), HEDDLE_URL: undefined, HEDDLE_TOKEN: undefined };
  const logIn = async (url: string, token: string) =>
    expect(await cluster.cli(["login", url, "--token", token], { env: home })).toMatchObject({ code: 0 });
  const installAgain = async () => {
    expect(await install("busy", [...flags, "--label", "zone=b"], home)).toMatchObject({ code: 0 });
    expect(read("busy", PATHS.environment)).toBe(installed);
  };
  await logIn(other.url, other.token);
  await installAgain();

  await cluster.addAgent("busy", ["--data", join(cluster.dir, "busy/data"), "--label", "busy=yes"]);
  const { id } = await cluster.json(["submit", "--label", "busy=yes", "--", "sleep", "600"]);
  await expect.poll(async () => (await cluster.heddle.listContainers({ app: id })).items[0]?.state).toBe("running");

  await installAgain();
  const moved = await install("busy", flags, { ...home, HEDDLE_URL: other.url });
  expect([moved.code, moved.stderr]).toEqual([1, expect.stringContaining("would lose its work")]);
  expect([read("busy", PATHS.environment), (await other.heddle.listTokens()).items]).toEqual([installed, []]);

  for await (const { id } of cluster.heddle.tokens()) await cluster.heddle.revokeToken(id);
  await logIn(cluster.url, (await cluster.heddle.createToken({ role: "viewer" })).token);
  await installAgain();
});

test.for([
  [{ platform: "darwin" }, "launchd"],
  [{ runsSystemd: false }, "systemd is not running here"],
  [{ isRoot: false }, "needs root"],
] as const)("a machine with %o is told what to do instead", ([lack, advice]) => {
  expect(() => checkHost({ platform: "linux", isRoot: true, runsSystemd: true, ...lack })).toThrow(advice);
});

test("the service is enabled and restarted, and an agent that exits is reported", async () => {
  const bin = join(cluster.dir, "bin");
  mkdirSync(bin);
  const standIn = `#!/bin/sh\necho "$*" >> "$0.calls"\n[ "$1" != is-active ] || [ ! -e "$0.exited" ]\n`;
  writeFileSync(join(bin, "systemctl"), standIn, { mode: 0o755 });
  const { dataDir } = await cluster.addAgent("started");
  // The real systemctl is out of reach.
  vi.stubEnv("PATH", bin);
  onTestFinished(() => void vi.unstubAllEnvs());

  expect(await startAndJoin(dataDir)).toBe("started");
  expect(read("bin", "systemctl.calls")).toMatch(/^daemon-reload\nenable heddle-agent\nrestart heddle-agent\n/);
  writeFileSync(join(bin, "systemctl.exited"), "");
  await expect(startAndJoin(dataDir)).rejects.toThrow(/has exited.*journalctl/);
});

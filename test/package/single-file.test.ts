import { copyFileSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { parseEnv } from "node:util";
import { expect, onTestFinished, test } from "vitest";
import { OLDEST_NODE } from "../../src/cli/bin/node-version.ts";
import { TestCluster } from "../support/cluster.ts";
import { Command, ROOT } from "../support/command.ts";
import { keeperOf } from "../support/processes.ts";
import { scratchFolder } from "../support/scratch.ts";

const AGENT = `${ROOT}dist/dashboard/heddle-agent.mjs`;

test("the single file, alone in a folder, joins, runs a job, installs itself and leaves", async () => {
  const cwd = scratchFolder();
  const cluster = await TestCluster.start({ agent: false });
  onTestFinished(() => cluster.stop());
  copyFileSync(AGENT, join(cwd, "agent.mjs"));
  const { token } = await cluster.heddle.createToken({ role: "join", tenants: "*" });
  const env = { PATH: process.env.PATH, HEDDLE_URL: cluster.url, HEDDLE_TOKEN: token };
  const agent = (...args: string[]) => new Command(args, { program: [process.execPath, "agent.mjs"], cwd, env });

  expect(await agent("--json", "--name", "lone", "--data", "state").firstLine()).toMatchObject({ name: "lone" });
  expect(await cluster.cli(["run", "--memory", "64Mi", "--", "echo", "hello"])).toMatchObject({
    code: 0,
    stdout: "hello\n",
  });
  expect(keeperOf(join(cwd, "state"))).toBeDefined();

  expect(await agent("install", "--root", "image", "--systemd", "255").result).toMatchObject({ code: 0 });
  expect(readFileSync(join(cwd, "image/usr/local/lib/heddle/heddle-agent.mjs"), "utf8")).toBe(
    readFileSync(AGENT, "utf8"),
  );
  expect(readFileSync(join(cwd, "image/etc/heddle/agent.env"), "utf8")).toContain(token);

  expect(await agent("leave", "--data", "state").result).toMatchObject({ code: 0 });
  expect(await cluster.heddle.getNode("lone")).toMatchObject({ state: "drained" });
});

test.for([
  ["22.18.9", 1],
  ["9.99.0", 1],
  [OLDEST_NODE, 0],
] as const)("on Node %s both commands exit with %i", async ([version, code]) => {
  const pretend = `data:text/javascript,Object.defineProperty(process.versions, "node", { value: "${version}" })`;
  for (const file of [AGENT, `${ROOT}dist/heddle.js`]) {
    const result = await new Command(["--help"], { program: [process.execPath, "--import", pretend, file] }).result;
    expect(result).toMatchObject({
      code,
      stderr: expect.stringMatching(code === 0 ? /^$/ : `Node ${OLDEST_NODE} or later`),
    });
  }
});

const manifest = JSON.parse(readFileSync(`${ROOT}package.json`, "utf8"));

test("npm is told of the same oldest Node", () => {
  expect(manifest.engines.node).toBe(`>=${OLDEST_NODE}`);
});

test("the Deploy to Cloudflare button asks for the secret, explains it and offers no value", () => {
  expect(parseEnv(readFileSync(`${ROOT}.dev.vars.example`, "utf8"))).toEqual({ HEDDLE_SECRET: "" });
  expect(manifest.cloudflare.bindings.HEDDLE_SECRET.description).toContain("openssl rand");
});

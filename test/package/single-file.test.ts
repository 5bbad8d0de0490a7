import { execFileSync } from "node:child_process";
import { copyFileSync, mkdirSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { parseEnv } from "node:util";
import { expect, onTestFinished, test } from "vitest";
import { SUPPORTED_NODES } from "../../src/cli/bin/node-version.ts";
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

test("with no variables set, the single file names them and no command that the machine lacks", async () => {
  const cwd = scratchFolder();
  const agent = (...args: string[]) =>
    new Command(args, { program: [process.execPath, AGENT], cwd, env: { HOME: cwd } }).result;
  for (const args of [["--data", "state"], ["install", "--root", "image", "--systemd", "255"], ["--help"]]) {
    const { stdout, stderr } = await agent(...args);
    expect(stdout + stderr).toMatch(/HEDDLE_URL.*HEDDLE_TOKEN.*sudo -E/s);
    expect(stdout + stderr).not.toMatch(/heddle (dev|login)/);
  }
  expect(await agent("-V")).toMatchObject({ code: 0, stdout: `${manifest.version}\n` });
});

test.for([
  ["22.18.9", 1],
  ["23.10.0", 1],
  ["23.11.0", 0],
  ["9.99.0", 1],
  ["22.19.0", 0],
  ["24.0.0", 0],
] as const)("on Node %s both commands and the launcher exit with %i", async ([version, code]) => {
  const pretend = `data:text/javascript,Object.defineProperty(process.versions, "node", { value: "${version}" })`;
  for (const file of [AGENT, `${ROOT}dist/heddle.js`]) {
    const result = await new Command(["--help"], { program: [process.execPath, "--import", pretend, file] }).result;
    expect(result).toMatchObject({
      code,
      stderr: expect.stringMatching(code === 0 ? /^$/ : "Heddle needs Node"),
    });
  }

  // A clone that is built, on a machine with only that Node.
  const clone = scratchFolder();
  for (const dir of ["bin", "scripts", "src", "node_modules", "dist"]) mkdirSync(join(clone, dir));
  copyFileSync(`${ROOT}scripts/launch`, join(clone, "scripts/launch"));
  writeFileSync(join(clone, "bin/node"), `#!/bin/sh\necho v${version}\n`, { mode: 0o755 });
  for (const tool of ["dirname", "cmp", "find", "mkdir", "ln", "true"])
    symlinkSync(execFileSync("which", [tool], { encoding: "utf8" }).trim(), join(clone, "bin", tool));
  for (const file of ["package-lock.json", "node_modules/.installed-lock", "dist/.built"])
    writeFileSync(join(clone, file), "");
  const launch = new Command(["true"], { program: [join(clone, "scripts/launch")], env: { PATH: join(clone, "bin") } });
  expect(await launch.result).toMatchObject({ code });
});

const manifest = JSON.parse(readFileSync(`${ROOT}package.json`, "utf8"));

test("npm is told of the same versions of Node", () => {
  expect(manifest.engines.node).toBe(SUPPORTED_NODES);
});

test("the Deploy to Cloudflare button asks for the secret, explains it and offers no value", () => {
  expect(parseEnv(readFileSync(`${ROOT}.dev.vars.example`, "utf8"))).toEqual({ HEDDLE_SECRET: "" });
  expect(manifest.cloudflare.bindings.HEDDLE_SECRET.description).toContain("openssl rand");
});

import { execFile } from "node:child_process";
import { readdirSync } from "node:fs";
import { delimiter, join } from "node:path";
import { promisify } from "node:util";
import { expect, onTestFinished, test } from "vitest";
import { installVenv } from "../../scripts/venv.ts";
import { ROUTES } from "../../src/protocol/routes.ts";
import { TestCluster } from "../support/cluster.ts";

test("a Python client, generated without a warning from /openapi.json, runs a job and reads its result", async () => {
  const bin = installVenv("interop", import.meta.dirname);
  const cluster = await TestCluster.start();
  onTestFinished(() => cluster.stop());
  const env = {
    PATH: bin + delimiter + process.env.PATH,
    PYTHONPATH: cluster.dir,
    HEDDLE_URL: cluster.url,
    HEDDLE_TOKEN: cluster.token,
  };
  const run = (program, ...args) => promisify(execFile)(program, args, { cwd: cluster.dir, env });

  const flags = ["--meta=none", "--output-path=heddle_client", "--fail-on-warning"];
  await run("openapi-python-client", "generate", `--url=${cluster.url}/openapi.json`, ...flags);
  const files = readdirSync(join(cluster.dir, "heddle_client/api"), { recursive: true });
  expect(files.filter((file) => /[a-z]\.py$/.test(file))).toHaveLength(Object.keys(ROUTES).length);

  const { stdout } = await run("python", join(import.meta.dirname, "run_job.py"));
  expect(JSON.parse(stdout)).toEqual({
    state: "failed",
    events: ["AppFinishedEvent", "ContainerEvent"],
    exitCodes: [0, 1],
    output: ["naïve 0\n", "naïve 1\n"],
    failed: [1],
    problem: "not-found",
    nodes: ["ready"],
    cpuMillis: (await cluster.heddle.getCluster()).capacity.cpuMillis,
    tenants: ["default"],
  });
});

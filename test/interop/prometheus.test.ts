/** Needs `promtool`, which comes with Prometheus. */
import { spawnSync } from "node:child_process";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, expect, test } from "vitest";
import { TestCluster } from "../support/cluster.ts";
import { ROOT } from "../support/command.ts";

const PAGE = readFileSync(join(ROOT, "docs/monitoring.md"), "utf8");
const PASSED = { status: 0, stderr: "" };

let cluster: TestCluster;
let metrics: string;

function promtool(args: string[], input = "") {
  const { error, ...result } = spawnSync("promtool", args, { input, cwd: cluster.dir, encoding: "utf8" });
  if (error) throw error;
  return result;
}

beforeAll(async () => {
  cluster = await TestCluster.start();
  const { heddle } = cluster;
  const queues = { etl: { min: { cpu: 0.1, memory: "1Mi", gpus: 1 }, max: { cpu: 1, memory: "1Gi", gpus: 1 } } };
  await heddle.putConfig({ tenants: { "team.a": { queues } } });
  const asks = [{ name: "main", resources: { cpuMillis: 100, memoryMiB: 64 }, launch: { command: ["false"] } }];
  await heddle.wait((await heddle.submitApp({ name: "job", tenant: "team.a", asks })).id);
  const { token } = await heddle.createToken({ role: "viewer" });
  metrics = await cluster.client({ token }).getMetrics();
});
afterAll(() => cluster.stop());

test("promtool accepts a live cluster's metrics, and would not accept a badly named one", () => {
  expect(metrics).toContain("\nheddle_containers_failed_total 1\n");
  expect(promtool(["check", "metrics"], metrics)).toMatchObject(PASSED);
  expect(promtool(["check", "metrics"], metrics.replaceAll("_failed_total", "_failed")).status).not.toBe(0);
});

test("the manual names every metric, and none that does not exist", () => {
  const namesIn = (text) => new Set(text.match(/\bheddle_\w+/g));
  // The table writes the three dimensions of an amount as one name with a star.
  const spelt = PAGE.replace(/(heddle_\w+)_\*/g, "$1_cpu_cores $1_memory_bytes $1_gpus");
  expect(namesIn(spelt)).toEqual(namesIn(metrics));
});

test("promtool accepts the manual's scrape configuration and alert rules", () => {
  const [config, rules] = Array.from(PAGE.matchAll(/```yaml\n(.*?)```/gs), ([, text]) => text);
  for (const [name, text] of Object.entries({
    "prometheus.yml": config,
    "heddle.rules.yml": rules,
    "heddle.token": "t",
  }))
    writeFileSync(join(cluster.dir, name), text);
  const result = promtool(["check", "config", "prometheus.yml"]);
  expect(result).toMatchObject({ ...PASSED, stdout: expect.stringMatching(/SUCCESS: [1-9]\d* rules found/) });
});

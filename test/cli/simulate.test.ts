import { execFile } from "node:child_process";
import { readFileSync } from "node:fs";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import { expect, test } from "vitest";
import { scratch, traceFiles } from "../simulator/traces.ts";
import { Command } from "../support/command.ts";

const TRACE = traceFiles([[2, 1024, () => [1, 1]]], 10);
const SMALL = "--usage usage.csv --requests requests.csv --nodes 2 --cpu 8 --memory 16G --steps 100".split(" ");

async function simulate(flags, files = {}) {
  const path = scratch({ ...TRACE, ...files });
  return { path, ...(await new Command(["simulate", ...SMALL, ...flags], { cwd: path("") }).result) };
}

test("it prints a summary, and no progress where there is no terminal", async () => {
  const { code, stdout, stderr } = await simulate([]);
  expect({ code, stderr }).toEqual({ code: 0, stderr: "" });
  expect(stdout).toMatch(
    /^[34]\.\d\d× the work of guaranteed-only, 0.00% of that work lost to evictions, 0 evictions/m,
  );
  expect(stdout).toContain("the trace starts again after 10");
});

test("--config is the policy that is tried", async () => {
  const files = { "c.yaml": "policy:\n  oversubscription:\n    cpu: { maxRatio: 1 }\n" };
  const { stdout } = await simulate(["--config", "c.yaml", "--json"], files);
  expect(JSON.parse(stdout)).toMatchObject({ workRatio: expect.closeTo(1), lostWorkShare: 0, guaranteedEvictions: 0 });
});

test("the report is one file with plots, in which a file's name stays text", async () => {
  const name = "<img src=x onerror=alert(1)>.csv";
  const { path } = await simulate(["--usage", name, "--html", "r.html"], { [name]: TRACE["usage.csv"] });
  const page = readFileSync(path("r.html"), "utf8");
  expect(page.match(/<svg /g)).toHaveLength(3);
  expect(page).toContain("&#60;img src=x onerror=alert(1)&#62;.csv");
  expect(page).not.toMatch(/<(img|script|link)|NaN|undefined/);
});

test("a report that cannot be written fails the command, but the figures are not lost", async () => {
  const { code, stdout, stderr } = await simulate(["--html", "no/r.html", "--json"]);
  expect(code).toBe(1);
  expect(stderr).toContain("Cannot write the report");
  expect(JSON.parse(stdout).workRatio).toBeGreaterThan(3);
});

test.each([
  [["--usage", "bad.csv"], 'bad.csv:2: cpu_pct is "x"'],
  [["--usage", "none.csv"], "Cannot read none.csv"],
  [["--config", "c.yaml"], "c.yaml:3: policy.oversubscription.memory: evictAt is 0.95"],
  [["--html", "./usage.csv"], "--html would overwrite usage.csv"],
  [["--swf", "usage.csv"], "cannot be used with"],
  [["--step-time", "0s"], "more than zero"],
])("%j is refused with the cause", async (flags, message) => {
  const { code, stdout, stderr } = await simulate(flags, {
    "bad.csv": "series,step,cpu_pct,mem_pct\n0,0,x,1\n",
    "c.yaml": "policy:\n  oversubscription:\n    memory: { threshold: 0.99 }\n",
  });
  expect({ code, stdout }).toEqual({ code: 1, stdout: "" });
  expect(stderr).toContain(message);
});

test("the guide's plot has a dot for each replay in its table", async () => {
  const path = scratch(TRACE);
  const script = fileURLToPath(new URL("../../scripts/plots/lending.ts", import.meta.url));
  const { stdout } = await promisify(execFile)(process.execPath, [script, "p.svg", ...SMALL], { cwd: path("") });
  expect(stdout.match(/×/g)).toHaveLength(10);
  expect(readFileSync(path("p.svg"), "utf8").match(/<circle /g)).toHaveLength(10);
});

/** The README's commands, typed into a shell in order, by someone with a home folder and an npm prefix of their own. */
import { execFile, spawn } from "node:child_process";
import { chmodSync, mkdtempSync, readFileSync, realpathSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { promisify } from "node:util";
import { expect, onTestFinished, test } from "vitest";
import { ROOT } from "../support/command.ts";
import { clearAway } from "../support/processes.ts";

const commands = [...readFileSync(join(ROOT, "README.md"), "utf8").matchAll(/```sh\n(.*?)\n```/gs)]
  .flatMap(([, block]) => block.split("\n"))
  .map((line) => line.replace(/\s+#.*/, ""));

/** What is added to a command so that it touches nothing outside the test. */
const CONFINED = { "heddle deploy": " --dry-run" };
/** CI runs the second, in which `demo.test.ts` runs the first. */
const RUN_ELSEWHERE = ["npm run demo", "npm test"];

test("the README's commands work as they are written", { timeout: 300_000 }, async () => {
  const dir = realpathSync(mkdtempSync(join(tmpdir(), "heddle-readme-")));
  chmodSync(dir, 0o755);
  onTestFinished(() => clearAway(dir));
  const inherited = Object.entries(process.env).filter(
    ([name]) => !/^(HEDDLE_|npm_config_(global_|local_)?prefix)/.test(name),
  );
  const env = {
    ...Object.fromEntries(inherited),
    XDG_CONFIG_HOME: dir,
    npm_config_prefix: dir,
    PATH: `${dir}/bin:${process.env.PATH}`,
  };

  const [start, ...rest] = commands;
  const server = spawn("sh", ["-c", `exec ${start} -- --port 0 --data ${dir}/data`], { cwd: ROOT, env });
  let announced = "";
  server.stdout.on("data", (text) => {
    announced += text;
  });
  await expect.poll(() => announced, { timeout: 120_000 }).toMatch(/http:\S+#token=/);
  expect(await (await fetch(/http:\S+#token=/.exec(announced)[0])).text()).toContain("<title>Heddle</title>");

  const printed = new Map();
  for (const command of rest.filter((line) => !RUN_ELSEWHERE.includes(line))) {
    const { stdout } = await promisify(execFile)("sh", ["-c", command + (CONFINED[command] ?? "")], { cwd: ROOT, env });
    printed.set(command, stdout);
  }
  expect(printed.get("npm run -s heddle -- run -- python3 hello.py")).toMatch(/hello/i);
  expect(printed.get("heddle status last")).toContain("succeeded");
  expect(printed.get("heddle logs last --index 7")).toMatch(/hello/i);
});

/** The README's commands, typed into a shell in order, in a clone that has nothing installed or built. */
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { ROOT } from "../support/command.ts";
import { User } from "./user.ts";

const commands = [...readFileSync(join(ROOT, "README.md"), "utf8").matchAll(/```sh\n(.*?)\n```/gs)]
  .flatMap(([, block]) => block.split("\n"))
  .map((line) => line.replace(/\s+#.*/, ""));

/** What is added to a command so that it touches nothing outside the test. */
const CONFINED = { "heddle deploy": " --dry-run" };
/** CI runs the second, in which `demo.test.ts` runs the first. */
const RUN_ELSEWHERE = ["npm run demo", "npm test"];

test("the README's commands work as they are written, and the linked command deploys what the clone now holds", async () => {
  const user = new User();
  const inClone = { cwd: user.clone };
  const [start, ...rest] = commands;
  const server = user.start(["sh", "-c", `exec ${start} -- --port 0`], inClone);
  await expect.poll(() => server.stdout + server.stderr, { timeout: 300_000 }).toMatch(/http:\S+#token=/);
  expect(await (await fetch(/http:\S+#token=/.exec(server.stdout)[0])).text()).toContain("<title>Heddle</title>");

  const printed = new Map();
  for (const command of rest.filter((line) => !RUN_ELSEWHERE.includes(line))) {
    printed.set(command, await user.run(["sh", "-c", command + (CONFINED[command] ?? "")], inClone));
  }
  expect(printed.get("npm run -s heddle -- run -- python3 hello.py")).toMatch(/hello/i);
  expect(printed.get("heddle status last")).toContain("succeeded");
  expect(printed.get("heddle logs last --index 7")).toMatch(/hello/i);

  const config = join(user.clone, "wrangler.toml");
  writeFileSync(config, readFileSync(config, "utf8").replace('name = "heddle"', 'name = "edited"'));
  expect(await user.run(["heddle", "deploy", "--dry-run"])).toContain("edited is fit to deploy");
});

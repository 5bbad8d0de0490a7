import { spawn } from "node:child_process";
import { once } from "node:events";
import { chmodSync, mkdtempSync, readdirSync, realpathSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { ROOT } from "../support/command.ts";
import { killIfAlive, processesUsing } from "../support/processes.ts";

/** In a process group of its own, as in a terminal, and with a temporary folder of its own. */
function startDemo() {
  const dir = realpathSync(mkdtempSync(join(tmpdir(), "heddle-demo-")));
  chmodSync(dir, 0o755);
  const env = { ...process.env, TMPDIR: `${dir}/`, FORCE_COLOR: "0" };
  const child = spawn(process.execPath, [`${ROOT}scripts/demo/main.ts`], { env, detached: true });
  const printed = { stdout: "", stderr: "" };
  for (const stream of ["stdout", "stderr"]) {
    child[stream].setEncoding("utf8").on("data", (text) => {
      printed[stream] += text;
    });
  }
  const ended = once(child, "close").then(([code]) => ({
    code,
    stderr: printed.stderr,
    left: [...readdirSync(dir), ...processesUsing(dir)],
  }));
  onTestFinished(() => {
    processesUsing(dir).forEach(killIfAlive);
    rmSync(dir, { recursive: true, force: true, maxRetries: 5 });
  });
  return { child, printed, ended, reaches: (text) => expect.poll(() => printed.stdout).toContain(text) };
}

test("the demo checks all five scenes, and leaves nothing behind", async () => {
  const { printed, ended } = startDemo();
  expect(await ended).toEqual({ code: 0, stderr: "", left: [] });
  const scenes = printed.stdout.split(/^\d\. /m).slice(1);
  expect(scenes.map((scene) => [scene.split(":")[0], scene.match(/^ {2}✓ /gm).length])).toEqual([
    ["Resize", 2],
    ["Oversubscription", 2],
    ["Promotion", 2],
    ["Shrink", 3],
    ["Lease", 3],
  ]);
});

test.for(["Heddle, in five scenes", "2. Oversubscription"])("Ctrl-C at '%s' leaves nothing behind", async (text) => {
  const { child, ended, reaches } = startDemo();
  await reaches(text);
  process.kill(-child.pid, "SIGINT");
  expect(await ended).toEqual({ code: 130, stderr: "", left: [] });
});

test("a reader that goes away leaves nothing behind", async () => {
  const { child, ended, reaches } = startDemo();
  await reaches("Heddle");
  child.stdout.destroy();
  expect(await ended).toEqual({ code: 141, stderr: "", left: [] });
});

test("the demo fails if a process that should be frozen is not", async () => {
  const { printed, ended, reaches } = startDemo();
  await reaches("3. Promotion");
  const pid = Number(printed.stdout.match(/batch runs as process (\d+)/)[1]);
  const thaw = setInterval(() => {
    try {
      process.kill(-pid, "SIGCONT");
    } catch {
      clearInterval(thaw);
    }
  }, 5);
  const result = await ended.finally(() => clearInterval(thaw));
  expect(result).toEqual({ code: 1, stderr: expect.stringContaining("did not hold: batch is frozen"), left: [] });
});

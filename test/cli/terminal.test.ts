/** The command in a real terminal, which util-linux's `script` provides, and with its output closed. */
import { spawn } from "node:child_process";
import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, describe, expect, onTestFinished, test, vi } from "vitest";
import { ArrayProgress } from "../../src/cli/run/array-progress.ts";
import { TestCluster } from "../support/cluster.ts";
import { ROOT } from "../support/command.ts";

const ERASE = "\r\x1b[K";
const SMALL = "--cpu 10m --memory 32Mi";
let cluster: TestCluster;

beforeAll(async () => {
  cluster = await TestCluster.start();
  await cluster.cli(["run", "--name", "long ".repeat(30), "--", "echo", "hello"]);
});
afterAll(() => cluster.stop());

function inTerminal(line: string, { columns = 80, ...variables }: Record<string, string | number> = {}) {
  const { url: HEDDLE_URL, token: HEDDLE_TOKEN } = cluster;
  const env = { PATH: process.env.PATH, TERM: "xterm", NODE: process.execPath, ROOT, HEDDLE_URL, HEDDLE_TOKEN };
  const script = `stty cols ${columns}; heddle() { "$NODE" "$ROOT/dist/heddle.js" "$@"; }; ${line}`;
  const child = spawn("script", ["-qec", script, "/dev/null"], { cwd: cluster.workDir, env: { ...env, ...variables } });
  onTestFinished(() => void child.kill());
  let text = "";
  child.stdout.setEncoding("utf8").on("data", (more) => {
    text += more;
  });
  return { sent: () => text, done: once(child, "close").then(() => text) };
}

/** What is left on the screen. */
const visible = (sent: string) => sent.split("\r\n").map((line) => line.split(ERASE).at(-1));
/** Index 0 ends at once, and the others when the file is there. */
const held = (file: string) =>
  `sh -c 'until [ $HEDDLE_INDEX = 0 -o -e ${file} ]; do sleep 0.05; done; echo out $HEDDLE_INDEX'`;
const release = (file: string) => writeFileSync(join(cluster.workDir, file), "");

describe.runIf(process.platform === "linux")("in a terminal", () => {
  test("a table is coloured and fits, unless it is piped on", async () => {
    const sent = await inTerminal("heddle ls").done;
    expect(sent).toContain("\x1b[32msucceeded\x1b[39m");
    const plain = await inTerminal("heddle ls", { NO_COLOR: "1" }).done;
    expect(plain).not.toContain("\x1b");
    expect(Math.max(...visible(plain).map((line) => line.length))).toBe(80);
    const piped = await inTerminal("heddle ls | cat", { FORCE_COLOR: "1" }).done;
    expect([piped.includes("\x1b"), piped.includes("long ".repeat(30))]).toEqual([false, true]);
  });

  test("help has colour only where it is wanted", async () => {
    expect(await inTerminal("heddle --help").done).toContain("\x1b[1mUsage:");
    for (const variables of [{ NO_COLOR: "1" }, { TERM: "dumb" }])
      expect(await inTerminal("heddle --help", variables).done).toMatch(/^Usage:[ -~\r\n]+$/);
  });

  test("an array's progress makes way for its output, and leaves no trace", async () => {
    const { sent, done } = inTerminal(`heddle run ${SMALL} --count 4 --max-running 2 -- ${held("run")}`);
    await expect.poll(sent).toMatch(/\[#{5}-{15}\] app-\d+: 1\/4 done, 2 running, 1 waiting/);
    release("run");
    expect(visible(await done).sort()).toEqual(["", "out 0", "out 1", "out 2", "out 3"]);
  });

  test("`wait` shows progress too, within the terminal's width", async () => {
    const line = `heddle wait $(heddle submit ${SMALL} --count 2 -- ${held("wait")} 2>/dev/null)`;
    const { sent, done } = inTerminal(line, { columns: 40 });
    await expect.poll(sent).toMatch(/\[#{10}-{10}\] app-\d: 1\/2 done…/);
    release("wait");
    expect(visible(await done)).toEqual([expect.stringMatching(/^app-\d succeeded$/), ""]);
  });

  test("a drain shows how much has left", async () => {
    onTestFinished(async () => void (await cluster.heddle.undrainNode("local")));
    for (const file of ["first", "second"]) {
      const script = `until [ -e ${file} ]; do sleep 0.05; done`;
      await cluster.json(["submit", ...SMALL.split(" "), "--", "sh", "-c", script]);
    }
    await expect.poll(async () => (await cluster.heddle.listContainers({ state: "running" })).items).toHaveLength(2);
    const { sent, done } = inTerminal("heddle node drain local --wait");
    await expect.poll(sent).toContain("[--------------------] local: 2 containers left, no deadline");
    release("first");
    await expect.poll(sent).toContain("[##########----------] local: 1 container left");
    release("second");
    expect(visible(await done).slice(-2)).toEqual(["Done: local is drained.", ""]);
  });
});

test("in a log, an array's progress is a line a minute at most, and only if something happened", async () => {
  vi.useFakeTimers();
  const write = vi.spyOn(process.stderr, "write").mockReturnValue(true);
  onTestFinished(() => {
    vi.useRealTimers();
    write.mockRestore();
  });
  const app = { id: "app-1", kind: "job", asks: [{ count: 9, succeeded: 3, failed: 1, live: 5, waiting: 0 }] };
  const progress = new ArrayProgress({ getApp: async () => app }, app, false);
  for (let second = 0; second < 59; second++) {
    progress.hear({ type: "container.finished" });
    await vi.advanceTimersByTimeAsync(1000);
  }
  await vi.advanceTimersByTimeAsync(3_600_000);
  progress.stop();
  expect(write.mock.calls.map(([text]) => text)).toEqual(["app-1: 4/9 done, 1 failed, 5 running\n"]);
});

test.each([
  "--help",
  "--version",
  "help run",
  "ls",
  "ls --json",
  "status app-1",
  "explain app-1",
  "events app-1",
  "logs app-1",
  "logs -f app-1",
  "wait app-1",
  "cancel app-1",
  "submit --json -- true",
  "dashboard --json",
  "node ls",
  "node status local",
  "node drain local --dry-run",
  "queue ls",
  "config get --json",
  "token create --json --role viewer",
  "token ls --json",
])("`%s` is quiet when nobody reads its output", async (line) => {
  const command = cluster.spawn(line.split(" "));
  command.child.stdout?.destroy();
  expect(await command.result).toMatchObject({ code: 0, stderr: "" });
});

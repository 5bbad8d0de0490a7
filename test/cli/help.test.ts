import { execFileSync } from "node:child_process";
import { mkdtempSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, expect, test } from "vitest";
import { fullName, longFlags, withDescendants } from "../../src/cli/help/command-tree.ts";
import { examplesOf } from "../../src/cli/help/examples.ts";
import { heddleProgram } from "../../src/cli/program.ts";
import { Command, ROOT } from "../support/command.ts";

const COMMANDS = withDescendants(heddleProgram());
const MANUAL = readFileSync(join(ROOT, "docs/cli.md"), "utf8");
const scratch = mkdtempSync(join(tmpdir(), "heddle-help-"));
afterAll(() => rmSync(scratch, { recursive: true }));

/** The arguments that a shell would give `heddle`. No other program can be found. */
function wordsOf(line: string): string[] {
  const script = `exec 3>&1 >/dev/null; heddle() { printf '%s\\0' "$@" >&3; }; sudo() { "$@"; }; ${line}`;
  const options = { cwd: scratch, env: { PATH: scratch, HOME: scratch }, encoding: "utf8" } as const;
  return execFileSync("/bin/sh", ["-c", script], options).split("\0").slice(0, -1);
}

/** The name of the command that the words would run. */
function parse(words: string[]): string | undefined {
  const program = heddleProgram();
  let reached: string | undefined;
  for (const command of withDescendants(program)) {
    if (command.commands.length > 0 && command.name() !== "agent") continue;
    command.action(() => {
      reached = fullName(command);
    });
  }
  // Help would end the process.
  program.parse(words.at(-1) === "--help" ? ["help", ...words.slice(0, -1)] : words, { from: "user" });
  return reached;
}

function refusalOf(line: string): string {
  try {
    return `accepted as ${parse(line.split(" "))}`;
  } catch (error) {
    return `${error.message}\n${error.step}`;
  }
}

test.each(COMMANDS.map((command) => [fullName(command), command]))(
  "the help of `%s` has examples, and each is a valid use of it",
  (name, command) => {
    const lines = examplesOf(command).map(([, line]) => line);
    expect(lines).not.toEqual([]);
    for (const line of lines) {
      expect(command.helpInformation()).toContain(`\n  ${line}\n`);
      expect(`${parse(wordsOf(line))} `).toContain(`${name} `);
    }
  },
);

test("help fits in 80 columns", () => {
  const lines = COMMANDS.flatMap((command) =>
    command
      .configureHelp({ ...command.configureHelp(), helpWidth: 80 })
      .helpInformation()
      .split("\n"),
  );
  expect(lines.filter((line) => line.length > 80 && !line.trim().startsWith("heddle "))).toEqual([]);
});

test("the manual has every command, and every flag in the section of its command", () => {
  const sections = MANUAL.split(/^## /m);
  const missing = COMMANDS.slice(1).flatMap((command) => {
    const name = fullName(command).replace("heddle ", "");
    if (command.commands.length > 0 && name !== "agent") return [];
    const section = sections.find((text) => text.split("\n")[0]?.includes(`\`${name}\``));
    if (section === undefined) return [name];
    const flags = longFlags(command).filter((flag) => flag !== "--json");
    return flags.filter((flag) => !new RegExp(`${flag}(?![\\w-])`).test(section)).map((flag) => `${name} ${flag}`);
  });
  expect(missing).toEqual([]);
});

test("the manual names no flag that does not exist", () => {
  const known = new Set(["--help", ...COMMANDS.flatMap(longFlags)]);
  const named = MANUAL.replace(/```[^`]*```/g, "").match(/(?<![\w-])--[a-z][\w-]*/g) ?? [];
  expect(named.filter((flag) => !known.has(flag))).toEqual([]);
});

test.each([
  ["stauts last", "Did you mean `heddle status`?"],
  ["lgos last", "Did you mean `heddle logs`?"],
  ["LS", "Did you mean `heddle ls`?"],
  ["dash", "Did you mean `heddle dashboard`?"],
  ["node darin a", "Did you mean `heddle node drain`?"],
  ["agent leve", "Did you mean `heddle agent leave`?"],
  ["ps", "Did you mean `heddle ls`?"],
  ["list --all", "Did you mean `heddle ls`?"],
  ["squeue", "Did you mean `heddle ls`?"],
  ["sbatch job.sh", "Did you mean `heddle submit`?"],
  ["kill app-1", "Did you mean `heddle cancel`?"],
  ["describe app-1", "Did you mean `heddle status`?"],
  ["describe node a", "Did you mean `heddle node status`?"],
  ["get nodes", "Did you mean `heddle node ls`?"],
  ["nodes", "Did you mean `heddle node ls`?"],
  ["queues", "Did you mean `heddle queue ls`?"],
  ["apply", "Did you mean `heddle submit` or `heddle config apply`?"],
  ["node delete a", "Did you mean `heddle node rm`?"],
  ["token delete a", "Did you mean `heddle token revoke`?"],
  ["frobnicate", "`heddle --help` lists the commands."],
  ["constructor", "`heddle --help` lists the commands."],
  ["run --memroy 1G -- true", "Did you mean --memory?"],
  ["run --mem=1G -- true", "Did you mean --memory?"],
  ["run -memory 1G -- true", "Did you mean --memory?"],
  ["run --array 5 -- true", "Did you mean --count?"],
  ["run -p etl -- true", "Did you mean --queue?"],
  ["run --gang=yes -- true", "It takes no value."],
  ["ls -o json", "Did you mean --json?"],
  ["ls --zzz", "`heddle ls --help` lists them."],
  ["ls --cluster b", "Set HEDDLE_CLUSTER"],
  ["ls nightly", "Did you mean `heddle ls --search nightly`?"],
  ["--tenant a ls", "flags go after its name"],
  ["submit ls -R", "put -- before ls"],
  ["ls --state runing", "Did you mean running? Choose from live,"],
  ["run --execution opp -- true", "Did you mean opportunistic?"],
  ["status", "a container's id, or `last`\nFor example: heddle status last"],
  ["token create", "For example: heddle token create --role"],
])("`heddle %s` is answered with what to type", (line, answer) => {
  expect(refusalOf(line)).toContain(answer);
});

const heddle = (...args: string[]) => new Command(args, { env: { XDG_CONFIG_HOME: scratch } }).result;

test("`--version` is the package's", async () => {
  const { version } = JSON.parse(readFileSync(join(ROOT, "package.json"), "utf8"));
  expect(await heddle("--version")).toEqual({ code: 0, stdout: `${version}\n`, stderr: "" });
});

test("`help` reaches a subcommand, and a group of commands alone shows its help as a failure", async () => {
  const page = await heddle("help", "node", "drain");
  expect(page).toMatchObject({ code: 0, stdout: expect.stringMatching(/^Usage: heddle node drain/) });
  expect(await heddle("node", "drain", "--help")).toEqual(page);
  expect(await heddle("node")).toMatchObject({ code: 1, stderr: expect.stringMatching(/^Usage: heddle node/) });
});

test("what was typed is repeated as text", async () => {
  for (const args of [["\x1b[2J"], ["ls", "--\x1b[2J"], ["ls", "--state", "\x1b[2J"], ["ls", "\x1b[2J"]]) {
    const { code, stderr } = await heddle(...args);
    expect([code, stderr.includes("\x1b"), stderr.includes("\\u001b[2J")]).toEqual([1, false, true]);
  }
});

test.each([
  "agent install --root",
  "agent install --data",
  "agent --data",
  "agent leave --data",
  "dev --data",
  "run --cwd",
  "run --file",
  ...["swf", "usage", "requests", "config", "html"].map((flag) => `simulate --${flag}`),
])("`%s` refuses an empty path, as an unset shell variable gives", (line) => {
  expect(refusalOf(`${line} `)).toContain("The path is empty");
});

test("a state in place of a flag is taken for --state", () => {
  expect(refusalOf("ls Failed")).toContain("`heddle ls --state failed`");
  expect(refusalOf("node ls lost")).toContain("`heddle node ls --state lost`");
});

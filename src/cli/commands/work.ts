import { existsSync } from "node:fs";
import { extname } from "node:path";
import type { Command } from "commander";
import { type App, type Heddle, HeddleError, type Submission } from "../../client/index.ts";
import { AdvisedError } from "../advice.ts";
import { connect } from "../connect.ts";
import { longFlags } from "../help/command-tree.ts";
import { noteUnknownNodes } from "../known-nodes.ts";
import { addJobFlags, type JobFlags, jobOf, makeLocal } from "../run/job.ts";
import { watchJob } from "../run/watch.ts";
import { stopRequested } from "../signals.ts";
import { rememberLast } from "../target.ts";
import { type Format, note, show } from "../terminal.ts";

type Flags = JobFlags & Format;

const INTERPRETERS: Record<string, string> = {
  ".py": "python3",
  ".sh": "sh",
  ".js": "node",
  ".mjs": "node",
  ".r": "Rscript",
};

export function addWorkCommands(program: Command): void {
  addJobFlags(program.command("run"))
    .description("run a command, stream its output and exit with its code")
    .usage("[options] -- <command...>")
    .argument("<command...>", "the program and its arguments; no shell reads them")
    .passThroughOptions()
    .action(run);

  addJobFlags(program.command("submit"))
    .description("submit a command or a file, and print the application's id")
    .usage(
      "[options] -- <command...>\n       heddle submit [--name <name>] [--tenant <name>] [--queue <path>] [--priority <n>] <file>",
    )
    .argument("<command...>", "after `--`, the program and its arguments; else one file, or - for standard input")
    .action(submit);
}

async function run(command: string[], flags: Flags, own: Command): Promise<void> {
  // Without `--` all that follows the program is its own, and a flag meant for Heddle would silently do nothing.
  const stray = followsDashes(command)
    ? undefined
    : command.find((word) => longFlags(own).includes(word.replace(/=.*/s, "")));
  if (stray !== undefined) {
    throw new AdvisedError(
      `${stray} could be meant for Heddle or for ${command[0]}`,
      `Put Heddle's flags first, then -- and the command: heddle run [flags] -- ${command[0]} …`,
    );
  }
  const job = jobOf(command, flags);
  const heddle = connect();
  const { local } = await heddle.getCluster();
  // From here on there may be a job, so Ctrl-C has to cancel it and not just leave.
  const stop = stopRequested();
  process.exitCode = await watchJob(heddle, await send(heddle, job, local), flags, stop);
}

function followsDashes(words: string[]): boolean {
  return process.argv.at(-words.length - 1) === "--";
}

async function submit(words: string[], flags: Flags): Promise<void> {
  if (process.argv.includes("--") && !followsDashes(words))
    throw new AdvisedError(`${words[0]} stands before --`, "Put the flags first, then -- and the whole command.");
  const app = followsDashes(words) ? await deliver(jobOf(words, flags)) : await submitFile(words, flags);
  show(flags, app, () => [app.id]);
  if (!flags.json) note(`Submitted. Follow it with \`heddle logs -f ${app.id}\` or \`heddle status ${app.id}\`.`);
}

async function submitFile(words: string[], { json: _, name, tenant, queue, priority, ...others }: Flags): Promise<App> {
  const [file = "", ...rest] = words;
  const interpreter = INTERPRETERS[extname(file).toLowerCase()];
  if (interpreter !== undefined) {
    const step = `To run it: heddle submit -- ${interpreter} ${words.join(" ")}`;
    throw new AdvisedError(`${file} is a program, and a file to submit is YAML or JSON`, step);
  }
  if (rest.length > 0)
    throw new Error(`Give one file, or put -- before a command: heddle submit -- ${words.join(" ")}`);
  const [flag] = Object.keys(others).map((key) => key.replace(/[A-Z]/g, (letter) => `-${letter.toLowerCase()}`));
  if (flag !== undefined) throw new Error(`--${flag} goes with a command after --. With a file, set it in the file.`);
  if (file !== "-" && !existsSync(file))
    throw new AdvisedError(`there is no file ${file}`, `For a command, put -- before it: heddle submit -- ${file}`);

  const [{ UserDocument }, { readSubmission }] = await Promise.all([
    import("../document.ts"),
    import("../run/submission-file.ts"),
  ]);
  const document = await UserDocument.read(file);
  const submission = readSubmission(document);
  const overrides = Object.entries({ name, tenant, queue, priority }).filter(([, value]) => value !== undefined);
  return deliver({ ...submission, ...Object.fromEntries(overrides) }).catch((error) => {
    const isFlagAtFault = error instanceof HeddleError && overrides.some(([field]) => field === error.problem.field);
    throw isFlagAtFault ? error : document.locate(error);
  });
}

async function deliver(submission: Submission): Promise<App> {
  const heddle = connect();
  return send(heddle, submission, (await heddle.getCluster()).local);
}

async function send(heddle: Heddle, submission: Submission, local: boolean): Promise<App> {
  if (local) makeLocal(submission);
  await noteUnknownNodes(heddle, submission);
  const app = await heddle.submitApp(submission);
  if (!local) rememberLast(app.id);
  return app;
}

/** What every command has in common: `--json`, help with examples, and errors that say what to do. */
import { Command } from "commander";
import manifest from "../../package.json" with { type: "json" };
import { endProgress } from "./display/progress-line.ts";
import { reportFailure } from "./failure.ts";
import { longFlags, withDescendants } from "./help/command-tree.ts";
import { configurePages } from "./help/pages.ts";
import { usageError } from "./help/usage-errors.ts";
import { watchPipes } from "./terminal.ts";

export function createProgram(description: string, addCommands: (program: Command) => void): Command {
  const program = new Command("heddle")
    .description(description)
    .version(manifest.version, "-V, --version", "print the version")
    .enablePositionalOptions()
    .showSuggestionAfterError(false)
    .configureOutput({ outputError: () => undefined });
  configurePages(program);
  addCommands(program);
  for (const command of withDescendants(program)) {
    acceptJson(command);
    command.helpCommand(false).exitOverride((error) => {
      if (error.exitCode !== 0 && error.code !== "commander.help") throw usageError(command, error);
    });
  }
  return program;
}

export async function execute(program: Command, args = process.argv.slice(2)): Promise<void> {
  watchPipes();
  // A second Ctrl-C exits at once, and the shell's prompt must not follow a progress line.
  process.once("exit", endProgress);
  await program.parseAsync(args, { from: "user" }).catch(reportFailure);
}

/** `--json` may stand before or after any word of a command's name. */
function acceptJson(command: Command): void {
  if (!longFlags(command).includes("--json")) command.option("--json", "print data as JSON");
  command.hook("preSubcommand", (_, below) => {
    if (command.opts().json) below.setOptionValue("json", true);
  });
}

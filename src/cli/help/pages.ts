/** How help looks, and the `help` command. */
import { type Command, Help, type HelpConfiguration } from "commander";
import { paint, screenOf } from "../display/text.ts";
import { examplesOf } from "./examples.ts";
import { unknownCommand } from "./usage-errors.ts";

/** Commander strips the colours again if the stream that the help goes to has none. */
const COLOURED = { columns: Infinity, hasColour: true };

const LOOK: HelpConfiguration = {
  styleTitle: (title) => paint(title, "bold", COLOURED),
  subcommandTerm: (command) => command.name(),
  optionDescription({ description, argChoices, defaultValue, defaultValueDescription }): string {
    const choices = argChoices === undefined ? "" : `${argChoices.join(" | ")}: `;
    const hasDefault = defaultValue !== undefined && typeof defaultValue !== "boolean";
    return `${choices}${description}${hasDefault ? ` (default: ${defaultValueDescription ?? defaultValue})` : ""}`;
  },
  formatHelp(command, help): string {
    const examples = examplesOf(command).map(([does, line]) => `  ${paint(`# ${does}`, "dim", COLOURED)}\n  ${line}\n`);
    return `${Help.prototype.formatHelp.call(help, command, help)}\n${help.styleTitle("Examples:")}\n${examples.join("")}`;
  },
};

/** Commands that are added afterwards inherit this. */
export function configurePages(program: Command): void {
  program
    .helpOption("-h, --help", "show this help")
    .configureHelp(LOOK)
    .configureOutput({
      getOutHasColors: () => screenOf(process.stdout).hasColour,
      getErrHasColors: () => screenOf(process.stderr).hasColour,
    });
}

/** Commander's own goes only one level down. */
export function addHelpCommand(program: Command): void {
  const below = (parent: Command, name: string): Command => {
    const command = parent.commands.find((candidate) => candidate.name() === name);
    if (command === undefined) throw unknownCommand(parent, [name]);
    return command;
  };
  program
    .command("help")
    .description("show a command's flags and examples")
    .argument("[command...]", "such as `run` or `node drain`")
    .action((names: string[]) => names.reduce(below, program).outputHelp());
}

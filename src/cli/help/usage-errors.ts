/** A command line that cannot be read, as the cause and what to type instead. */
import type { Command, CommanderError } from "commander";
import { AdvisedError } from "../advice.ts";
import { fullName, longFlags } from "./command-tree.ts";
import { examplesOf } from "./examples.ts";
import { commandsFor, flagsFor, subcommandsFor } from "./other-schedulers.ts";
import { closest, suggest } from "./spelling.ts";

/** Flags that people expect, for what the environment says here. */
const VARIABLES = new Map([
  ["--url", "HEDDLE_URL"],
  ["--server", "HEDDLE_URL"],
  ["--token", "HEDDLE_TOKEN"],
  ["--cluster", "HEDDLE_CLUSTER"],
]);

export function usageError(command: Command, { code, message }: CommanderError): AdvisedError {
  const cause = message.replace(/^error: /, "");
  const isSubcommandMeant = code === "commander.excessArguments" && command.commands.length > 0;
  if (code === "commander.unknownCommand" || isSubcommandMeant) return unknownCommand(command, command.args);
  if (code === "commander.unknownOption") return unknownFlag(command, cause.slice(cause.indexOf("'") + 1, -1));
  if (code === "commander.missingArgument") {
    const missing = command.registeredArguments[command.args.length];
    return new AdvisedError(`${cause}: ${missing?.description}`, forExample(command));
  }
  if (code === "commander.excessArguments" && longFlags(command).includes("--search")) {
    const [word = ""] = command.args;
    const states = command.options.find(({ long }) => long === "--state")?.argChoices;
    const filter = states?.includes(word.toLowerCase()) ? `--state ${word.toLowerCase()}` : `--search ${word}`;
    return new AdvisedError(cause, `Did you mean \`${fullName(command)} ${filter}\`?`);
  }
  return new AdvisedError(cause, code === "commander.invalidArgument" ? undefined : forExample(command));
}

export function unknownCommand(parent: Command, [typed = "", next = ""]: string[]): AdvisedError {
  const word = typed.toLowerCase();
  const names = parent.commands.map((command) => command.name());
  const foreign = parent.parent ? subcommandsFor(word).filter((name) => names.includes(name)) : commandsFor(word);
  // In `get nodes` and `describe node`, it is the second word that says what is wanted.
  const isOfNodes = parent.parent === null && /^nodes?$/.test(next) && subcommandsFor(word).length > 0;
  const meant = isOfNodes ? [`node ${subcommandsFor(word).includes("status") ? "status" : "ls"}`] : foreign;
  const lines = (meant.length > 0 ? meant : closest(word, names)).map((name) => `\`${fullName(parent)} ${name}\``);
  const step = suggest(lines) ?? `\`${fullName(parent)} --help\` lists the commands.`;
  return new AdvisedError(`unknown command ${JSON.stringify(typed)}`, step);
}

function unknownFlag(command: Command, typed: string): AdvisedError {
  const [flag = ""] = typed.split("=");
  const name = fullName(command);
  return new AdvisedError(
    `\`${name}\` has no flag ${flag}`,
    flagStep(command, flag) ?? `\`${name} --help\` lists them.`,
  );
}

function flagStep(command: Command, flag: string): string | undefined {
  const variable = VARIABLES.get(flag);
  if (variable !== undefined) return `Set ${variable}, or save it with \`heddle login URL\`.`;
  const flags = [...longFlags(command), "--help"];
  if (flags.includes(flag)) return "It takes no value.";
  const foreign = flagsFor(flag).filter((name) => flags.includes(name));
  const names = flags.map((name) => name.slice(2));
  const meant = foreign.length > 0 ? foreign : closest(flag.replace(/^-+/, ""), names).map((name) => `--${name}`);
  // Words before the flag are the start of a program's own command line.
  if (command.registeredArguments.at(-1)?.variadic && command.args[0]?.startsWith("-") === false) {
    return `${suggest(meant) ?? ""} If it is your program's, put -- before ${command.args[0]}.`.trim();
  }
  if (command.parent === null && meant.length === 0) return "A command's flags go after its name. See `heddle --help`.";
  return suggest(meant);
}

function forExample(command: Command): string {
  const [first] = examplesOf(command);
  return first === undefined ? `See \`${fullName(command)} --help\`.` : `For example: ${first[1]}`;
}

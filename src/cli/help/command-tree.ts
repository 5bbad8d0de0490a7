import type { Command } from "commander";

/** The command and all below it. */
export function withDescendants(command: Command): Command[] {
  return [command, ...command.commands.flatMap(withDescendants)];
}

/** As it is typed, such as `heddle node ls`. */
export function fullName(command: Command): string {
  return command.parent === null ? command.name() : `${fullName(command.parent)} ${command.name()}`;
}

/** Its own, without `--help`. */
export function longFlags(command: Command): string[] {
  return command.options.flatMap(({ long }) => long ?? []);
}

#!/usr/bin/env node
/** The `heddle` command. What is slow to load (YAML, the schemas, the agent, Miniflare) loads only when it is used. */
import { Command } from "commander";
import { addAgentCommand } from "./commands/agent.ts";
import { addAppCommands } from "./commands/apps.ts";
import { addConfigCommands } from "./commands/config.ts";
import { addDevCommand } from "./commands/dev.ts";
import { addLoginCommands } from "./commands/login.ts";
import { addLogsCommand } from "./commands/logs.ts";
import { addNodeCommands } from "./commands/nodes.ts";
import { addQueueCommands } from "./commands/queues.ts";
import { addRenewCommand } from "./commands/renew.ts";
import { addSimulateCommand } from "./commands/simulate.ts";
import { addTokenCommands } from "./commands/tokens.ts";
import { addUpdateCommands } from "./commands/updates.ts";
import { addWorkCommands } from "./commands/work.ts";
import { reportFailure } from "./failure.ts";
import { watchPipes } from "./terminal.ts";

const program = new Command("heddle")
  .description("Share a fleet of machines among tenants. Start with `heddle dev`, then `heddle run -- COMMAND`.")
  .option("--json", "print data as JSON")
  .enablePositionalOptions()
  .showHelpAfterError("Add --help to see the usage.");

program.commandsGroup("Run work:");
addWorkCommands(program);
addAppCommands(program);
addLogsCommand(program);
addUpdateCommands(program);
addRenewCommand(program);
program.commandsGroup("Set up:");
addDevCommand(program);
addAgentCommand(program);
addLoginCommands(program);
program.commandsGroup("Operate:");
addNodeCommands(program);
addQueueCommands(program);
addConfigCommands(program);
addTokenCommands(program);
addSimulateCommand(program);
acceptJson(program);

watchPipes();
try {
  await program.parseAsync();
} catch (error) {
  reportFailure(error);
}

/** Gives every command `--json`, which may stand before or after the command's name. */
function acceptJson(parent: Command): void {
  for (const command of parent.commands) {
    if (command.commands.length > 0) acceptJson(command);
    else command.option("--json", "print data as JSON");
  }
  parent.hook("preSubcommand", (_, command) => {
    if (parent.opts().json) command.setOptionValue("json", true);
  });
}

/** Every command. What is slow to load (YAML, the schemas, the agent, Miniflare) loads only when it is used. */
import type { Command } from "commander";
import { createProgram } from "./command-line.ts";
import { addAgentCommand } from "./commands/agent.ts";
import { addAppCommands } from "./commands/apps.ts";
import { addConfigCommands } from "./commands/config.ts";
import { addDashboardCommand } from "./commands/dashboard.ts";
import { addDeployCommand } from "./commands/deploy.ts";
import { addDevCommand } from "./commands/dev.ts";
import { addLoginCommands } from "./commands/login.ts";
import { addLogsCommand } from "./commands/logs.ts";
import { addLsCommand } from "./commands/ls.ts";
import { addNodeCommands } from "./commands/nodes.ts";
import { addQueueCommands } from "./commands/queues.ts";
import { addRenewCommand } from "./commands/renew.ts";
import { addSimulateCommand } from "./commands/simulate.ts";
import { addStatusCommand } from "./commands/status.ts";
import { addTokenCommands } from "./commands/tokens.ts";
import { addUpdateCommands } from "./commands/updates.ts";
import { addWorkCommands } from "./commands/work.ts";
import { addHelpCommand } from "./help/pages.ts";

export function heddleProgram(): Command {
  return createProgram("Share a fleet of machines among tenants.", (program) => {
    program.commandsGroup("Run work:");
    addWorkCommands(program);
    addLsCommand(program);
    addStatusCommand(program);
    addLogsCommand(program);
    addAppCommands(program);
    program.commandsGroup("Change a running container:");
    addUpdateCommands(program);
    addRenewCommand(program);
    program.commandsGroup("Set up:");
    addDevCommand(program);
    addDeployCommand(program);
    addAgentCommand(program);
    addLoginCommands(program);
    addHelpCommand(program);
    program.commandsGroup("Operate:");
    addDashboardCommand(program);
    addNodeCommands(program);
    addQueueCommands(program);
    addConfigCommands(program);
    addTokenCommands(program);
    addSimulateCommand(program);
  });
}

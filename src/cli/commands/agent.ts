import { homedir } from "node:os";
import { join, resolve } from "node:path";
import type { Command } from "commander";
import type { Log } from "../../agent/log.ts";
import { parseDuration } from "../../protocol/units.ts";
import { type AgentFlags, addAgentFlags, argumentsOf, tenantsOf } from "../agent-flags.ts";
import { connect } from "../connect.ts";
import { amount, somePath, wholeNumber } from "../flags.ts";
import { resourcesOf } from "../resource-flags.ts";
import { serveUntilStopped } from "../serve.ts";
import type { InstallFlags } from "../service/install.ts";
import { EXIT_DISMISSED } from "../service/unit.ts";
import { tokenShedder } from "../shed-token.ts";
import { untilDrained } from "../shrink-progress.ts";
import { note, show } from "../terminal.ts";

/** Root's own home is closed to the users that tenants' work runs as. */
const ROOT_DATA_DIR = "/var/lib/heddle";

const VARIABLES = `
Environment:
  HEDDLE_URL      the cluster's address
  HEDDLE_TOKEN    a join or admin token
  HEDDLE_CLUSTER  the cluster's name (default: default)
Pass them through sudo with \`sudo -E\`.`;

export function addAgentCommand(program: Command): void {
  const command = program.command("agent");
  addAgentFlags(command.description("join this machine, with a join or admin token"))
    .addHelpText("after", VARIABLES)
    .action(agent);
  addAgentFlags(command.command("install").description("run the agent as a systemd service, with these flags"))
    .option("--print", "only print the unit")
    .option("--root <dir>", "write the files under this folder, as for an image, and start nothing", somePath)
    .option("--systemd <version>", "the version that the unit is for (default: this machine's)", wholeNumber(1))
    .addHelpText("after", VARIABLES)
    .action(install);
  command
    .command("leave")
    .description("drain this machine, as on a spot notice, and wait for that")
    .option("--in <duration>", "stop what is left by then (default: wait for work to end)", amount(parseDuration))
    .option("--data <dir>", "the agent's, if it was given one", somePath)
    .action((_, own: Command) => leave(own.optsWithGlobals()));
}

async function agent(flags: AgentFlags): Promise<void> {
  const { name, address, transient, runAs, driver } = flags;
  const dataDir = resolve(flags.data ?? defaultDataDir());
  const { clusterToJoin, enrolledIn, noteOtherLogin } = await import("../service/enrolled.ts");
  const { Dismissed, logAsJson, startAgent } = await import("../../agent/index.ts");
  const onLog: Log = process.stderr.isTTY ? ({ message }) => note(message) : logAsJson;
  const credentials = clusterToJoin(enrolledIn(dataDir));
  noteOtherLogin(credentials.url, onLog);
  const running = await startAgent({
    ...credentials,
    dataDir,
    capacity: resourcesOf(flags),
    labels: flags.label,
    tenants: tenantsOf(flags),
    endsInMs: flags.endsIn,
    onLog,
    onTokenSpare: tokenShedder(credentials),
    name,
    address,
    transient,
    runAs,
    driver,
  });
  const { url, cluster } = credentials;
  await serveUntilStopped({
    agent: running,
    onReady: () => show(flags, { name: running.name, url, cluster }, () => [`${running.name} has joined ${url}.`]),
  }).catch((error) => {
    if (!(error instanceof Dismissed)) throw error;
    note(`heddle: ${error.message}`);
    process.exitCode = EXIT_DISMISSED;
  });
}

async function install(flags: InstallFlags, own: Command): Promise<void> {
  const { json = flags.json, ...misplaced } = own.parent?.opts() ?? {};
  if (Object.keys(misplaced).length > 0) throw new Error("Write the agent's flags after the word `install`.");
  const dataDir = resolve(flags.data ?? ROOT_DATA_DIR);
  const service = { args: argumentsOf({ ...flags, data: dataDir }), dataDir };
  await (await import("../service/install.ts")).install({ ...flags, json }, service);
}

/** It goes by the agent's own token, so a shutdown script needs no other. */
async function leave(flags: AgentFlags & { in?: number }): Promise<void> {
  const dataDir = resolve(flags.data ?? defaultDataDir());
  const node = (await import("../service/enrolled.ts")).enrolledIn(dataDir);
  if (node === undefined) throw new Error(`No agent has joined a cluster from ${dataDir}. Give the agent's --data.`);
  const { name, ...credentials } = node;
  const heddle = connect(credentials);
  // A notice runs from when it is given, and this command has taken a while to start.
  const deadlineMs = flags.in && Math.max(flags.in - Math.ceil(performance.now()), 0);
  const plan = await heddle.drainNode(name, { deadlineMs });
  show(flags, await untilDrained(heddle, plan.node), () => [`${name} is drained. The agent can be stopped.`]);
}

function defaultDataDir(): string {
  if (process.getuid?.() === 0) return ROOT_DATA_DIR;
  return join(process.env.XDG_STATE_HOME || join(homedir(), ".local", "state"), "heddle");
}

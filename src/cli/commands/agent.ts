import { homedir } from "node:os";
import { join, resolve } from "node:path";
import type { Command } from "commander";
import { parseDuration } from "../../protocol/units.ts";
import { connect, findCredentials } from "../connect.ts";
import { amount, choice, names, pairs } from "../flags.ts";
import { addResourceFlags, type ResourceFlags, resourcesOf } from "../resource-flags.ts";
import { serveUntilStopped } from "../serve.ts";
import { untilDrained } from "../shrink-progress.ts";
import { type Format, note, show } from "../terminal.ts";

interface Flags extends Format, ResourceFlags {
  name?: string;
  address?: string;
  label?: Record<string, string>;
  transient?: boolean;
  endsIn?: number;
  tenant?: string[];
  runAs?: Record<string, string>;
  driver?: "cgroup" | "process";
  data?: string;
}

export function addAgentCommand(program: Command): void {
  const command = program
    .command("agent")
    .description("join this machine to the cluster, with a join or admin token")
    .option("--name <name>", "the node's name (default: the host's)")
    .option("--address <host>", "where its containers can be reached (default: detected)");
  addResourceFlags(command, { cpu: "detected", memory: "detected", gpus: "detected" })
    .option("--label <key=value>", "describe the node; repeatable", pairs)
    .option("--transient", "it may vanish, so remove it once it is lost")
    .option("--ends-in <duration>", "it will be gone then, so drain it in time", amount(parseDuration))
    .option("--tenant <name>", "serve this tenant; repeatable", names)
    .option("--run-as <tenant=user>", "as root, run this tenant's work as this account; repeatable", pairs)
    .addOption(
      choice("--driver <name>", "how work is contained (default: cgroup if one is delegated)", ["cgroup", "process"]),
    )
    .option("--data <dir>", "its state (default: /var/lib/heddle as root, else ~/.local/state/heddle)")
    .option("--json", "print data as JSON")
    .action(agent);
  command
    .command("leave")
    .description("drain this machine, as on a spot notice, and wait until its work is gone")
    .option("--in <duration>", "stop what is left by then (default: wait for work to end)", amount(parseDuration))
    .option("--data <dir>", "the agent's, if it was given one")
    .action((_, own: Command) => leave(own.optsWithGlobals()));
}

async function agent(flags: Flags): Promise<void> {
  const { name, address, transient, runAs, driver } = flags;
  const credentials = findCredentials();
  const { startAgent } = await import("../../agent/index.ts");
  const running = await startAgent({
    ...credentials,
    dataDir: resolve(flags.data ?? defaultDataDir()),
    capacity: resourcesOf(flags),
    labels: flags.label,
    tenants: flags.tenant?.includes("*") ? undefined : flags.tenant,
    endsInMs: flags.endsIn,
    log: note,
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
  });
}

/** It goes by the agent's own token, so a shutdown script needs no other. */
async function leave(flags: Flags & { in?: number }): Promise<void> {
  const [{ readEnrolment }, { layoutOf }] = await Promise.all([
    import("../../agent/enrolment.ts"),
    import("../../agent/data-directory.ts"),
  ]);
  const dataDir = resolve(flags.data ?? defaultDataDir());
  const { url, cluster, node } = readEnrolment(layoutOf(dataDir).enrolment) ?? {};
  if (url === undefined || cluster === undefined || node === undefined)
    throw new Error(`No agent has joined a cluster from ${dataDir}. Give the agent's --data.`);
  const { name } = node.request;
  const heddle = connect({ url, cluster, token: node.token });
  // A notice runs from when it is given, and this command has taken a while to start.
  const deadlineMs = flags.in && Math.max(flags.in - Math.ceil(performance.now()), 0);
  const plan = await heddle.drainNode(name, { deadlineMs });
  show(flags, await untilDrained(heddle, plan.node), () => [`${name} is drained. The agent can be stopped.`]);
}

/** Root's own home is closed to the users that tenants' work runs as. */
function defaultDataDir(): string {
  if (process.getuid?.() === 0) return "/var/lib/heddle";
  return join(process.env.XDG_STATE_HOME || join(homedir(), ".local", "state"), "heddle");
}

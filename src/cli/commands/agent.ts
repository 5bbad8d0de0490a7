import { homedir } from "node:os";
import { join, resolve } from "node:path";
import type { Command } from "commander";
import { findCredentials } from "../connect.ts";
import { choice, names, pairs } from "../flags.ts";
import { addResourceFlags, type ResourceFlags, resourcesOf } from "../resource-flags.ts";
import { serveUntilStopped } from "../serve.ts";
import { type Format, note, show } from "../terminal.ts";

interface Flags extends Format, ResourceFlags {
  name?: string;
  address?: string;
  label?: Record<string, string>;
  transient?: boolean;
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
    .option("--tenant <name>", "serve this tenant; repeatable", names)
    .option("--run-as <tenant=user>", "as root, run this tenant's work as this account; repeatable", pairs)
    .addOption(
      choice("--driver <name>", "how work is contained (default: cgroup if one is delegated)", ["cgroup", "process"]),
    )
    .option("--data <dir>", "its state (default: /var/lib/heddle as root, else ~/.local/state/heddle)")
    .action(agent);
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

/** Root's own home is closed to the users that tenants' work runs as. */
function defaultDataDir(): string {
  if (process.getuid?.() === 0) return "/var/lib/heddle";
  return join(process.env.XDG_STATE_HOME || join(homedir(), ".local", "state"), "heddle");
}

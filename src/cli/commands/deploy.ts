import { type Command, InvalidArgumentError, Option } from "commander";
import { parseDuration } from "../../protocol/units.ts";
import type { DeployFlags } from "../deploy/deploy.ts";
import { amount } from "../flags.ts";

export function addDeployCommand(program: Command): void {
  const wait = new Option("--wait <duration>", "how long a new address may take to answer");
  program
    .command("deploy")
    .description("put a cluster on Cloudflare, or upgrade it, and sign in")
    .option("--name <name>", "the Worker's name, which starts its address (default: heddle)", workerName)
    .addOption(wait.argParser(amount(parseDuration)).default(300_000, "5m"))
    .option("--dry-run", "check what would be uploaded, without contacting Cloudflare")
    .action(async (flags: DeployFlags) => (await import("../deploy/deploy.ts")).deploy(flags));
}

/** It becomes part of a host name, where letter case means nothing. */
function workerName(text: string): string {
  const name = text.trim().toLowerCase();
  if (/^(?!-)[a-z0-9-]{1,63}(?<!-)$/.test(name)) return name;
  throw new InvalidArgumentError("Use up to 63 letters, digits and dashes, with no dash at either end.");
}

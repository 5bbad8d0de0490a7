import type { Command } from "commander";
import type { DevFlags } from "../dev/cluster.ts";
import { somePath, wholeNumber } from "../flags.ts";

export function addDevCommand(program: Command): void {
  program
    .command("dev")
    .description("run a cluster on this machine, for one person")
    .option("--port <n>", "on loopback; 0 picks a free one", wholeNumber(0, 65_535), 8787)
    .option("--data <dir>", "where its state is kept", somePath, ".heddle")
    .option("--no-agent", "do not make this machine a node")
    .action(async (flags: DevFlags) => (await import("../dev/cluster.ts")).runDevCluster(flags));
}

import type { Command } from "commander";
import { type ConfigDocument, type Heddle, isRefused, type VersionedConfig } from "../../client/index.ts";
import { counted } from "../../client/wording/index.ts";
import { connect } from "../connect.ts";
import { didYouMean } from "../help/spelling.ts";
import { type Format, note, show } from "../terminal.ts";

export function addConfigCommands(program: Command): void {
  const config = program.command("config").description("read and replace the cluster's configuration");
  config.command("get").description("print the configuration as YAML").action(get);
  config
    .command("apply")
    .description("replace the configuration, whole or not at all")
    .argument("<file>", "YAML or JSON, or - for standard input")
    .option("--if-match <version>", "only if it is still the version that `config get` printed")
    .option("--dry-run", "check it against the live work and show what would change, but change nothing")
    .action(apply);
}

async function get(flags: Format): Promise<void> {
  const [{ config, etag }, { yamlLines }] = await Promise.all([connect().getConfig(), import("../document.ts")]);
  show(flags, config, () => yamlLines(config));
  if (!flags.json && etag !== undefined) note(`This is version ${bare(etag)}.`);
}

async function apply(file: string, flags: Format & { ifMatch?: string; dryRun?: boolean }): Promise<void> {
  const { readConfigFile } = await import("../config-file.ts");
  const { config, document } = await readConfigFile(file);
  const heddle = connect();
  const { ifMatch, dryRun } = flags;
  const applied = await heddle
    .putConfig(config, ifMatch === undefined ? undefined : `"${bare(ifMatch)}"`, { dryRun })
    .catch((error) => {
      throw document.locate(error);
    });
  // A dry run does not begin a cluster, so there may be none to ask.
  await warnOfUnknownNodes(heddle, Object.keys(applied.config.nodes ?? {})).catch(unlessNew);
  if (dryRun) {
    const current = await heddle.getConfig().catch(unlessNew);
    return showChanges(current ?? { config: {}, etag: applied.etag }, applied.config, flags);
  }
  show(flags, applied.config, () => [`Applied as version ${bare(applied.etag ?? "")}.`]);
}

function unlessNew(error: unknown): undefined {
  if (!isRefused(error, "not-found")) throw error;
}

/** They may be yet to join, so it is no error. */
async function warnOfUnknownNodes(heddle: Heddle, names: string[]): Promise<void> {
  if (names.length === 0) return;
  const known = new Set<string>();
  for await (const { name } of heddle.nodes()) known.add(name);
  for (const name of names.filter((given) => !known.has(given))) {
    note(`No node is named ${name}, so its settings do nothing yet. ${didYouMean(name, [...known]) ?? ""}`.trim());
  }
}

async function showChanges({ config, etag = "" }: VersionedConfig, next: ConfigDocument, flags: Format): Promise<void> {
  const { configChanges, describeChange } = await import("../config-changes.ts");
  const changes = configChanges(config, next);
  const version = bare(etag);
  show(flags, { version, changes }, () => [
    ...changes.map(describeChange),
    `It would be accepted, with ${counted(changes.length, "change")} to version ${version}. Nothing was applied.`,
  ]);
}

/** An entity tag without its quotes, which a shell would eat. */
function bare(etag: string): string {
  return etag.trim().replace(/^(W\/)?"|"$/g, "");
}

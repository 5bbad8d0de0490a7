import type { Command } from "commander";
import type { ConfigDocument } from "../../client/index.ts";
import { connect } from "../connect.ts";
import { type Format, note, show } from "../terminal.ts";

export function addConfigCommands(program: Command): void {
  const config = program.command("config").description("read and replace the cluster's configuration");
  config.command("get").description("print the configuration as YAML").action(get);
  config
    .command("apply")
    .description("replace the configuration, whole or not at all")
    .argument("<file>", "YAML or JSON, or - for standard input")
    .option("--if-match <version>", "only if it is still the version that `config get` printed")
    .action(apply);
}

async function get(flags: Format): Promise<void> {
  const [{ config, etag }, { yamlLines }] = await Promise.all([connect().getConfig(), import("../document.ts")]);
  show(flags, config, () => yamlLines(config));
  if (!flags.json && etag !== undefined) note(`This is version ${bare(etag)}.`);
}

async function apply(file: string, flags: Format & { ifMatch?: string }): Promise<void> {
  const [{ UserDocument }, { Config }] = await Promise.all([
    import("../document.ts"),
    import("../../protocol/schemas/config.ts"),
  ]);
  const document = await UserDocument.read(file);
  document.check(Config);
  const { config, etag = "" } = await connect()
    .putConfig(document.value as ConfigDocument, flags.ifMatch === undefined ? undefined : `"${bare(flags.ifMatch)}"`)
    .catch((error) => {
      throw document.locate(error);
    });
  show(flags, config, () => [`Applied as version ${bare(etag)}.`]);
}

/** An entity tag without its quotes, which a shell would eat. */
function bare(etag: string): string {
  return etag.trim().replace(/^(W\/)?"|"$/g, "");
}

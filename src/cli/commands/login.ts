import type { Command } from "commander";
import { AdvisedError } from "../advice.ts";
import { connect, environment, noteOverride, serverUrl } from "../connect.ts";
import { forget, save, savedPath } from "../saved.ts";
import { type Format, note, show } from "../terminal.ts";

export function addLoginCommands(program: Command): void {
  program
    .command("login")
    .description("check a token and save it for the other commands")
    .argument("<url>", "the server, such as https://heddle.example.com, or a dashboard link")
    .option("--token <token>", "by default HEDDLE_TOKEN, or else a line of standard input")
    .option("--cluster <name>", "by default HEDDLE_CLUSTER, or else `default`")
    // The usual refusal would repeat the word, which is probably a token.
    .allowExcessArguments()
    .action(login);
  program
    .command("logout")
    .description("forget the saved login")
    .action((flags: Format) => {
      forget("login");
      show(flags, {}, () => ["Signed out."]);
    });
}

async function login(typed: string, flags: Format & { token?: string; cluster?: string }, own: Command): Promise<void> {
  if (own.args.length > 1)
    throw new AdvisedError("`heddle login` takes only the URL", "Paste the token when asked, or give it with --token.");
  const [address = "", fragment] = typed.split("#");
  const link = new URLSearchParams(fragment);
  const url = serverUrl(address);
  // A link with a token names its cluster, unless that is the default one.
  const usualCluster = link.has("token") ? undefined : environment("HEDDLE_CLUSTER");
  const cluster = flags.cluster ?? link.get("cluster") ?? usualCluster ?? "default";
  const token = (flags.token ?? link.get("token") ?? environment("HEDDLE_TOKEN") ?? (await askForToken())).trim();
  if (token === "") throw new Error("No token was given. Type or pipe one in, or set HEDDLE_TOKEN.");
  const identity = await connect({ url, token, cluster }).whoami();
  save("login", { url, token, cluster });
  const who = identity.tenant === undefined ? identity.role : `tenant ${identity.tenant}`;
  show(flags, { url, cluster, ...identity }, () => [`Signed in to ${url} as ${who}. Saved in ${savedPath("login")}.`]);
  noteOverride(url);
}

async function askForToken(): Promise<string> {
  const { createInterface } = await import("node:readline");
  const { isTTY } = process.stdin;
  // With a terminal and no output, what is typed is not echoed.
  const lines = createInterface({ input: process.stdin, terminal: isTTY });
  if (isTTY) note("Paste the token, which will not be shown, and press Enter:");
  try {
    for await (const line of lines) if (line.trim() !== "") return line;
    return "";
  } finally {
    lines.close();
  }
}

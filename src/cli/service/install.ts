/** `heddle agent install`. The service runs its own copy of the single-file agent. */
import { chmodSync, mkdirSync, readFileSync, statSync } from "node:fs";
import { dirname, join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { SINGLE_FILE } from "../../agent/single-file.ts";
import { accountsFor } from "../../agent/users.ts";
import { type AgentFlags, tenantsOf } from "../agent-flags.ts";
import { writePrivately } from "../private-file.ts";
import { note, show } from "../terminal.ts";
import { checkEnrolment, checkFlags } from "./checks.ts";
import { clusterToJoin, enrolledIn } from "./enrolled.ts";
import { joinToken, readEnvironment } from "./join-token.ts";
import { checkHost, isServiceActive, SEE_LOG, startService, systemdVersion, thisHost } from "./systemd.ts";
import { environmentText, PATHS, SERVICE, unitText } from "./unit.ts";

export interface InstallFlags extends AgentFlags {
  print?: boolean;
  root?: string;
  systemd?: number;
}

export interface Service {
  /** The agent's flags, which name `dataDir`. */
  args: string[];
  dataDir: string;
}

const JOIN_MS = 30_000;
/** Long enough for an agent that cannot start to have exited. */
const LOOK_EVERY_MS = 2000;

export async function install(flags: InstallFlags, { args, dataDir }: Service): Promise<void> {
  const { print, root } = flags;
  checkFlags(flags);
  if (!print && root === undefined) checkHost(thisHost());
  const unit = unitText({ node: process.execPath, args, systemd: flags.systemd ?? systemdVersion() });
  if (print) return show(flags, { unit }, () => unit.trimEnd().split("\n"));

  const under = (path: string): string => join(root ?? "/", path);
  const files = { program: under(PATHS.program), environment: under(PATHS.environment), unit: under(PATHS.unit) };
  const installed = readEnvironment(files.environment);
  const credentials = clusterToJoin(enrolledIn(under(dataDir)) ?? installed);
  const isEnrolled = await checkEnrolment(flags, under(dataDir), credentials);
  // An image's accounts are not this machine's.
  if (root === undefined) accountsFor({ ...credentials, dataDir, runAs: flags.runAs });
  const kept = installed?.url === credentials.url ? installed.token : undefined;
  // A node that has enrolled goes by its own token, so one that was not asked for need not be checked or made.
  const isAsItWas = isEnrolled && credentials.isTokenSaved && kept !== undefined;
  const token = isAsItWas ? kept : await joinToken(credentials, kept, tenantsOf(flags));

  writePublicly(
    files.program,
    readFileSync(SINGLE_FILE ?? join(import.meta.dirname, "dashboard", "heddle-agent.mjs"), "utf8"),
  );
  mkdirSync(dirname(files.environment), { recursive: true });
  writePrivately(files.environment, environmentText({ ...credentials, token }));
  writePublicly(files.unit, unit);
  if (statSync(process.execPath).uid !== 0)
    note(`The service runs ${process.execPath} as root, and another user owns that file. Prefer a system-wide Node.`);
  const node = `It runs with ${process.execPath}. If that Node goes, as with a clone or an nvm version, install again.`;
  if (root !== undefined) {
    const next = `Start it on that machine with \`systemctl enable --now ${SERVICE}\`.`;
    return show(flags, { files }, () => [
      `Wrote ${Object.values(files).join(", ")}, for ${credentials.url}.`,
      node,
      next,
    ]);
  }
  const name = await startAndJoin(dataDir);
  show(flags, { files, name }, () => [`${name} has joined ${credentials.url}, as the service ${SERVICE}.`, node]);
}

function writePublicly(path: string, text: string): void {
  mkdirSync(dirname(path), { recursive: true });
  writePrivately(path, text);
  chmodSync(path, 0o644);
}

/** Gives the node's name. */
export async function startAndJoin(dataDir: string): Promise<string> {
  startService();
  for (const endAt = Date.now() + JOIN_MS; Date.now() < endAt; ) {
    await sleep(LOOK_EVERY_MS);
    if (!isServiceActive()) throw new Error(`The service was installed, but the agent has exited. ${SEE_LOG}`);
    const name = enrolledIn(dataDir)?.name;
    if (name !== undefined) return name;
  }
  throw new Error(`The service is running, but the agent has not joined in ${JOIN_MS / 1000} s. ${SEE_LOG}`);
}
